"""Carrying out a plan: the one path by which every command writes its files and reports on them."""

from contextlib import AbstractContextManager, closing
from functools import partial

import click

from docsr_cli.batch.checks import Checks
from docsr_cli.batch.dry_run import rehearse
from docsr_cli.batch.executor import LocalPool, Pool, call
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document, Plan, check_writes, split_pages
from docsr_cli.batch.records import Record, failure_record
from docsr_cli.batch.run import Run, Step, draft_pages, run_documents, update, with_sources
from docsr_cli.cli.console import Console
from docsr_cli.cli.options import Running
from docsr_cli.cli.pipes import deliver, with_pipes_named
from docsr_cli.cli.report import Report
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.staging import sweep

NO_CHECKS = Checks()


def open_pool(running: Running) -> AbstractContextManager[Pool]:
    if running.scheduler:
        from docsr_cli.batch.cluster import ClusterPool

        return closing(ClusterPool(running.scheduler))
    return closing(LocalPool(running.jobs))


def execute_pages(plan: Plan, pipeline: Pipeline, pool: Pool, running: Running, checks: Checks = NO_CHECKS) -> None:
    """For the commands that turn pages into pages."""

    def step(document: Document, run: Run) -> list[Record]:
        if running.dry_run:
            return with_sources(rehearse(document, run, pipeline), document, pipeline, run)
        records = update(document, run, pipeline.settings, partial(draft_pages, pipeline))
        records = with_sources(records, document, pipeline, run)
        if checks.report or any(document.references.values()):
            records = pool.submit("review.review_pages", document, pipeline, records, bool(checks.report)).result()
        return [checks.judged(record, document) for record in records]

    execute(plan, step, pool, running, checks)


def split(plan: Plan, pipeline: Pipeline, pool: Pool) -> None:
    """--split: put a document for each page in the place of each file."""
    files, plan.documents = plan.documents, []
    for document in files:
        try:
            with about(document.name):
                plan.documents += split_pages(document, call(pool, "pagination.page_numbers", document, pipeline))
        except FileError as error:
            plan.failures.append(error)


def execute(plan: Plan, step: Step, pool: Pool, running: Running, checks: Checks = NO_CHECKS) -> None:
    """Ends the command, with exit code 1 if any page failed."""
    check_writes(plan, also_written=[checks.report] if checks.report else [])
    report = Report(checks.report, running.overwrite) if checks.report and not running.dry_run else None
    for folder in {document.output.parent for document in plan.documents if not running.dry_run}:
        sweep(folder)
    with closing(Console(plan, running)) as console:

        def show(document: Document | None, records: list[Record]) -> None:
            records = [with_pipes_named(record, plan) for record in records]
            console.show(document, records)
            if report:
                report.add(records)

        for failure in plan.failures:
            show(None, [failure_record(failure)])
        with closing(run_documents(plan.documents, step, Run(pool, console.progress, running.overwrite))) as ended:
            for document, records in ended:
                show(document, records)
    deliver(plan)
    console.sum_up(pool.cores)
    if report:
        report.write()
    click.get_current_context().exit(1 if console.counts["failed"] else 0)
