"""The small pictures of a page that go in the report."""

import cv2
import numpy as np

from docsr_cli.finish.resampling import resampled
from docsr_cli.image.colour import from_levels, to_levels
from docsr_cli.image.grid import WHITE, Plane, local_mean, resize

CROP = (480, 300)  # output pixels
THUMBNAIL = 300  # pixels on the longer side
FULL_RED = 24  # the misfit, in grey levels, at which the map is fully red


def worst_spot(misfit: Plane) -> tuple[float, float]:
    """Where the fit is poorest, as shares of the page's width and height."""
    row, column = np.unravel_index(np.argmax(local_mean(misfit.astype(np.float32), 3)), misfit.shape)
    return float(column + 0.5) / misfit.shape[1], float(row + 0.5) / misfit.shape[0]


def misfit_map(misfit: Plane) -> bytes:
    """A red veil to lay over the page, the denser the poorer the fit."""
    veil = np.full((*misfit.shape, 4), (40, 30, 220, 0), np.uint8)
    veil[..., 3] = 200 * np.clip(misfit / FULL_RED, 0, 1) ** 2
    return cv2.imencode(".png", veil)[1].tobytes()


def before_and_after(scan: Plane, output: Plane, spot: tuple[float, float] | None) -> dict[str, bytes]:
    """The same window around `spot` (else the middle) in both pages, and the whole page small."""
    coarse, fine = [], []
    for axis in (1, 0):
        have, factor = scan.shape[1 - axis], output.shape[1 - axis] / scan.shape[1 - axis]
        length = min(max(round(CROP[axis] / factor), 1), have)
        start = int(np.clip((spot[axis] if spot else 0.5) * have - length / 2, 0, have - length))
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
    return {role: cv2.imencode(suffix, pixels)[1].tobytes() for role, (suffix, pixels) in pictures.items()}


def _shown(pixels: Plane) -> Plane:
    """8-bit grey or BGR."""
    levels = to_levels(pixels)
    if levels.ndim == 3 and levels.shape[2] == 4:
        levels = (WHITE - levels[..., :3]) * (1 - levels[..., 3:] / WHITE)
    return from_levels(levels if levels.ndim == 2 else levels[..., ::-1], np.dtype(np.uint8))
