"""Reading a plane at sub-pixel positions by cubic interpolation, and the exact adjoint of that."""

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


@kernel
def sample(plane: Plane, y: Plane, x: Plane) -> Plane:
    """The plane's values at the positions (y, x)."""
    values = np.empty(y.shape, np.float32)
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
    return values


@kernel
def spread(values: Plane, y: Plane, x: Plane, plane: Plane) -> None:
    """The transpose of `sample`, added to `plane`."""
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            if values[i, j]:
                (rows, a), (columns, b) = _taps(y[i, j], plane.shape[0]), _taps(x[i, j], plane.shape[1])
                for k in range(4):
                    share = a[k] * values[i, j]
                    for m in range(4):
                        plane[rows[k], columns[m]] += share * b[m]
