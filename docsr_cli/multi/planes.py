"""Small operations on planes and masks that comparing frames needs again and again."""

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize, smooth


def reduced(plane: Plane, cell: int) -> Plane:
    """The means of blocks of about `cell` pixels a side."""
    rows, columns = (max(side // cell, 1) for side in plane.shape[:2])
    whole = plane[: rows * cell, : columns * cell]
    return resize(whole, (rows, columns), cv2.INTER_AREA)


def expanded(cells: Plane, shape: tuple[int, ...], cell: int) -> Plane:
    """The inverse of `reduced`, by linear interpolation."""
    padded = cv2.copyMakeBorder(cells, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, None, fx=cell, fy=cell)[: shape[0], : shape[1]]


def broad_mean(plane: Plane, sigma_px: float) -> Plane:
    """A wide Gaussian blur, made quickly on blocks."""
    cell = max(int(sigma_px / 2), 1)
    return expanded(smooth(reduced(plane, cell), sigma_px / cell), plane.shape, cell)


def slopes_of(plane: Plane) -> Plane:
    """The derivatives down and to the right, by central differences."""
    return np.stack([cv2.Sobel(plane, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (0, 1)])


def read_at(plane: Plane, positions: Plane, interpolation: int = cv2.INTER_LINEAR) -> Plane:
    """The plane's values at positions (2, rows, columns). Beyond the plane, its edge holds."""
    return cv2.remap(plane, positions[1], positions[0], interpolation, borderMode=cv2.BORDER_REPLICATE)


def square(side: float) -> Plane:
    """A structuring element with the nearest odd side."""
    return np.ones((2 * int(side / 2) + 1,) * 2, np.uint8)


def widened(mask: Plane, side: float) -> Plane:
    return cv2.dilate(mask.view(np.uint8), square(side)) > 0


def narrowed(mask: Plane, side: float) -> Plane:
    """Beyond the plane's edge the mask is taken to be off."""
    return cv2.erode(mask.view(np.uint8), square(side), borderValue=0) > 0
