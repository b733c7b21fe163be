"""The joiner: the guide's counterpart for a page that was joined from several frames, on the fine grid."""

from dataclasses import replace

from docsr_cli.examples.layers import joined_facts, joined_layers
from docsr_cli.examples.network import CROP, REACH, TILE, Network, telling_crops
from docsr_cli.grid import Plane, mirror
from docsr_cli.inverse.model import ScanModel
from docsr_cli.tiling import Tile, Workers, extent, tiles

HALO = 2 * REACH  # it reads 2 x 2 fine pixels as one


def restore_joined(
    joined: Plane, model: ScanModel, depth: float, joiner: Network, workers: Workers, *, blur_told: bool
) -> tuple[Plane, ScanModel]:
    """The page as print is known to look, and the model with the blur that the joined page shows."""
    crops = [joined_layers(crop) for crop in telling_crops(joined, 2 * CROP)]
    style, blur, _ = joiner.read(crops, joined_facts(model, depth, blur_told=blur_told))
    restorer, padded = joiner.restorer(style, 2), mirror(joined, ((HALO, HALO + 3), (HALO, HALO + 3)))

    def draw(tile: Tile) -> Plane:
        height, width = (side + -side % 4 + 2 * HALO for side in extent(tile.core))
        return restorer(joined_layers(padded[tile.core[0].start :, tile.core[1].start :][:height, :width]))[
            HALO:, HALO:
        ]

    return workers.assemble(draw, tiles(joined.shape, 2 * TILE, 0), 1), model if blur_told else replace(
        model, blur=blur
    )
