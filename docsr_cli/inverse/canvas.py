"""The output page, filled in part by part, and its fit to the scan."""

import math

import cv2
import numpy as np

from docsr_cli.image.colour import from_levels, luminance, output_dtype, recolour
from docsr_cli.image.grid import Plane, resize
from docsr_cli.image.result import MISFIT_BLOCK, FrameReport, PruningStep, Result
from docsr_cli.image.tiling import Tile, Window, Workers, scaled, tiles
from docsr_cli.inverse.scan import Scan

TILE, HALO = 256, 8


def _within(outer: Window, window: Window) -> Window:
    """`window`, which is counted from the corner of `outer`, counted from the corner of the page."""
    rows, columns = (slice(o.start + w.start, o.start + w.stop) for o, w in zip(outer, window, strict=True))
    return rows, columns


class Canvas:
    """Holds the page in its final dtype, so that only the part being restored is ever in floating point."""

    def __init__(self, source: Plane, scan: Scan) -> None:
        self._scan, scale = scan, scan.model.scale
        self._pixels = np.empty(
            (source.shape[0] * scale, source.shape[1] * scale, *source.shape[2:]), output_dtype(source)
        )
        self._squared_miss: Plane = np.zeros(source.shape[:2], np.float32)

    def paint(self, section: Tile, fine: Plane, colours: Plane, workers: Workers) -> None:
        """Fill a section's core from the restored luminance and the coarse colours of its `outer`."""
        scale = self._scan.model.scale

        def fill(tile: Tile) -> None:
            pixels = from_levels(recolour(fine[scaled(tile.outer, scale)], colours[tile.outer]), self._pixels.dtype)
            miss = self._scan.part(_within(section.outer, tile.outer)).disagreement(luminance(pixels))
            core = _within(section.outer, tile.core)
            self._pixels[scaled(core, scale)] = pixels[scaled(tile.inner, scale)]
            self._squared_miss[core] = miss[tile.inner] ** 2

        list(workers.map(fill, tiles(colours.shape, TILE, HALO, section.inner)))

    def result(self, pruning: tuple[PruningStep, ...] = (), frames: tuple[FrameReport, ...] = ()) -> Result:
        model, squares = self._scan.model, self._squared_miss
        rows, columns = squares.shape
        blocks = resize(squares, (math.ceil(rows / MISFIT_BLOCK), math.ceil(columns / MISFIT_BLOCK)), cv2.INTER_AREA)
        fit = math.sqrt(cv2.mean(squares)[0])
        return Result(
            self._pixels, model.scale, model.gaussian_blur, model.noise, fit, np.sqrt(blocks), pruning, frames
        )
