"""One scan to one sharp page, by any method."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, enlarge
from docsr_cli.image.levels import find_outliers
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Tile, Workers, scaled, tiles
from docsr_cli.inverse.scan import Scan
from docsr_cli.network.guide import Guide, tune_guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.patches.estimate import load_kernels
from docsr_cli.settings import SINGLE_METHODS, Scanner, check_method
from docsr_cli.single.canvas import Canvas
from docsr_cli.single.guided import MAP_HALO, MAP_TILE, fast, guided
from docsr_cli.single.prepared import Prepared, prepare

SECTION = 3200  # fine pixels a side that are restored at once: larger holds more repeated letters, and more memory
HALO = 32  # coarse pixels
type Method = Callable[[Plane, Guide, Workers], tuple[Plane, Scan]]  # gives the fine page, and the scan as it read it


def upscale_single(
    pixels: Plane, builtin: BuiltIn, db: Database | None, *, scanner: Scanner, method: str, workers: Workers
) -> Result:
    """The sharp page. Outliers would cost a dim page its stretch, so they are restored apart from the rest."""
    check_method(method, SINGLE_METHODS)
    scanner = scanner.over(db.scanner if db else None)
    page = prepare(pixels, scanner)
    outliers = find_outliers(page.grey)
    if outliers is None:
        return _upscale(page, builtin, db, method, workers)
    others = page.pixels[~outliers]
    result = _upscale(prepare(page.pixels.clip(others.min(0), others.max(0)), scanner), builtin, db, method, workers)
    near = cv2.dilate(outliers.view(np.uint8), np.ones((5, 5), np.uint8))
    left, top, width, height = cv2.boundingRect(near)
    box = np.s_[max(top - HALO, 0) : top + height + HALO, max(left - HALO, 0) : left + width + HALO]
    apart = _upscale(prepare(page.pixels[box], scanner), builtin, db, method, workers.during(1, 1))
    where = enlarge(near[box], page.scale, cv2.INTER_NEAREST) > 0
    result.pixels[scaled(box, page.scale)][where] = apart.pixels[where]
    return result


def _upscale(page: Prepared, builtin: BuiltIn, db: Database | None, method: str, workers: Workers) -> Result:
    """Restore the page's luminance section by section, and give it back its colours and depth."""
    if method == "guided" and page.pixels.dtype != bool:
        workers.begin(load_kernels)
    guide = tune_guide(page.grey, builtin.network, page.scanner)
    restore, canvas = _method(method, guide, builtin, db), Canvas(page, builtin.network)
    squared_miss = 0.0
    for section, share in workers.split(tiles(page.grey.shape, SECTION // guide.model.scale, HALO)):
        fine, scan = restore(page.grey[section.outer], guide.within(section.outer), share.during(0, 0.95))
        canvas.paint(section, fine, page.pixels[section.outer], share.during(0.95, 1))
        squared_miss += _squared_miss(scan, fine, section, share.during(1, 1))
    return canvas.result(guide.model, math.sqrt(squared_miss / page.grey.size))


def _squared_miss(scan: Scan, fine: Plane, section: Tile, workers: Workers) -> float:
    """By how much the section's core, scanned again, misses its scan."""

    def squared(tile: Tile) -> float:
        miss = scan.part(tile.outer).disagreement(fine[scaled(tile.outer, scan.model.scale)])
        return float(np.square(miss[tile.inner]).sum(dtype=float))

    return sum(workers.map(squared, tiles(scan.pixels.shape, MAP_TILE, MAP_HALO, section.inner)))


def _method(name: str, guide: Guide, builtin: BuiltIn, db: Database | None) -> Method:
    if name == "guided":
        return lambda pixels, guide, workers: guided(pixels, guide, builtin, db, workers)
    if name == "fast":
        return fast
    from docsr_cli.single.datsenko_elad import Pairs, PatchSettings, published

    pairs = Pairs(db.sheets if db else builtin.pages, guide.model, PatchSettings())
    return lambda pixels, guide, workers: (published(pixels, pairs, name, workers), guide.scan(pixels))
