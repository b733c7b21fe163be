"""`docsr upscale-single` and `docsr upscale-multi`, which differ in their methods and in how inputs are grouped."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from docsr_cli.batch import tasks
from docsr_cli.batch.job import UPSCALE_MULTI, UPSCALE_SINGLE, DatabaseFile, Recipe
from docsr_cli.batch.plan import Target, plan_files, plan_frames
from docsr_cli.batch.schedule import run_one
from docsr_cli.cli import options
from docsr_cli.cli.execute import execute, open_pool
from docsr_cli.errors import UsageError
from docsr_cli.files.stamp import content_hash
from docsr_cli.settings import MULTI_METHODS, PATCH_SIZE, SINGLE_METHODS, Scanner


def _upscale_options(methods: tuple[str, ...]) -> options.Command:
    return options.together(
        options.inputs,
        options.destination,
        click.option("--db", type=options.PATH, help="A database from build-db.  [default: the built-in examples]"),
        click.option(
            "--dpi",
            type=click.FloatRange(2, 100_000),
            callback=options.finite,
            metavar="D",
            help="Instead of --scale: the resolution to reach. Finer pages pass through.",
        ),
        options.scanner,
        click.option("--method", type=click.Choice(methods), default=methods[0], show_default=True),
        options.checks,
        options.running,
    )


@click.command(UPSCALE_SINGLE, short_help="Upscale each page from one scan of it.")
@_upscale_options(SINGLE_METHODS)
def upscale_single(**values: Any) -> None:
    """Upscale each page from one scan of it.

    INPUTS are images, scanned PDFs or folders, which are mirrored under -o. Blur and noise that
    nobody gives are estimated from each page. Run again, it skips what is up to date.
    """
    _upscale(UPSCALE_SINGLE, **values)


@click.command(UPSCALE_MULTI, short_help="Join several scans of one page.")
@_upscale_options(MULTI_METHODS)
@click.option(
    "--patch-size",
    type=click.IntRange(0),
    metavar="N",
    default=PATCH_SIZE,
    show_default=True,
    help="For lms-dtv: the fine pixels over which one set of weights is learned; 0 is the whole page.",
)
def upscale_multi(**values: Any) -> None:
    """Join several scans of one page, in the geometry of the first.

    INPUTS are the frames of one page: files, one multi-page file, or a folder. A folder of
    subfolders is a batch. Several multi-page files are passes over one document.
    """
    _upscale(UPSCALE_MULTI, **values)


def _upscale(
    command: str,
    *,
    inputs: tuple[Path, ...],
    destination: options.Destination,
    db: Path | None,
    dpi: float | None,
    scanner: Scanner,
    method: str,
    checks: options.Checks,
    running: options.Running,
    patch_size: int | None = None,
) -> None:
    if dpi and scanner.scale:
        raise UsageError("--dpi and --scale both set the output's size; give one of them")
    if checks.max_rmse is not None and not checks.reference:
        raise UsageError("--max-rmse has nothing to measure against; add --reference")
    target = Target(Path(destination.output), destination.is_folder, destination.format, checks.reference)
    plan = (plan_frames if command == UPSCALE_MULTI else plan_files)(inputs, target)
    database = DatabaseFile(db, content_hash([db])) if db else None
    with open_pool(running) as pool:
        scanner = scanner.over(run_one(pool, partial(tasks.stored_scanner, database)) if database else None)
        if dpi and not database:
            scanner = replace(scanner, scale=None)
        recipe = Recipe(command, scanner, method, patch_size, database, dpi, destination.mode)
        execute(plan, recipe, pool, running, checks)
