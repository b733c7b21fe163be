"""Building a database: choosing sheets from sharp pages, then rehearsing on scans simulated from them."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from docsr_cli.errors import DocsrError, UsageError
from docsr_cli.image.colour import from_levels, luminance
from docsr_cli.image.grid import Plane, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.simulator import Random, plain_scan, saved, simulate
from docsr_cli.network.guide import tune_guide
from docsr_cli.patches.blender import Lesson, train
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import MOST_SHEETS, SHEET, Database
from docsr_cli.patches.estimate import estimate_page
from docsr_cli.patches.refine import lesson
from docsr_cli.patches.search import example_library
from docsr_cli.settings import DEFAULT_SCALE, SCALES, Scanner

REHEARSALS = {2: 12, 3: 18, 4: 16}  # simulated scans by scale: a multiple of its sampling phases
STEPS = 4000  # of the blender's training; twice as many gain under 1%
LEAST_MISMATCH = 0.3  # rendered pages match themselves better than any scan of them on paper will
INKED = 0.004  # the share of a sheet that must be detail for it to count as printed


def build_database(pages: Iterable[Plane], builtin: BuiltIn, scanner: Scanner, workers: Workers) -> Database:
    """A database of bounded size from any number of sharp pages, which are read one at a time."""
    scanner = scanner.over(None)
    scale = scanner.scale or DEFAULT_SCALE
    if scale not in SCALES:
        raise UsageError("a database is for scale 2, 3 or 4; --scale 1 needs none")
    sheets, pages_read = _choose_sheets(pages)
    library = example_library(sheets, scale)

    def rehearse(number: int) -> Lesson:
        rng = np.random.default_rng(number)
        down, right = divmod(number % scale**2, scale)
        top = number * max(len(sheets) - 1, 1) // REHEARSALS[scale] * SHEET + down
        height = min(len(sheets), 2) * SHEET - scale
        sharp = library.fine[top : top + height, right : right + SHEET - scale]
        pixels = _simulated_scan(sharp, scanner, scale, rng)
        guide = tune_guide(pixels, builtin.network, scanner)
        general, scan = estimate_page(pixels, guide, builtin, None, Workers(1))
        return lesson(scan, general, sharp, library, (top, right))

    lessons = list(workers.during(0, 0.6).map(rehearse, range(REHEARSALS[scale])))
    if not any(len(one.rows) for one in lessons):
        raise DocsrError("the pages show too little print to learn from; give sharp pages with more text on them")
    usual_mismatch = max(float(np.percentile([one.mismatch for one in lessons], 75)), LEAST_MISMATCH)
    return Database(scanner, sheets, train(lessons, scale, steps=STEPS), usual_mismatch, pages_read)


def _simulated_scan(sharp: Plane, scanner: Scanner, scale: int, rng: Random) -> Plane:
    """A scan by `scanner`. What it leaves unsaid is drawn at random."""
    if not scanner.tells_blur and scanner.noise is None:
        return simulate(rng, sharp, scale).pixels
    page = plain_scan(rng, sharp, scale, scanner.blur, scanner.noise, scanner.kernel)
    return saved(rng, page, lossy=0.35 if scanner.noise is None else 0, only_jpeg=True).pixels


def _choose_sheets(pages: Iterable[Plane]) -> tuple[Plane, int]:
    """The printed sheets with the lowest hashes: an even sample, without repeats, whatever the pages' order."""
    chosen: dict[bytes, Plane] = {}
    pages_read = 0
    for page in pages:
        pages_read += 1
        chosen |= {hashlib.sha256(sheet.tobytes()).digest(): sheet for sheet in _printed_sheets(page)}
        chosen = dict(sorted(chosen.items())[:MOST_SHEETS])
    if not chosen:
        raise DocsrError("the pages are blank or too small; give sharp pages with print on them")
    return np.stack(list(chosen.values())), pages_read


def _printed_sheets(page: Plane) -> Iterator[Plane]:
    for top in range(0, page.shape[0], SHEET):
        for left in range(0, page.shape[1], SHEET):
            part = luminance(page[top : top + SHEET, left : left + SHEET])
            detail = np.abs(smooth(part, 1) - smooth(part, 3)) > 6
            if detail.sum() > INKED * SHEET**2:
                margins = [(0, SHEET - side) for side in part.shape]
                yield from_levels(np.pad(part, margins, constant_values=np.median(part)), np.dtype(np.uint8))
