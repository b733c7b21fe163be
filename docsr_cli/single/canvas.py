"""The output page, filled in section by section with its colours and depth."""

import cv2
import numpy as np

from docsr_cli.image.colour import from_levels, output_dtype, to_levels
from docsr_cli.image.grid import Plane, resize
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Tile, Workers, placed, scaled, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.colour import REACH, restore_colour
from docsr_cli.network.runtime import Network
from docsr_cli.single.prepared import Prepared

TILE = 400


class Canvas:
    """Holds the page in its final dtype, so that only the part being restored is ever in floating point."""

    def __init__(self, page: Prepared, network: Network) -> None:
        self._page, self._network = page, network
        rows, columns, *channels = page.pixels.shape
        self._pixels = np.empty((rows * page.scale, columns * page.scale, *channels), output_dtype(page.pixels))

    def paint(self, section: Tile, fine: Plane, colours: Plane, workers: Workers) -> None:
        """Fill a section's core from the restored luminance and the unstretched coarse colours of its `outer`."""
        drawn, scale, levels = len(fine) // len(colours), self._page.scale, self._page.levels

        def fill(tile: Tile) -> None:
            part, coarse = fine[scaled(tile.outer, drawn)], levels.stretched(to_levels(colours[tile.outer]))
            if scale != drawn:
                part = resize(part, coarse.shape, cv2.INTER_AREA)
            coloured = restore_colour(part, coarse, self._network)[scaled(tile.inner, scale)]
            core = scaled(placed(tile.core, section.outer), scale)
            self._pixels[core] = from_levels(levels.undone(coloured), self._pixels.dtype)

        list(workers.map(fill, tiles(colours.shape, TILE, REACH if colours.ndim == 3 else 0, section.inner)))

    def result(self, model: ScanModel, fit_rmse: float) -> Result:
        """The arguments are in stretched grey levels, and the result in the page's own."""
        gain = self._page.levels.gain
        return Result(self._pixels, self._page.scale, model.gaussian_blur, model.noise / gain, fit_rmse / gain)
