"""Fusing frames that lie on one grid: by learned weights (Omer, eqs. 7 to 10), by the median, or by the mean."""

from collections.abc import Sequence

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.jit import kernel
from docsr_cli.multi.views import View

GAMMA, C = 0.01, 1.0  # of the normalised step (eq. 10); a larger gamma learns sooner, and wanders more
LEAST_WEIGHT = 1e-3  # so that a frame can recover


def shift_and_add(views: Sequence[View], shape: tuple[int, ...], scale: int) -> Plane:
    """F' D' Y for each frame: its pixels on their nearest fine pixels, and NaN elsewhere."""
    layers = np.full((len(views), shape[0] * scale, shape[1] * scale), np.nan, np.float32)
    for layer, view in zip(layers, views, strict=True):
        seen = view.weight > 0
        y, x = (np.rint(at[seen] * scale).astype(int) for at in (view.y, view.x))
        layer[np.clip(y, 0, len(layer) - 1), np.clip(x, 0, layer.shape[1] - 1)] = view.values[seen]
    return layers


@kernel
def _learn(layers: Plane, present: Plane, scale: int, passes: int) -> tuple[Plane, Plane]:
    count, rows, columns = layers.shape
    weights = np.full((scale, scale, count), 1 / count)
    fused, shares = np.zeros((rows, columns), np.float32), np.zeros(count)
    for _ in range(passes):
        shares[:] = 0
        for i in range(rows):
            for j in range(columns):
                w, y, here = weights[i % scale, j % scale], layers[:, i, j], present[:, i, j]
                mass = total = norm = signs = after = 0.0
                for k in range(count):
                    if here[k]:
                        mass, total, norm = mass + w[k], total + w[k] * y[k], norm + abs(y[k])
                if not mass:
                    continue
                z = fused[i, j] = total / mass
                for k in range(count):
                    if here[k] and abs(z - y[k]) > 1e-3:
                        signs += np.sign(z - y[k])
                for k in range(count):
                    if here[k]:
                        shares[k] += w[k] / mass
                        w[k] = max(w[k] - mass * GAMMA / (C + norm) * (y[k] - z) * signs, LEAST_WEIGHT * mass)
                        after += w[k]
                for k in range(count):
                    if here[k]:
                        w[k] *= mass / after
    return fused, shares


def lms_fusion(layers: Plane, scale: int) -> tuple[Plane, Plane]:
    """The fused plane Z, and how many of its pixels each frame made up in all.

    Each of the scale^2 sub-grids has its own weights, updated at every pixel in scanning order. Eq. 9's
    step is taken along Y - Z, its part that keeps their sum. A second pass starts from what the first learned.
    """
    return _learn(layers, ~np.isnan(layers), scale, 2)


def median_fusion(layers: Plane) -> Plane:
    """Eq. 6. Zero where no frame has a pixel."""
    ordered, count = np.sort(layers, 0), (~np.isnan(layers)).sum(0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, np.maximum(rank, 0), 0)[0] for rank in ((count - 1) // 2, count // 2))
    return np.nan_to_num((lower + upper) / 2)


def weighted_fusion(layers: Plane, weights: Plane) -> Plane:
    """The weighted mean of the frames that have a pixel."""
    weights = weights * ~np.isnan(layers)
    return np.nansum(layers * weights, 0) / np.maximum(weights.sum(0), 1e-9)
