"""`docsr build-db`."""

from functools import partial
from pathlib import Path

import click

from docsr_cli.batch.pipeline import describe
from docsr_cli.batch.plan import Document, plan_database
from docsr_cli.batch.records import Record
from docsr_cli.batch.run import Run, update
from docsr_cli.cli import options
from docsr_cli.cli.execute import execute, open_pool
from docsr_cli.cli.help import GroupedCommand
from docsr_cli.files.stamp import Stamp
from docsr_cli.settings import Scanner

EPILOG = """\
Examples:
  docsr build-db good-pages/ -o book.npz --scale 3
  docsr upscale-single book/ -o sharp/ --db book.npz
"""


@click.command("build-db", GroupedCommand, epilog=EPILOG, short_help="Learn from sharp pages of the same print.")
@options.inputs
@options.output("The database to write, such as book.npz.")
@options.scanner
@options.running
def build_db(inputs: tuple[Path, ...], output: str, scanner: Scanner, running: options.Running) -> None:
    """Build a database of examples for --db from sharp pages of the same print.

    INPUTS are images, scanned PDFs or folders, at the resolution that you want to reach. Without
    --blur and --noise, the database serves a range of scanners.
    """
    plan, scanner = plan_database(inputs, Path(output)), scanner.over(None)

    def draft_database(document: Document, stamp: Stamp, draft: Path, run: Run) -> list[Record]:
        return run.pool.submit("databases.build", document, scanner, running.max_pixels, stamp, draft).result()

    step = partial(update, settings=describe("build-db", vars(scanner)), draft_file=draft_database)
    with open_pool(running) as pool:
        execute(plan, step, pool, running)
