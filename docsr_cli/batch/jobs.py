"""A job is what a command asks for, as plain values: its plan, and the step that each of its documents takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from docsr_cli.batch import tasks
from docsr_cli.batch.checks import Checks
from docsr_cli.batch.executor import Pool, call
from docsr_cli.batch.operations import DatabaseFile, Degrade, UpscaleMulti, UpscaleSingle
from docsr_cli.batch.pagination import page_numbers
from docsr_cli.batch.pipeline import MAX_PIXELS, Finishing, Pipeline, describe
from docsr_cli.batch.plan import Document, Plan, Target, plan_database, plan_files, plan_frames, split_pages
from docsr_cli.batch.records import Record
from docsr_cli.batch.run import Run, draft_pages, rehearse, update
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.stamp import Stamp, content_hash
from docsr_cli.settings import AUTO, Scanner
from docsr_cli.text.languages import choose_engine

type Step = Callable[[Document, Run], list[Record]]


@dataclass(frozen=True)
class Running:
    """Each field is the option of that name."""

    overwrite: bool = False
    jobs: int | None = None
    scheduler: str | None = None
    max_pixels: int = MAX_PIXELS
    as_json: bool = False
    quiet: bool = False
    dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class Job:
    inputs: tuple[Path, ...]
    target: Target
    scanner: Scanner
    running: Running
    checks: Checks = field(default_factory=Checks)

    def plan(self) -> Plan:
        raise NotImplementedError

    def prepare(self, plan: Plan, pool: Pool) -> Step:
        """Find out what only a worker can, and complete the plan with it."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class UpscaleJob(Job):
    kind: type[UpscaleSingle]
    finishing: Finishing
    db: Path | None
    dpi: float | None
    asked_scale: int | str | None
    operation_fields: dict[str, Any]  # the options that go to the operation as they are

    def plan(self) -> Plan:
        planner = plan_frames if self.kind is UpscaleMulti else plan_files
        plan = planner(self.inputs, self.target, self.checks.reference)
        plan.documents = [replace(document, text=self.finishing.text) for document in plan.documents]
        plan.also_read += [self.db] if self.db else []
        return plan

    def prepare(self, plan: Plan, pool: Pool) -> Step:
        database = DatabaseFile(self.db, content_hash([self.db])) if self.db else None
        if (finishing := self.finishing).ocr:
            finishing = replace(finishing, ocr_engine=call(pool, choose_engine, finishing.ocr, finishing.ocr_engine))
        stored = call(pool, tasks.read_scanner, database) if database else None
        if self.asked_scale == AUTO:
            self.scanner.check_auto_scale(stored)
        scanner = self.scanner.over(stored)
        if self.asked_scale == AUTO or (self.dpi and not database):
            scanner = replace(scanner, scale=None)
        operation = self.kind(scanner, db=database, dpi=self.dpi, **self.operation_fields)
        pipeline = Pipeline(operation, finishing, self.running.max_pixels)
        if self.target.split:
            _split(plan, pipeline, pool)
        return partial(_make_pages, self, pipeline)


@dataclass(frozen=True, kw_only=True)
class DegradeJob(Job):
    finishing: Finishing
    frames: int
    seed: int

    def plan(self) -> Plan:
        return plan_files(self.inputs, self.target, frames=self.frames)

    def prepare(self, plan: Plan, pool: Pool) -> Step:
        operation = Degrade(self.scanner.over(None), self.seed)
        return partial(_make_pages, self, Pipeline(operation, self.finishing, self.running.max_pixels))


@dataclass(frozen=True, kw_only=True)
class DatabaseJob(Job):
    def plan(self) -> Plan:
        return plan_database(self.inputs, self.target.path)

    def prepare(self, plan: Plan, pool: Pool) -> Step:
        scanner = self.scanner.over(None)

        def draft_database(document: Document, stamp: Stamp, draft: Path, run: Run) -> list[Record]:
            return pool.submit(tasks.build_database, document, scanner, self.running.max_pixels, stamp, draft).result()

        return partial(update, settings=describe("build-db", vars(scanner)), draft_file=draft_database)


def _make_pages(job: Job, pipeline: Pipeline, document: Document, run: Run) -> list[Record]:
    if job.running.dry_run:
        return rehearse(document, run, pipeline)
    records = update(document, run, pipeline.settings, partial(draft_pages, pipeline))
    if job.checks.report or any(document.references.values()):
        records = run.pool.submit(tasks.review_pages, document, pipeline, records, bool(job.checks.report)).result()
    return [job.checks.judged(record, document) for record in records]


def _split(plan: Plan, pipeline: Pipeline, pool: Pool) -> None:
    """--split: put a document for each page in the place of each file."""
    files, plan.documents = plan.documents, []
    for document in files:
        try:
            with about(document.name):
                plan.documents += split_pages(document, call(pool, page_numbers, document, pipeline))
        except FileError as error:
            plan.failures.append(error)
