"""Omer's method as published, and its two baselines: fuse the frames, then deblur the fused plane.

O. A. Omer, "Learning-based image super-resolution with directional total variation", ICEENG 2010. Y_k are
the frames, Z the fused plane, X the page, H the blur, C a difference in one direction, and P a patch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean
from docsr_cli.image.tiling import Tile, Workers, extent, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import descend
from docsr_cli.inverse.variation import Direction, Weights, difference, directions, variation_gradient
from docsr_cli.jit import kernel
from docsr_cli.multi.frames import Samples

TILE, HALO = 128, 8  # coarse pixels
ONE_BLUR = 1.35  # times the usual blur; these methods know one blur, and pass over other frames with more
GAMMA, C = 0.01, 1.0  # of the normalised step (eq. 10); a larger gamma learns sooner, and wanders more
LEAST_WEIGHT = 1e-3  # so that a frame can recover
STEPS, ADAPT_EVERY = 100, 10  # of steepest descent, as in the paper; steps between updates of the weights
STEP_SIZES = np.geomspace(8, 0.5, STEPS).tolist()  # grey levels; the paper's constant 0.5 cannot climb a stroke's edge
BTV_STRENGTH, BTV_DECAY, TIKHONOV_STRENGTH = 0.01, 0.6, 0.02  # lambda, alpha and lambda
DTV_REACH, BTV_REACH = 1, 2  # d. DTV's weights do not decay with distance, so a longer reach smears thin strokes


def shift_and_add(frames: Sequence[Samples], shape: tuple[int, ...], scale: int) -> Plane:
    """F' D' Y_k for each frame (eqs. 1 and 4): its pixels on their nearest fine pixels, and NaN elsewhere."""
    layers = np.full((len(frames), shape[0] * scale, shape[1] * scale), np.nan, np.float32)
    for layer, frame in zip(layers, frames, strict=True):
        seen = frame.weight > 0
        y, x = (np.rint(at[seen] * scale).astype(int) for at in frame.positions)
        layer[np.clip(y, 0, len(layer) - 1), np.clip(x, 0, layer.shape[1] - 1)] = frame.values[seen]
    return layers


def mean_fusion(layers: Plane) -> Plane:
    """The Z of least squares. Zero where no frame has a pixel."""
    return np.nansum(layers, 0) / np.maximum((~np.isnan(layers)).sum(0), 1).astype(np.float32)


def median_fusion(layers: Plane) -> Plane:
    """Eq. 6, the Z that minimises eq. 4. Zero where no frame has a pixel."""
    ordered, count = np.sort(layers, 0), (~np.isnan(layers)).sum(0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, np.maximum(rank, 0), 0)[0] for rank in ((count - 1) // 2, count // 2))
    return np.nan_to_num((lower + upper) / 2)


@kernel
def fused_pixel(w: Plane, y: Plane, here: Plane) -> tuple[float, float]:
    """Eq. 7, Z = sum W(k) Y_k, over the frames that are here; and the sum of their weights."""
    mass = total = 0.0
    for k in range(len(w)):
        if here[k]:
            mass, total = mass + w[k], total + w[k] * y[k]
    return (total / mass if mass else 0.0), mass


@kernel
def lms_step_size(y: Plane, here: Plane) -> float:
    """Eq. 10, mu = gamma / (c + |R|_1)."""
    norm = 0.0
    for k in range(len(y)):
        if here[k]:
            norm += abs(y[k])
    return GAMMA / (C + norm)


@kernel
def lms_update(w: Plane, y: Plane, here: Plane, z: float, mass: float) -> None:
    """Eq. 9, W -= mu Y sum sign(Z - Y_k), in place. It steps along Y - Z, the part of Y that keeps the weights' sum."""
    signs = after = 0.0
    for k in range(len(w)):
        if here[k] and abs(z - y[k]) > 1e-3:
            signs += np.sign(z - y[k])
    step = mass * lms_step_size(y, here) * signs
    for k in range(len(w)):
        if here[k]:
            w[k] = max(w[k] - step * (y[k] - z), LEAST_WEIGHT * mass)
            after += w[k]
    for k in range(len(w)):
        if here[k]:
            w[k] *= mass / after


@kernel
def _learn(layers: Plane, present: Plane, weights: Plane, fused: Plane, shares: Plane) -> None:
    (rows, columns, count), scale = layers.shape, len(weights)
    for i in range(rows):
        for j in range(columns):
            w, y, here = weights[i % scale, j % scale], layers[i, j], present[i, j]
            fused[i, j], mass = fused_pixel(w, y, here)
            if mass:
                for k in range(count):
                    shares[k] += here[k] * w[k] / mass
                lms_update(w, y, here, fused[i, j], mass)


def lms_fusion(layers: Plane, scale: int) -> tuple[Plane, Plane]:
    """The Z whose weights minimise eq. 8, and how many of its pixels each frame made up in all.

    Each of the scale^2 sub-grids has its own weights, updated at every pixel in scanning order. A second
    pass starts from what the first learned.
    """
    by_pixel = np.ascontiguousarray(np.moveaxis(layers, 0, 2))
    present, fused = ~np.isnan(by_pixel), np.zeros(layers.shape[1:], np.float32)
    weights = np.full((scale, scale, len(layers)), 1 / len(layers))
    for _ in range(2):
        shares = np.zeros(len(layers))
        _learn(by_pixel, present, weights, fused, shares)
    return fused, shares


def bilateral_weights(shifts: Sequence[Direction], strength: float) -> Weights:
    """BTV's fixed weights lambda alpha^(|l| + |m|) (eq. 2). Each shift stands for its opposite too."""
    return [2 * strength * BTV_DECAY ** (abs(down) + abs(right)) for down, right in shifts]


def convexity_bound(roughness: Sequence[Plane], level: Plane) -> Plane:
    """1/xi: twice the largest of |P Z|, |P (white - Z)| and the |P C X|, so that eq. 19 holds on dark patches too."""
    return 2 * np.maximum(np.max(roughness, 0), WHITE / 2 + np.abs(level - WHITE / 2))


def adaptive_weight(misfit: Plane, roughness: Plane, bound: Plane) -> Plane:
    """Eq. 14, Gamma = |P (HX - Z)| / (1/xi - |P C X|), which solves eqs. 12 and 13."""
    return misfit / (bound - roughness)


@dataclass(frozen=True)
class GradientFactors:
    """What multiplies H' S_1, and each direction's C' S_2, in the gradient."""

    data: Plane | float
    weights: Weights


def dtv_factors(
    fine: Plane, misfit: Plane, level: Plane, shifts: Sequence[Direction], patch_size: int
) -> GradientFactors:
    """Eqs. 16 and 17: the gradient of eq. 11 or 18, with Gamma's own derivative.

    `misfit` is |HX - Z| and `level` is Z, per pixel. Every patch of `patch_size` pixels a side has its
    own Gamma, and a pixel takes the mean over the patches that hold it; 0 makes the plane one patch.
    """

    def per_patch(plane: Plane) -> Plane:
        return local_mean(plane, patch_size) if patch_size else np.full_like(plane, plane.mean())

    roughness = [per_patch(np.abs(difference(fine, direction))) for direction in shifts]
    bound, error = convexity_bound(roughness, per_patch(level)), per_patch(misfit)
    data = 1 + 2 * per_patch(np.sum([c / (bound - c) for c in roughness], 0))
    return GradientFactors(
        data, [2 * per_patch(adaptive_weight(error, c, bound) * bound / (bound - c)) for c in roughness]
    )


def steepest_descent(
    fused: Plane,
    weight: Plane,
    start: Plane,
    model: ScanModel,
    shifts: list[Direction],
    factors: GradientFactors,
    sizes: list[float],
) -> Plane:
    """Eq. 15, X -= beta grad J, with S_1 = sign(HX - Z) and S_2 = sign(CX)."""

    def gradient(fine: Plane) -> Plane:
        data = model.blurred_adjoint(weight * factors.data * np.sign(model.blurred(fine) - fused))
        return data + variation_gradient(fine, shifts, factors.weights, np.sign)

    density = float(weight.mean())
    return descend(gradient, start, [size / max(density, 0.2) for size in sizes], momentum=False)


def restore_dtv(fused: Plane, count: Plane, start: Plane, model: ScanModel, patch_size: int) -> Plane:
    """Minimise eq. 18, or eq. 11 if `patch_size` is 0. Pixels that no frame hit have no data term."""
    shifts, known, fine = directions(DTV_REACH), (count > 0).astype(np.float32), start
    for first in range(0, STEPS, ADAPT_EVERY):
        factors = dtv_factors(fine, known * np.abs(model.blurred(fine) - fused), start, shifts, patch_size)
        fine = steepest_descent(fused, known, fine, model, shifts, factors, STEP_SIZES[first : first + ADAPT_EVERY])
    return fine


def restore_btv(fused: Plane, count: Plane, start: Plane, model: ScanModel, strength: float = BTV_STRENGTH) -> Plane:
    """Minimise eq. 5."""
    shifts = directions(BTV_REACH)
    fixed = GradientFactors(1.0, bilateral_weights(shifts, strength))
    return steepest_descent(fused, np.sqrt(count), start, model, shifts, fixed, STEP_SIZES)


def restore_tikhonov(fused: Plane, count: Plane, start: Plane, model: ScanModel) -> Plane:
    """Minimise |A (HX - Z)|^2 + lambda |grad X|^2."""

    def gradient(fine: Plane) -> Plane:
        smoothness = variation_gradient(fine, [(0, 1), (1, 0)], [TIKHONOV_STRENGTH] * 2, lambda d: d)
        return model.blurred_adjoint(count * (model.blurred(fine) - fused)) + smoothness

    size = 1 / (float(model.blurred_adjoint(count).max()) + 8 * TIKHONOV_STRENGTH)
    return descend(gradient, start, [size] * (STEPS // 2), momentum=True)


def fuse(
    frames: Sequence[Samples], shape: tuple[int, ...], model: ScanModel, method: str
) -> tuple[Plane, Plane, Plane, Plane]:
    """The fused plane Z, the frames at each of its pixels, a start for restoring it, and each frame's share."""
    layers = shift_and_add(frames, shape, model.scale)
    present = ~np.isnan(layers)
    count = present.sum(0).astype(np.float32)
    if method == "lms-dtv":
        fused, shares = lms_fusion(layers, model.scale)
    else:
        fused = median_fusion(layers) if method == "median-btv" else mean_fusion(layers)
        shares = (present / np.maximum(count, 1)).sum((1, 2))
    laid = [frame.evenly().laid_on(shape) for frame in frames]
    coarse = median_fusion(np.stack([np.where(w > 0.6, total / np.maximum(w, 0.6), np.nan) for total, w in laid]))
    return fused, count, model.interpolate(coarse), shares


def published(
    frames: Sequence[Samples], shape: tuple[int, ...], model: ScanModel, method: str, patch_size: int, workers: Workers
) -> tuple[Plane, Plane]:
    """The fine page by `lms-dtv`, `median-btv` or `mean-tikhonov`, and each frame's share of it."""
    shares, limit = {}, ONE_BLUR**2 * model.spread
    frames = [frames[0], *(replace(f, weight=f.weight * (f.scanner.spread <= limit)) for f in frames[1:])]

    def restore(tile: Tile) -> Plane:
        parts = [frame.within(tile.outer) for frame in frames]
        fused, count, start, shares[tile.core[0].start, tile.core[1].start] = fuse(
            parts, extent(tile.outer), model, method
        )
        if method == "lms-dtv":
            return restore_dtv(fused, count, start, model, patch_size)
        return (restore_btv if method == "median-btv" else restore_tikhonov)(fused, count, start, model)

    whole = method == "lms-dtv" and not patch_size
    fine = workers.assemble(restore, tiles(shape, max(shape) if whole else TILE, HALO), model.scale)
    return fine, np.sum([shares[corner] for corner in sorted(shares)], 0)
