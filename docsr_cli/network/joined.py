"""The network on a page that was joined from several frames. It reads 2 x 2 fine pixels as one."""

from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, Plane, local_mean, mirror
from docsr_cli.image.tiling import Tile, Workers, extent, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.crops import SIDE, telling_crops
from docsr_cli.network.inputs import joined_conditions, joined_layers
from docsr_cli.network.runtime import JOINED, REACH, STRIDE, TILE, Network

HALO = 2 * REACH
NO_GRID = np.array([1, 2, 2, 2, 1], np.float32) / 8  # removes periods of 2 and 4 pixels
FLAT = 1.5  # grey levels of detail below which an area is flat; higher would soften faint pencil


def _without_grid(drawn: Plane, joined: Plane) -> Plane:
    """The network's strides can leave a faint grid, which shows on flat areas."""
    detail = local_mean(np.abs(joined - local_mean(joined, 5)), 5)
    calm = cv2.sepFilter2D(drawn, -1, NO_GRID, NO_GRID, borderType=BORDER)
    return calm + (drawn - calm) * np.clip(detail / FLAT - 1, 0, 1)


def restore_joined(
    joined: Plane, model: ScanModel, depth: float, network: Network, workers: Workers, *, blur_told: bool
) -> tuple[Plane, ScanModel]:
    """The page as print is known to look, and the model with the blur that the joined page shows."""
    crops, told = telling_crops(joined, 2 * SIDE), joined_conditions(model, depth, blur_told=blur_told)
    readings = network.read([joined_layers(crop) for crop in crops.pixels], told)
    restorer = network.restorer(readings.style(crops.weights), JOINED)
    padded = mirror(joined, ((HALO, HALO + 2 * STRIDE),) * 2)

    def draw(tile: Tile) -> Plane:
        height, width = (side + -side % (2 * STRIDE) + 2 * HALO for side in extent(tile.core))
        part = padded[tile.core[0].start :, tile.core[1].start :][:height, :width]
        return _without_grid(restorer(joined_layers(part)), part)[HALO:, HALO:]

    fine = workers.assemble(draw, tiles(joined.shape, 2 * TILE, 0), 1)
    return fine, model if blur_told else replace(model, blur=readings.scanner(crops.weights)[0])
