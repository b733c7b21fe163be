"""The small pictures of a page that go in the report."""

import cv2
import numpy as np

from docsr_cli.batch.records import Box
from docsr_cli.finish.resampling import resampled
from docsr_cli.image.colour import from_levels, luminance, to_levels, without_inks
from docsr_cli.image.grid import Plane, resize

CROP = (480, 300)  # output pixels
THUMBNAIL = 300  # pixels on the longer side
CELLS = 7  # a side, of the grid in which the most detailed part is sought


def before_and_after(scan: Plane, output: Plane, place: Box | None) -> tuple[dict[str, bytes], Box]:
    """The same window in both pages and the whole page small, and where that window is.

    It lies around `place`, or else where the scan has most detail.
    """
    spot = ((place[0] + place[2]) / 2, (place[1] + place[3]) / 2) if place else _most_detailed(scan)
    coarse, fine = [], []
    for axis in (1, 0):
        have, factor = scan.shape[1 - axis], output.shape[1 - axis] / scan.shape[1 - axis]
        length = min(max(round(CROP[axis] / factor), 1), have)
        start = int(np.clip(spot[axis] * have - length / 2, 0, have - length))
        coarse.append(slice(start, start + length))
        fine.append(slice(round(start * factor), round((start + length) * factor)))
    after = _shown(output[tuple(fine)])
    shrink = THUMBNAIL / max(output.shape[:2])
    small = resampled(scan, (max(round(output.shape[1] * shrink), 1), max(round(output.shape[0] * shrink), 1)))
    pictures = {
        "before": (".png", resize(_shown(scan[tuple(coarse)]), after.shape, cv2.INTER_NEAREST_EXACT)),
        "after": (".png", after),
        "page": (".jpg", _shown(small)),
    }
    (rows, columns), (height, width) = coarse, scan.shape[:2]
    window = columns.start / width, rows.start / height, columns.stop / width, rows.stop / height
    return {role: cv2.imencode(suffix, pixels)[1].tobytes() for role, (suffix, pixels) in pictures.items()}, window


def _most_detailed(scan: Plane) -> tuple[float, float]:
    """As shares of the page's width and height."""
    grey = luminance(np.ascontiguousarray(scan[:: max(len(scan) // 500, 1)]))
    detail = resize(np.abs(np.diff(grey, prepend=grey[:, :1])), (CELLS, CELLS), cv2.INTER_AREA)
    row, column = np.unravel_index(np.argmax(detail), detail.shape)
    return float(column + 0.5) / CELLS, float(row + 0.5) / CELLS


def _shown(pixels: Plane) -> Plane:
    """8-bit grey or BGR."""
    levels = without_inks(to_levels(pixels))
    return from_levels(levels if levels.ndim == 2 else levels[..., ::-1], np.dtype(np.uint8))
