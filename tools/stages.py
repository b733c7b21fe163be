"""What each stage of `guided` adds with nothing known: `python -m tools.stages PAGE_OR_FOLDER...`."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from docsr_cli.files.database import load_builtin
from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.reconcile import reconcile
from docsr_cli.network.guide import tune_guide
from docsr_cli.patches.refine import refine
from docsr_cli.patches.search import own_library
from docsr_cli.patches.voting import poll
from docsr_cli.settings import Scanner
from tools.quality import simulated_scans
from tools.tables import print_table, squared_error

STAGES = ("network", "+ examples, unpruned", "+ pruning", "+ blender", "+ MAP (`guided`)", "network + MAP (`fast`)")


def stages(pixels: Plane, scale: int) -> Iterator[Plane]:
    """The page after each of `STAGES`, then `guided` with a Gaussian scanner. Without the blender, votes count half."""
    builtin = load_builtin()
    guide = tune_guide(pixels, builtin.network, Scanner(scale))
    yield (first := guide.restore(pixels, Workers()))
    scan, library = guide.scan(pixels, first), own_library(first, scale)
    for pruning in (False, True):
        yield (first + poll(first, library, scale, origin=(0, 0), pruning=pruning).votes.mean()) / 2
    yield (blended := refine(scan, first, library, builtin.blenders[scale], Workers()))
    yield reconcile(scan, blended)
    yield reconcile(scan, first)
    yield reconcile(replace(scan, fitted=None), blended)


def main(paths: list[str]) -> None:
    logs: dict[bool, list[Plane]] = {False: [], True: []}
    for scan in simulated_scans(paths):
        errors = [squared_error(p, luminance(scan.sharp)) for p in stages(luminance(scan.pixels), round(scan.scale))]
        logs[scan.compression > 0].append(np.log(errors) - np.log(errors[0]))
    ratios = np.exp([np.mean(cases, 0) for cases in (logs[False], logs[True], logs[False] + logs[True])]).T
    names = *STAGES, "`guided`, with a Gaussian in MAP"
    print_table(
        ["stage", "lossless files", "lossy files", "all"],
        ([name, *map("{:.3f}".format, row)] for name, row in zip(names, ratios, strict=True)),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
