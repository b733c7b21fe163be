"""Priors on the differences between neighbouring pixels: Tikhonov, bilateral TV and directional TV."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean
from docsr_cli.image.tiling import Window

Direction = tuple[int, int]
Weights = Sequence[Plane | float]  # one for each direction, the same everywhere or a plane of them


def directions(reach: int) -> list[Direction]:
    """The shifts (l, m) up to `reach` pixels. Each stands for its opposite too."""
    return [(down, right) for down in range(reach + 1) for right in range(-reach, reach + 1) if (down, right) > (0, 0)]


def _ends(shape: tuple[int, ...], direction: Direction) -> tuple[Window, Window]:
    """The pixels that have a neighbour in this direction, and those neighbours."""
    rows, columns = (
        (slice(max(-step, 0), max(side - max(step, 0), 0)), slice(max(step, 0), max(side + min(step, 0), 0)))
        for side, step in zip(shape, direction, strict=True)
    )
    return (rows[0], columns[0]), (rows[1], columns[1])


def difference(fine: Plane, direction: Direction) -> Plane:
    """C X: each pixel less its neighbour, and 0 where it has none."""
    here, there = _ends(fine.shape, direction)
    result = np.zeros_like(fine)
    np.subtract(fine[here], fine[there], out=result[here])
    return result


def variation_gradient(
    fine: Plane, shifts: Sequence[Direction], weights: Weights, slope: Callable[[Plane], Plane]
) -> Plane:
    """The gradient of sum weight rho(C X), where `slope` is rho': the sign for TV, the identity for Tikhonov."""
    gradient = np.zeros_like(fine)
    for direction, weight in zip(shifts, weights, strict=True):
        here, there = _ends(fine.shape, direction)
        pull = slope(fine[here] - fine[there])
        pull *= weight[here] if isinstance(weight, np.ndarray) else weight
        gradient[here] += pull
        gradient[there] -= pull
    return gradient


def bilateral_weights(shifts: Sequence[Direction], strength: float, decay: float = 0.6) -> Weights:
    """BTV's fixed weights lambda alpha^(|l| + |m|) (Omer, eq. 2)."""
    return [2 * strength * decay ** (abs(down) + abs(right)) for down, right in shifts]


@dataclass(frozen=True)
class Adapted:
    """The factors that eqs. 16 and 17 put on the gradient of the data term and of each direction."""

    data: Plane | float
    weights: Weights


def adapted_weights(fine: Plane, misfit: Plane, level: Plane, shifts: Sequence[Direction], patch_size: int) -> Adapted:
    """Omer's Gamma = |P (HX - Z)| / (1/xi - |P C X|) for each direction (eq. 14), with its own derivative.

    `misfit` is |HX - Z| and `level` is Z, per pixel. Every patch of `patch_size` pixels a side has its
    own weights, and a pixel takes the mean over the patches that hold it; 0 makes the plane one patch.
    1/xi is twice the largest of |P Z|, |P (white - Z)| and the |P C X|, so eq. 19 holds on dark patches too.
    """

    def per_patch(plane: Plane) -> Plane:
        return local_mean(plane, patch_size) if patch_size else np.full_like(plane, plane.mean())

    rough = [per_patch(np.abs(difference(fine, direction))) for direction in shifts]
    bound = 2 * np.maximum(np.max(rough, 0), WHITE / 2 + np.abs(per_patch(level) - WHITE / 2))
    error = per_patch(misfit) * bound
    data = 1 + 2 * per_patch(np.sum([c / (bound - c) for c in rough], 0))
    return Adapted(data, [2 * per_patch(error / (bound - c) ** 2) for c in rough])
