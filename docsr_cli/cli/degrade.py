"""`docsr degrade`."""

from typing import Any

import click

from docsr_cli.batch.jobs import DegradeJob
from docsr_cli.batch.operations import Degrade
from docsr_cli.cli import options
from docsr_cli.cli.execute import JobCommand

EPILOG = """\
Examples:
  docsr degrade page.png -o coarse.png --scale 3 --blur 0.4 --noise 4
  docsr degrade pages/ -o rescans/ --frames 6 --noise 4
"""


@click.command(Degrade.name, JobCommand, epilog=EPILOG, short_help="Simulate a coarse scan of a sharp page.")
@options.inputs
@options.target
@options.conversion
@options.scanner
@click.option(
    "--frames", type=click.IntRange(1, 1000), metavar="N", default=1, help="Make N scans, each moved a little."
)
@click.option("--seed", type=click.IntRange(0), metavar="N", default=0, help="Picks the noise and the moves.")
@options.running
def degrade(**values: Any) -> DegradeJob:
    """Simulate a coarse scan of each sharp page. Blur and noise are 0 unless given.

    With --frames, -o coarse.png gives coarse-1.png, coarse-2.png and so on, -o coarse.tif gives one
    multi-page file, and a folder of pages gives a subfolder for each. upscale-multi reads all three.
    """
    return DegradeJob(**values)
