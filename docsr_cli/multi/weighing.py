"""How much each frame counts at each place, so that a smudge or a thumb in one does no harm."""

from collections.abc import Sequence

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, local_mean, smooth
from docsr_cli.image.tiling import tiles
from docsr_cli.multi.fusion import lms_fusion, median_fusion
from docsr_cli.multi.views import View

LMS_TILE = 32  # coarse pixels that share one LMS weight for each frame
FALLEN = 0.25  # an LMS weight lowers a frame once it is under this share of an even one; above, it only wanders


def _lms_factors(layers: Plane) -> Plane:
    """Omer's rule with one weight for each frame and tile, as factors from 0 to 1 on the coarse grid."""
    factors = np.ones(layers.shape, np.float32)
    for tile in tiles(layers.shape[1:], LMS_TILE, 0):
        part = np.ascontiguousarray(layers[:, *tile.core])
        present = ~np.isnan(part)
        even = (present / np.maximum(present.sum(0), 1)).sum((1, 2))
        factors[:, *tile.core] = np.minimum((lms_fusion(part, 1)[1] + 1e-6) / (FALLEN * even + 1e-6), 1)[:, None, None]
    return np.stack([local_mean(factor, LMS_TILE // 2 + 1) for factor in factors])


def weigh(views: Sequence[View], shape: tuple[int, ...], noise: float) -> tuple[Plane, Plane]:
    """The frames on the coarse grid, and a factor from 0 to 1 on the weight of each there.

    A frame is masked where it departs from the median by more than noise and aliasing explain. The
    most trusted frame, the first among equals, breaks ties.
    """
    layers = np.stack([view.laid_on(shape, view.values) for view in views])
    trust = np.array([view.weight.max() for view in views])
    voters = np.where(trust[:, None, None] > 0.5 * trust.max(), layers, np.nan)
    leader = np.where((~np.isnan(voters)).sum(0) % 2, np.nan, voters[int(np.argmax(trust > 0.9 * trust.max()))])
    consensus = median_fusion(np.concatenate([voters, leader[None]]))
    consensus = np.where(np.isnan(voters).all(0), median_fusion(layers), consensus)
    contrast = cv2.morphologyEx(consensus, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    tolerance = 2 + 2 * noise + 0.15 * contrast
    factors = _lms_factors(layers) if len(views) > 2 else np.ones_like(layers)
    for number, (factor, layer) in enumerate(zip(factors, layers, strict=True)):
        departs = np.abs(smooth(np.nan_to_num(layer - consensus), 1)) > tolerance
        masked = cv2.dilate(departs.view(np.uint8), np.ones((5, 5), np.uint8))
        left = 1e-5 if number else 1e-2  # where no frames agree, the first has the last word
        factor *= 1 - (1 - left) * smooth(masked.astype(np.float32), 0.7).clip(0, 1)
    return layers, factors
