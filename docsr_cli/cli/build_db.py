"""`docsr build-db`."""

from pathlib import Path

import click

from docsr_cli.batch.job import BUILD_DB, Recipe
from docsr_cli.batch.plan import plan_database
from docsr_cli.cli import options
from docsr_cli.cli.execute import execute, open_pool
from docsr_cli.settings import Scanner


@click.command(BUILD_DB, short_help="Learn from sharp pages of the same print.")
@options.inputs
@options.output("The database to write, such as book.npz.")
@options.scanner
@options.running
def build_db(inputs: tuple[Path, ...], output: str, scanner: Scanner, running: options.Running) -> None:
    """Build a database of examples for --db from sharp pages of the same print.

    INPUTS are images, scanned PDFs or folders, at the resolution that you want to reach. Without
    --blur and --noise, the database serves a range of scanners.
    """
    plan = plan_database(inputs, Path(output))
    with open_pool(running) as pool:
        execute(plan, Recipe(BUILD_DB, scanner.over(None)), pool, running)
