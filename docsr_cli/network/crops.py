"""The parts of a page that the estimator reads."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import Plane, mirror
from docsr_cli.inverse.jpeg import BLOCK

SIDE = 112  # as in training
PIXELS_A_CROP, FEWEST, MOST = 60_000, 14, 64  # more crops follow a changing page more closely, at 2 ms each
# How much a crop tells, by the RMS step between its pixels. Above print come dithered pictures, which would outvote it.
STEPS, DETAIL = (0, 90, 125), (1e-3, 90, 9)


@dataclass(frozen=True)
class Crops:
    pixels: Plane  # (crops, rows, columns)
    centres: Plane  # (crops, 2)
    weights: Plane  # how much of the page's detail each stands for


def telling_crops(page: Plane, side: int = SIDE) -> Crops:
    """Parts of the page, spread over it in proportion to its detail. Each starts on JPEG's block grid."""
    rows, columns = (max(side // 2 - length, length % 2) for length in page.shape)
    page = mirror(page, ((0, rows), (0, columns)))
    height, width = (min(length, side) // 2 * 2 for length in page.shape)
    corners = [
        (top, left) for top in _starts(len(page) - height, side) for left in _starts(page.shape[1] - width, side)
    ]
    crops = [page[top : top + height, left : left + width] for top, left in corners]
    detail = np.cumsum(np.interp([np.diff(crop[::4]).std() for crop in crops], STEPS, DETAIL))
    count = int(np.clip(page.size // PIXELS_A_CROP, FEWEST, MOST))
    drawn = np.searchsorted(detail, (np.arange(count) + 0.5) / count * detail[-1])
    chosen, weights = np.unique(drawn, return_counts=True)
    return Crops(np.stack([crops[k] for k in chosen]), np.array(corners)[chosen] + (height / 2, width / 2), weights)


def _starts(last: int, step: int) -> list[int]:
    """Where crops start, so that they reach the far edge too."""
    return sorted({*range(0, last + 1, step), last - last % BLOCK})
