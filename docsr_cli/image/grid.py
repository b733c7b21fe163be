"""The pixel grid, defined once: grey range, pixel centres, borders and resampling.

Numerical code works on float32 planes from 0 (black) to `WHITE`. Pixel (i, j) is centred on the
point (i, j). A coarse pixel is centred on its scale x scale block of fine pixels. Beyond its edge a
page is mirrored, the edge pixel included.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

type Plane = NDArray[Any]
WHITE = 255.0
BORDER = cv2.BORDER_REFLECT


def mirror(plane: Plane, width: int | tuple[tuple[int, int], tuple[int, int]]) -> Plane:
    """The plane continued beyond its edges by `width` pixels."""
    return np.pad(plane, width, mode="symmetric")


def unmirror(padded: Plane, width: tuple[int, int]) -> Plane:
    """The transpose of `mirror` by (before, after) pixels on both axes. It adds the margins back, in place."""
    before, after = width
    for _ in range(2):
        rows = len(padded) - before - after
        source = np.pad(np.arange(rows), width, mode="symmetric")
        for row in (*range(before), *range(before + rows, len(padded))):
            padded[before + source[row]] += padded[row]
        padded = padded[before : before + rows].T
    return padded


def smooth(plane: Plane, sigma_px: float) -> Plane:
    """Gaussian blur."""
    return cv2.GaussianBlur(plane, (0, 0), sigma_px, borderType=BORDER)


def correlated(plane: Plane, taps: Plane, anchor: int = -1) -> Plane:
    """With these taps along each axis, and zeros beyond the edge. By default the middle tap is on the pixel."""
    return cv2.sepFilter2D(plane, -1, taps, taps, anchor=(anchor, anchor), borderType=cv2.BORDER_CONSTANT)


def local_mean(plane: Plane, side: int) -> Plane:
    """The mean over a square window around each pixel."""
    return cv2.blur(plane, (side, side), borderType=BORDER)


def resize(pixels: Plane, shape: tuple[int, ...], interpolation: int = cv2.INTER_CUBIC) -> Plane:
    """Resample to `shape` (rows, columns) without moving the page."""
    return cv2.resize(pixels, (shape[1], shape[0]), interpolation=interpolation)


def enlarge(coarse: Plane, scale: int, interpolation: int = cv2.INTER_CUBIC) -> Plane:
    """Interpolate to `scale` times the size."""
    return resize(coarse, (coarse.shape[0] * scale, coarse.shape[1] * scale), interpolation)


def shifted(plane: Plane, down_px: float, right_px: float) -> Plane:
    """The plane with its content moved down and to the right, by Lanczos interpolation."""
    if not down_px and not right_px:
        return plane

    def taps(shift: float) -> Plane:
        reach = 4 + int(abs(shift))
        x = np.arange(-reach, reach + 1) + shift
        weights = np.sinc(x) * np.sinc(x / 4) * (np.abs(x) < 4)
        return weights / weights.sum()

    return cv2.sepFilter2D(plane, -1, taps(right_px), taps(down_px), borderType=BORDER)


def inside(y: Plane, x: Plane, shape: tuple[int, ...], margin: float = -0.25) -> Plane:
    """Which positions lie at least `margin` within the outermost pixel centres of a plane."""
    return (y >= margin) & (y <= shape[0] - 1 - margin) & (x >= margin) & (x <= shape[1] - 1 - margin)
