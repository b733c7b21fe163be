"""The best estimate that examples give of a scan: the guide, the page's own letters, then a database."""

from functools import cache

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.scan import Scan
from docsr_cli.network.guide import Guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.patches.search import own_library
from docsr_cli.settings import DEFAULT_SCALE


@cache
def load_kernels() -> None:
    """Import numba and load the voting kernels. That is slow enough to be worth running beside the guide."""
    from docsr_cli.patches.voting import poll

    blank = np.zeros((8, 8), np.float32)
    poll(blank, own_library(blank, DEFAULT_SCALE), DEFAULT_SCALE, origin=None)


def estimate_page(
    pixels: Plane, guide: Guide, builtin: BuiltIn, db: Database | None, workers: Workers
) -> tuple[Plane, Scan]:
    """The fine page, and the scan with the scanner that was fitted to it."""
    if guide.bilevel:  # thresholding leaves too little evidence to tell a repeated letter from a similar one
        return guide.restore(pixels, workers), guide.scan(pixels)
    scale, share = guide.model.scale, 0.7 if db else 1.0
    first = guide.restore(pixels, workers.during(0, 0.55 * share))
    scan, library = guide.scan(pixels, first), own_library(first, scale)
    from docsr_cli.patches.matching import with_database
    from docsr_cli.patches.refine import refine

    general = refine(scan, first, library, builtin.blenders[scale], workers.during(0.55 * share, share))
    return with_database(scan, general, db, workers.during(share, 1)) if db else general, scan
