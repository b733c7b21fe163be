"""Omer's method as published, and its two baselines: fuse the frames, then deblur the fused plane."""

from collections.abc import Sequence

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Tile, Workers, extent, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import descend
from docsr_cli.inverse.variation import (
    Adapted,
    Direction,
    adapted_weights,
    bilateral_weights,
    directions,
    variation_gradient,
)
from docsr_cli.multi.fusion import lms_fusion, median_fusion, shift_and_add, weighted_fusion
from docsr_cli.multi.views import View

TILE, HALO = 128, 8  # coarse pixels
STEPS, ADAPT_EVERY = 100, 10  # of steepest descent, as in the paper; steps between updates of the weights
STEP_SIZES = np.geomspace(8, 0.5, STEPS).tolist()  # grey levels; the paper's constant 0.5 cannot climb a stroke's edge
BTV_STRENGTH, TIKHONOV_STRENGTH = 0.01, 0.02  # lambda
DTV_REACH, BTV_REACH = 1, 2  # d. DTV's weights do not decay with distance, so a longer reach smears thin strokes


def restore_dtv(fused: Plane, count: Plane, start: Plane, model: ScanModel, patch_size: int) -> Plane:
    """Minimise eq. 18, or eq. 11 if `patch_size` is 0. Pixels that no frame hit have no data term."""
    shifts, known, fine = directions(DTV_REACH), (count > 0).astype(np.float32), start
    for first in range(0, STEPS, ADAPT_EVERY):
        adapted = adapted_weights(fine, known * np.abs(model.blurred(fine) - fused), start, shifts, patch_size)
        fine = _descend_l1(fused, known, fine, model, shifts, adapted, STEP_SIZES[first : first + ADAPT_EVERY])
    return fine


def restore_btv(fused: Plane, count: Plane, start: Plane, model: ScanModel, strength: float = BTV_STRENGTH) -> Plane:
    """Minimise eq. 5."""
    shifts = directions(BTV_REACH)
    fixed = Adapted(1.0, bilateral_weights(shifts, strength))
    return _descend_l1(fused, np.sqrt(count), start, model, shifts, fixed, STEP_SIZES)


def restore_tikhonov(fused: Plane, count: Plane, start: Plane, model: ScanModel) -> Plane:
    """Minimise |A (HX - Z)|^2 + lambda |grad X|^2."""

    def gradient(fine: Plane) -> Plane:
        smoothness = variation_gradient(fine, [(0, 1), (1, 0)], [TIKHONOV_STRENGTH] * 2, lambda d: d)
        return model.blurred_adjoint(count * (model.blurred(fine) - fused)) + smoothness

    size = 1 / (float(model.blurred_adjoint(count).max()) + 8 * TIKHONOV_STRENGTH)
    return descend(gradient, start, [size] * (STEPS // 2), momentum=True)


def _descend_l1(
    fused: Plane,
    weight: Plane,
    start: Plane,
    model: ScanModel,
    shifts: list[Direction],
    prior: Adapted,
    sizes: list[float],
) -> Plane:
    def gradient(fine: Plane) -> Plane:
        data = model.blurred_adjoint(weight * prior.data * np.sign(model.blurred(fine) - fused))
        return data + variation_gradient(fine, shifts, prior.weights, np.sign)

    density = float(weight.mean())
    return descend(gradient, start, [size / max(density, 0.2) for size in sizes], momentum=False)


def fuse(
    views: Sequence[View], shape: tuple[int, ...], model: ScanModel, method: str
) -> tuple[Plane, Plane, Plane, Plane]:
    """The fused plane Z, the frames at each of its pixels, a start for restoring it, and each frame's share."""
    layers = shift_and_add(views, shape, model.scale)
    present = ~np.isnan(layers)
    count = present.sum(0).astype(np.float32)
    if method == "lms-dtv":
        fused, shares = lms_fusion(layers, model.scale)
    else:
        fused = median_fusion(layers) if method == "median-btv" else weighted_fusion(layers, np.ones(1, np.float32))
        shares = (present / np.maximum(count, 1)).sum((1, 2))
    coarse = median_fusion(np.stack([view.laid_on(shape, view.values) for view in views]))
    return fused, count, model.interpolate(coarse), shares


def published(
    views: Sequence[View], shape: tuple[int, ...], model: ScanModel, method: str, patch_size: int, workers: Workers
) -> tuple[Plane, Plane]:
    """The fine page by `lms-dtv`, `median-btv` or `mean-tikhonov`, and each frame's share of it."""
    shares = {}

    def restore(tile: Tile) -> Plane:
        parts = [view.within(tile.outer) for view in views]
        fused, count, start, shares[tile.core[0].start, tile.core[1].start] = fuse(
            parts, extent(tile.outer), model, method
        )
        if method == "lms-dtv":
            return restore_dtv(fused, count, start, model, patch_size)
        return (restore_btv if method == "median-btv" else restore_tikhonov)(fused, count, start, model)

    whole = method == "lms-dtv" and not patch_size
    fine = workers.assemble(restore, tiles(shape, max(shape) if whole else TILE, HALO), model.scale)
    return fine, np.sum([shares[corner] for corner in sorted(shares)], 0)
