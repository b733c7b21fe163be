"""The life of one job in the parent process: skip it or have it made, give it its name, and have it checked."""

import os
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from docsr_cli.batch import tasks
from docsr_cli.batch.job import Job, Recipe, Record, describe
from docsr_cli.batch.parts import Split
from docsr_cli.batch.schedule import Flow
from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.staging import publish, staging, sweep
from docsr_cli.files.stamp import Stamp, content_hash, read_stamp, source_hash


@dataclass(frozen=True)
class Run:
    """What all the jobs of a command share."""

    recipe: Recipe
    overwrite: bool = False
    compares: bool = False  # there is a --reference
    max_rmse: float | None = None
    illustrates: bool = False  # there is a --report
    swept: set[Path] = field(default_factory=set)


def job_flow(job: Job, run: Run) -> Flow[list[Record]]:
    """A record for each page, or one for the whole file if it fails."""
    started = time.monotonic()
    try:
        records = yield from _produce(job, run)
        if job.reference or run.illustrates:
            reviews = yield [partial(tasks.review, job, run.recipe, records, run.illustrates)]
            records = reviews[0]
    except DocsrError as error:
        named = error if isinstance(error, FileError) else FileError(job.name, str(error))
        return [replace(failure_record(named), input=job.name, output=job.output, seconds=time.monotonic() - started)]
    return [_judge(record, job, run) for record in records]


def failure_record(error: FileError) -> Record:
    return Record(error.path, None, error.page, "failed", error=str(error))


def _produce(job: Job, run: Run) -> Flow[list[Record]]:
    with about(job.output):
        if job.output.parent not in run.swept:
            run.swept.add(job.output.parent)
            sweep(job.output.parent)
        stamp = Stamp(describe(run.recipe, job), source_hash(job.sources, job.output), content_hash(job.inputs))
        if current := _current(job, stamp, run.overwrite):
            os.utime(job.output)
            pages = enumerate(current.fits, 1) if current.fits else [(None, None)]
            return [Record(job.name, job.output, page, "skipped", fit_rmse=fit) for page, fit in pages]
    with staging(job.output) as draft:
        order = tasks.Order(job, run.recipe, stamp, draft, run.illustrates)
        (outcome,) = yield [partial(tasks.begin, order)]
        if isinstance(outcome, Split):
            made = yield [partial(tasks.make_part, order, part) for part in outcome.parts]
            (outcome,) = yield [partial(tasks.finish, order, outcome, made)]
        with about(job.output):
            _current(job, stamp, run.overwrite)  # somebody may have put a file there in the meantime
        publish(draft, job.output)
    return outcome


def _current(job: Job, wanted: Stamp, overwrite: bool) -> Stamp | None:
    """The output's stamp if it is up to date, None if it may be written, and otherwise an error."""
    if job.output.exists() and not job.output.is_file():
        raise DocsrError("the output's name is taken by a folder or a device; choose another -o")
    if overwrite or not job.output.exists():
        return None
    found = read_stamp(job.output)
    if found and (found.settings, found.content) == (wanted.settings, wanted.content):
        return found
    if found and found.source == wanted.source:
        return None
    why = "docsr made it from another input" if found else "docsr did not make it, or it has been changed since"
    raise DocsrError(f"the file exists, and {why}; move it away, or replace it with --overwrite")


def _judge(record: Record, job: Job, run: Run) -> Record:
    """Hold the page to --max-rmse."""
    cause = None
    if run.compares and not job.reference:
        cause = "the reference folder has no file of this name; add one"
        if run.max_rmse is None:
            return replace(record, notes=(*record.notes, cause))
    elif run.max_rmse is not None and record.rmse is not None and record.rmse > run.max_rmse:
        cause = f"the RMSE is {record.rmse:.2f}, above --max-rmse {run.max_rmse:g}; compare it with {job.reference}"
    return replace(record, status="failed", error=str(FileError(job.name, cause, record.page))) if cause else record
