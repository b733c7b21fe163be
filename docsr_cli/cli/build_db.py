"""`docsr build-db`."""

from pathlib import Path

import click

from docsr_cli.batch.jobs import DatabaseJob, Running
from docsr_cli.batch.plan import Target
from docsr_cli.cli import options
from docsr_cli.cli.execute import JobCommand
from docsr_cli.settings import Scanner

EPILOG = """\
Examples:
  docsr build-db good-pages/ -o book.npz --scale 3
  docsr upscale-single book/ -o sharp/ --db book.npz
"""


@click.command("build-db", JobCommand, epilog=EPILOG, short_help="Learn from sharp pages of the same print.")
@options.inputs
@options.output("The database to write, such as book.npz.")
@options.scanner
@options.running
def build_db(inputs: tuple[Path, ...], output: str, scanner: Scanner, running: Running) -> DatabaseJob:
    """Build a database of examples for --db from sharp pages of the same print.

    INPUTS are images, scanned PDFs or folders, at the resolution that you want to reach. Without
    --blur and --noise, the database serves a range of scanners.
    """
    return DatabaseJob(inputs=inputs, target=Target(output), scanner=scanner, running=running)
