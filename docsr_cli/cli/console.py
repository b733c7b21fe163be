"""What a run prints: results on standard output, and progress and messages on standard error."""

import json
import math
from collections import Counter
from dataclasses import asdict, fields
from typing import Any

import click

from docsr_cli.batch.plan import Document, Plan
from docsr_cli.batch.records import REPORT_ONLY, Record
from docsr_cli.cli.progress import PageProgress, printable

ALWAYS_IN_JSON = ("input", "output", "page", "status", "seconds", "fit_rmse")
NEVER_IN_JSON = {field.name for field in fields(Record) if field.metadata == REPORT_ONLY}


class Console:
    def __init__(self, plan: Plan, *, as_json: bool, quiet: bool) -> None:
        self.counts: Counter[str] = Counter()
        self.progress = PageProgress(len(plan.documents) + len(plan.failures), quiet)
        self._passed_over, self._as_json, self._quiet = plan.passed_over, as_json, quiet

    def show(self, document: Document | None, records: list[Record]) -> None:
        """The pages of one file."""
        statuses = {record.status for record in records}
        self.counts.update(record.status for record in records)
        status = next(status for status in ("failed", "done", "skipped") if status in statuses)
        with self.progress.ended(document, records[0].input, len(records), status):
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

    def close(self) -> None:
        self.progress.close()

    def sum_up(self) -> None:
        if self._passed_over:
            kinds = ", ".join(
                f"{count} {suffix or 'without a suffix'}" for suffix, count in self._passed_over.most_common()
            )
            click.echo(printable(f"note: passed over, as not images or PDFs: {kinds}"), err=True)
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
    shown = {
        name: value
        for name, value in asdict(record).items()
        if name in ALWAYS_IN_JSON or (name not in NEVER_IN_JSON and value not in (None, ()))
    }
    return json.dumps(_rounded(shown), default=str)


def _rounded(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4) if math.isfinite(value) else None  # JSON has no infinity
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    return [_rounded(item) for item in value] if isinstance(value, tuple) else value
