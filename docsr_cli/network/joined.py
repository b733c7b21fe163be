"""The joiner: the guide's counterpart for a page that was joined from several frames, on the fine grid."""

from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, Plane, local_mean, mirror
from docsr_cli.image.tiling import Tile, Workers, extent, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.inputs import joined_facts, joined_layers
from docsr_cli.network.runtime import CROP, REACH, TILE, Network, telling_crops

HALO = 2 * REACH  # it reads 2 x 2 fine pixels as one
NO_GRID = np.array([1, 2, 2, 2, 1], np.float32) / 8  # removes periods of 2 and 4 pixels
FLAT = 1.5  # grey levels of detail below which an area is flat; higher would soften faint pencil


def _without_grid(drawn: Plane, joined: Plane) -> Plane:
    """The network's strides can leave a faint grid. Two passes a pixel apart weaken it; on flat areas this ends it."""
    detail = local_mean(np.abs(joined - local_mean(joined, 5)), 5)
    calm = cv2.sepFilter2D(drawn, -1, NO_GRID, NO_GRID, borderType=BORDER)
    return calm + (drawn - calm) * np.clip(detail / FLAT - 1, 0, 1)


def restore_joined(
    joined: Plane, model: ScanModel, depth: float, joiner: Network, workers: Workers, *, blur_told: bool
) -> tuple[Plane, ScanModel]:
    """The page as print is known to look, and the model with the blur that the joined page shows."""
    crops = [joined_layers(crop) for crop in telling_crops(joined, 2 * CROP)]
    style, blur, _ = joiner.read(crops, joined_facts(model, depth, blur_told=blur_told))
    restorer, padded = joiner.restorer(style, 2), mirror(joined, ((HALO, HALO + 4), (HALO, HALO + 4)))

    def draw(tile: Tile) -> Plane:
        height, width = (side + -side % 4 + 2 * HALO for side in extent(tile.core))
        part = padded[tile.core[0].start :, tile.core[1].start :]
        even, odd = (restorer(joined_layers(part[k : k + height, k : k + width])) for k in (0, 1))
        drawn = (even[1:, 1:] + odd[:-1, :-1]) / 2
        return _without_grid(drawn, part[1:height, 1:width])[HALO - 1 :, HALO - 1 :]

    return workers.assemble(draw, tiles(joined.shape, 2 * TILE, 0), 1), model if blur_told else replace(
        model, blur=blur
    )
