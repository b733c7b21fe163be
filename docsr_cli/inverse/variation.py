"""Priors on the differences between neighbouring pixels: their gradient, and directional total variation (DTV)."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, WHITE, Plane
from docsr_cli.image.tiling import Window
from docsr_cli.jit import kernel

type Direction = tuple[int, int]
Real = np.float32
type Weights = Sequence[Plane | float]  # one for each direction, the same everywhere or a plane of them
PATCH = 5  # fine pixels a side over which DTV reads the directions; larger blurs them at corners
FLAT = 2.0  # grey levels per pixel below which a patch has no direction; lower draws streaks in the noise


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


def directional_weights(fine: Plane, strength: float) -> Plane:
    """A plane of weights for each of `directions(1)`: high along the edges of `fine`, and low across them.

    A direction's weight is inversely as the square of the patch's roughness that way. On flat paper all are `strength`
    over the direction's length, which is plain TV.
    """
    shifts = directions(1)
    rough = np.zeros((len(shifts), *fine.shape), np.float32)
    for plane, shift in zip(rough, shifts, strict=True):
        here, there = _ends(fine.shape, shift)
        cv2.absdiff(fine[here], fine[there], plane[here])
        cv2.blur(plane, (PATCH, PATCH), plane, borderType=BORDER)
    _to_weights(*rough.reshape(len(shifts), -1), np.float32(strength))
    return rough


@kernel
def _to_weights(right: Plane, down_left: Plane, down: Plane, down_right: Plane, strength: Real) -> None:
    """From each direction's roughness to its weight, in place."""
    flat, slant, one = np.float32(FLAT), np.float32(math.sqrt(0.5)), np.float32(1)
    for i in range(len(right)):
        a, b = one / (right[i] + flat) ** 2, one / (slant * down_left[i] + flat) ** 2
        c, d = one / (down[i] + flat) ** 2, one / (slant * down_right[i] + flat) ** 2
        unit = np.float32(4) * strength / (a + b + c + d)
        right[i], down_left[i], down[i], down_right[i] = unit * a, unit * slant * b, unit * c, unit * slant * d


def huber_step(
    current: Plane, ahead: Plane, gradient: Plane, weights: Plane, size: Plane, knee: float, momentum: float
) -> Plane:
    """One step from `ahead` down `gradient` plus that of sum weights Huber(C X), for `directions(1)`.

    It leaves the result, held in the grey range, in `current`, and returns Nesterov's next point. `gradient`
    is used up. This is `variation_gradient` and `descend` in one pass, because the solver spends its time here.
    """
    following = np.empty_like(ahead)
    _step((current, following), ahead, gradient, weights, size, np.float32(knee), np.float32(momentum))
    return following


@kernel
def _step(
    results: tuple[Plane, Plane], ahead: Plane, gradient: Plane, weights: Plane, size: Plane, limit: Real, push: Real
) -> None:
    (current, following), (rows, columns) = results, ahead.shape
    for i in range(rows):
        pull = following[i]  # scratch, until the row is filled in below
        for k, (down, right) in enumerate(((0, 1), (1, -1), (1, 0), (1, 1))):
            if i + down < rows:
                a, count = max(-right, 0), columns - abs(right)
                here, there, weight = ahead[i, a:], ahead[i + down, a + right :], weights[k, i, a:]
                for j in range(count):
                    pull[j] = weight[j] * min(max(here[j] - there[j], -limit), limit)
                here, there = gradient[i, a:], gradient[i + down, a + right :]
                for j in range(count):
                    here[j] += pull[j]
                for j in range(count):
                    there[j] -= pull[j]
        for j in range(columns):
            value = min(max(ahead[i, j] - size[i, j] * gradient[i, j], np.float32(0)), np.float32(WHITE))
            following[i, j] = value + push * (value - current[i, j])
            current[i, j] = value
