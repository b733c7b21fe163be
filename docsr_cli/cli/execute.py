"""Carrying out a plan: the one path by which every command writes its files and reports on them."""

from contextlib import AbstractContextManager, closing
from dataclasses import replace

import click

from docsr_cli.batch.flow import Run, failure_record, job_flow
from docsr_cli.batch.job import Recipe, Record
from docsr_cli.batch.plan import Plan, check_writes
from docsr_cli.batch.pool import LocalPool, Pool
from docsr_cli.batch.schedule import Schedule
from docsr_cli.cli.console import Console
from docsr_cli.cli.options import Checks, Running
from docsr_cli.cli.report import Report

NO_CHECKS = Checks()


def open_pool(running: Running) -> AbstractContextManager[Pool]:
    if running.scheduler:
        from docsr_cli.batch.cluster import ClusterPool

        return closing(ClusterPool(running.scheduler))
    return closing(LocalPool(running.jobs))


def execute(plan: Plan, recipe: Recipe, pool: Pool, running: Running, checks: Checks = NO_CHECKS) -> None:
    """Ends the command, with exit code 1 if any page failed."""
    database = [recipe.database.path] if recipe.database else []
    check_writes(plan, also_read=database, also_written=[checks.report] if checks.report else [])
    report = Report(checks.report, running.overwrite) if checks.report else None
    recipe = replace(recipe, max_pixels=running.max_pixels)
    run = Run(recipe, running.overwrite, bool(checks.reference), checks.max_rmse, illustrates=bool(report))
    with closing(Console(len(plan.jobs) + len(plan.failures), as_json=running.as_json, quiet=running.quiet)) as console:

        def on_result(records: list[Record]) -> None:
            console.show(records)
            if report:
                report.add(records)

        for failure in plan.failures:
            on_result([failure_record(failure)])
        Schedule(pool, on_result, console.advance).run(job_flow(job, run) for job in plan.jobs)
    console.sum_up()
    if report:
        report.write()
    click.get_current_context().exit(1 if console.counts["failed"] else 0)
