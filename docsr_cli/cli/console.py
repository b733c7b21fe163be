"""What a run prints: results on standard output, and progress and messages on standard error."""

import json
import math
import sys
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import click

from docsr_cli.batch.job import Record

ALWAYS_IN_JSON = ("input", "output", "page", "status", "seconds", "fit_rmse")
NEVER_IN_JSON = ("pruning", "worst_spot", "pictures")


def printable(text: object) -> str:
    """One line, in which no file name can steer the terminal or fail to encode."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


class Console:
    def __init__(self, files: int, *, as_json: bool, quiet: bool) -> None:
        self.counts: Counter[str] = Counter()
        self._files, self._finished, self._as_json, self._quiet = files, 0, as_json, quiet
        self._bar: Any = None
        if sys.stderr.isatty() and not quiet:
            from tqdm import tqdm

            layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total_fmt} files [{elapsed}<{remaining}]"
            self._bar = tqdm(total=files, bar_format=layout, leave=False, dynamic_ncols=True, smoothing=0, miniters=0)

    def advance(self, under_way: float) -> None:
        """Show this much more than the finished files."""
        if self._bar is not None:
            self._bar.update(max(min(self._finished + under_way, self._files) - self._bar.n, 0))

    def show(self, records: list[Record]) -> None:
        """The pages of one file."""
        self._finished += 1
        statuses = {record.status for record in records}
        self.counts.update(record.status for record in records)
        with nullcontext() if self._bar is None else self._bar.external_write_mode():
            if self._bar is None and not self._quiet:
                status = next(status for status in ("failed", "done", "skipped") if status in statuses)
                click.echo(f"[{self._finished}/{self._files}] {printable(records[0].input)}: {status}", err=True)
            for record in records:
                page = f", page {record.page}" if len(records) > 1 else ""
                for note in record.notes:
                    click.echo(printable(f"note: {record.input}{page}: {note}"), err=True)
                if record.error:
                    click.echo(printable(f"error: {record.error}"), err=True)
                if self._as_json:
                    click.echo(_json_line(record))
                elif not record.error or record.rmse is not None:
                    click.echo(printable(f"{record.output}{page}: {_figures(record)}"))
        self.advance(0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def sum_up(self) -> None:
        if self.counts.total() > 1 and not self._quiet:
            click.echo(summary(self.counts), err=True)


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[status]} {status}" for status in ("done", "skipped", "failed"))


def _figures(record: Record) -> str:
    words = [f"done in {record.seconds:.1f} s" if record.status == "done" else record.status]
    if record.fit_rmse is not None:
        words.append(f"fit RMSE {record.fit_rmse:.2f}")
    if record.rmse is not None:
        words.append(f"RMSE {record.rmse:.2f} (bicubic {record.bicubic_rmse:.2f})")
        words.append(f"PSNR {record.psnr:.2f} dB (bicubic {record.bicubic_psnr:.2f} dB)")
    return ", ".join(words)


def _json_line(record: Record) -> str:
    fields = {
        name: value
        for name, value in asdict(record).items()
        if name in ALWAYS_IN_JSON or (name not in NEVER_IN_JSON and value not in (None, ()))
    }
    return json.dumps(_rounded(fields), default=str)


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None  # JSON has no infinity
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, tuple) else value
