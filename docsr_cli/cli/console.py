"""What a run prints: results on standard output, and progress and messages on standard error."""

import json
import math
from collections import Counter
from dataclasses import asdict, fields, replace

import click

from docsr_cli.batch.jobs import Running
from docsr_cli.batch.plan import Document, Plan
from docsr_cli.batch.records import REPORT_ONLY, Record, printable, round_floats, summary
from docsr_cli.cli.progress import PageProgress

ALWAYS_IN_JSON = ("input", "output", "page", "status", "seconds", "fit_rmse", "legibility")
NEVER_IN_JSON = {field.name for field in fields(Record) if field.metadata == REPORT_ONLY}
LISTED_PAGES = 20  # of those to check, at the end of a run


class Console:
    def __init__(self, running: Running, *, prints_to_stderr: bool) -> None:
        self.counts: Counter[str] = Counter()
        self.progress = PageProgress(running.quiet or running.dry_run)
        self._running, self._prints_to_stderr = running, prints_to_stderr
        self._to_check: list[Record] = []
        self._seconds = 0.0

    def show(self, document: Document | None, records: list[Record]) -> None:
        """The pages of one file."""
        statuses = {record.status for record in records}
        self.counts.update(record.status for record in records)
        self._to_check += [replace(record, pictures={}) for record in records if record.cause]
        self._seconds += sum(record.seconds for record in records if record.status == "planned")
        status = next(status for status in ("failed", "planned", "done", "skipped") if status in statuses)
        is_joined = bool(document and document.joined)
        with self.progress.ended(document, records[0].output if is_joined else records[0].input, len(records), status):
            for position, record in enumerate(records, 1):
                page = f", page {record.page}" if len(records) > 1 or (record.page or 1) > 1 else ""
                for note in record.notes:
                    _tell(f"note: {record.input}{page}: {note}")
                if record.error and not self._running.dry_run:
                    _tell(f"error: {record.error}")
                if self._running.as_json:
                    click.echo(_json_line(record), err=self._prints_to_stderr)
                elif not record.error or record.rmse is not None or self._running.dry_run:
                    place = f"{record.output or record.input}{f', page {position}' if len(records) > 1 else ''}"
                    click.echo(printable(f"{place}: {self._figures(record)}"), err=self._prints_to_stderr)

    def sum_up(self, plan: Plan) -> None:
        cores = self.progress.cores
        if plan.own_outputs:
            _tell(f"note: passed over, as docsr's own outputs of these inputs: {plan.own_outputs}")
        if passed_over := plan.passed_over.most_common():
            kinds = ", ".join(f"{count} {suffix or 'without a suffix'}" for suffix, count in passed_over)
            _tell(f"note: passed over, as not images or PDFs: {kinds}")
        if self._running.dry_run:
            time = f"about {_duration(self._seconds / cores)} on {cores} core{'s' * (cores > 1)}"
            _tell(f"{summary(self.counts, 'planned')}; it would take {time}")
        elif self.counts.total() > 1 and not self._running.quiet:
            _tell(summary(self.counts))
        if self._to_check:
            _tell("pages to check:")
        for record in sorted(self._to_check, key=lambda record: -record.concern)[:LISTED_PAGES]:
            figure = "" if record.legibility is None else f" (legibility {record.legibility:.2f})"
            _tell(f"  {record.input}, page {record.page}: {record.cause}{figure}")
        if len(self._to_check) > LISTED_PAGES:
            _tell(f"  and {len(self._to_check) - LISTED_PAGES} more; --report and --json have them all")

    def _figures(self, record: Record) -> str:
        if record.status == "planned":
            return f"from {record.input}, scale {record.scale}, {record.width} x {record.height} pixels"
        if self._running.dry_run:
            why = "it is up to date" if not record.notes else "; ".join(record.notes)
            return f"would fail: {record.error}" if record.error else f"would be skipped: {why}"
        words = [f"done in {record.seconds:.1f} s" if record.status == "done" else record.status]
        if record.legibility is not None:
            words.append(f"legibility {record.legibility:.2f}")
        if record.words is not None:
            sure = "" if record.confidence is None else f" (confidence {record.confidence:.2f})"
            words.append(f"{record.words} word{'s' * (record.words != 1)}{sure}")
        if record.fit_rmse is not None:
            words.append(f"fit RMSE {record.fit_rmse:.2f}")
        if record.rmse is not None:
            words.append(f"RMSE {record.rmse:.2f} (bicubic {record.bicubic_rmse:.2f})")
            words.append(f"PSNR {record.psnr:.2f} dB (bicubic {record.bicubic_psnr:.2f} dB)")
        return ", ".join(words)


def _tell(message: str) -> None:
    click.echo(printable(message), err=True)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _json_line(record: Record) -> str:
    shown = {
        name: value
        for name, value in asdict(record).items()
        if name in ALWAYS_IN_JSON or (name not in NEVER_IN_JSON and value not in (None, ()))
    }
    return json.dumps(round_floats(shown), default=str)
