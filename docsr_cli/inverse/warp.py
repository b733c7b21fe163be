"""Reading a plane at sub-pixel positions, by cubic interpolation, or by linear with its exact adjoint."""

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.jit import kernel


@kernel
def _taps(position: np.float32, length: int) -> tuple[tuple, tuple]:
    """The four pixels around a position, held inside the plane, and their Catmull-Rom weights."""
    whole = np.floor(position)
    t, half, one = position - whole, np.float32(0.5), np.float32(1)
    rest, i, last = one - t, int(whole), length - 1
    before, after = -half * t * rest * rest, -half * t * t * rest
    here = rest - before - before + after
    pixels = (
        np.uint32(min(max(i - 1, 0), last)),
        np.uint32(min(max(i, 0), last)),
        np.uint32(min(max(i + 1, 0), last)),
        np.uint32(min(max(i + 2, 0), last)),
    )
    return pixels, (before, here, one - before - here - after, after)


def sample(plane: Plane, y: Plane, x: Plane) -> Plane:
    """The plane's values at the positions (y, x)."""
    values = np.empty(y.shape, np.float32)
    _cubic(plane, y, x, values)
    return values


@kernel
def _cubic(plane: Plane, y: Plane, x: Plane, values: Plane) -> None:
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            (rows, a), (c, b) = _taps(y[i, j], plane.shape[0]), _taps(x[i, j], plane.shape[1])
            value = np.float32(0)
            for k in range(4):
                r = rows[k]
                value += a[k] * (
                    b[0] * plane[r, c[0]] + b[1] * plane[r, c[1]] + b[2] * plane[r, c[2]] + b[3] * plane[r, c[3]]
                )
            values[i, j] = value


def cells(y: Plane, x: Plane, shape: tuple[int, ...]) -> tuple[Plane, Plane, Plane]:
    """For linear interpolation: the flat index of the pixel before each position, and how far down and right it is."""
    top, left = (np.clip(at.astype(np.int32), 0, side - 2) for at, side in zip((y, x), shape, strict=True))
    down, right = (np.subtract(at, whole, dtype=np.float32) for at, whole in ((y, top), (x, left)))
    return (top * np.int32(shape[1]) + left).view(np.uint32), down, right


def sample_linear(plane: Plane, index: Plane, down: Plane, right: Plane) -> Plane:
    """The plane's values at the positions that `cells` gave."""
    values = np.empty(len(index), np.float32)
    _linear(plane.ravel(), np.uint32(plane.shape[1]), index, down, right, values)
    return values


@kernel
def _linear(flat: Plane, width: np.uint32, index: Plane, down: Plane, right: Plane, values: Plane) -> None:
    one = np.uint32(1)
    for k, i in enumerate(index):
        above = flat[i] + right[k] * (flat[i + one] - flat[i])
        below = flat[i + width] + right[k] * (flat[i + width + one] - flat[i + width])
        values[k] = above + down[k] * (below - above)


@kernel
def spread_linear(values: Plane, index: Plane, down: Plane, right: Plane, plane: Plane) -> None:
    """The transpose of `sample_linear`, added to `plane`."""
    flat, width, one = plane.reshape(-1), np.uint32(plane.shape[1]), np.uint32(1)
    for k, i in enumerate(index):
        below = down[k] * values[k]
        above = values[k] - below
        flat[i] += above - right[k] * above
        flat[i + one] += right[k] * above
        flat[i + width] += below - right[k] * below
        flat[i + width + one] += right[k] * below
