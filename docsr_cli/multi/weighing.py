"""How much each frame counts at each place, by Omer's LMS rule."""

from collections.abc import Sequence

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize
from docsr_cli.image.tiling import tiles
from docsr_cli.multi.omer import lms_fusion

TILE, POINTS = 160, 2000  # coarse pixels a side that share a weight, and how many of them it is learned from
WANDER = 0.75  # of the best frame's weight; equal frames stray this far by chance


def lms_weights(residuals: Sequence[Plane], shape: tuple[int, ...]) -> list[Plane]:
    """A plane of weights up to 1 for each frame, from its residuals; NaN is where it has none.

    The rule minimises absolute differences, so a frame's share goes inversely as its error's sigma. Least
    squares wants the inverse of the variance, which is the square of that.
    """
    parts = tiles(shape, TILE, 0)
    weights = np.ones((len(residuals), len(parts)), np.float32)
    for k, tile in enumerate(parts):
        rows, columns = (
            np.random.default_rng(axis).integers(span.start, span.stop, POINTS) for axis, span in enumerate(tile.core)
        )
        layers = np.stack([residual[rows, columns] for residual in residuals])[:, None]
        present = ~np.isnan(layers)
        even = (present / np.maximum(present.sum(0), 1)).sum((1, 2))
        share = (lms_fusion(layers, 1)[1] + 5) / (even + 5)
        weights[:, k] = np.minimum(share / share.max() / WANDER**0.5, 1) ** 2
    down = len({tile.core[0].start for tile in parts})
    return [resize(weight.reshape(down, -1), shape, cv2.INTER_LINEAR) for weight in weights]
