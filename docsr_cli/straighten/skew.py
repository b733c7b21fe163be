"""The angle of a page's lines, rules and columns: that at which its projections are sharpest (Postl, 1986)."""

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize, smooth

SPECTRUM_SIDE = 640  # of the reduced page whose spectrum gives the first estimate
COARSE_STEP = 0.25  # degrees
MOST_POINTS = 60_000  # pixels that are projected; more are slower and no more exact
BINS_A_PIXEL = 4


def estimate_skew(detail: Plane) -> tuple[float, float]:
    """The degrees, from -45 to 45, to turn a page anticlockwise; and how many times that angle beats a usual one.

    `detail` is the page with its light and paper taken out, so that it is zero where it is blank.
    """
    degrees, prominence = _from_spectrum(detail)
    y, x = np.nonzero(np.abs(detail) > 0.2 * np.abs(detail).max())
    chosen = np.random.default_rng(0).permutation(len(x))[:MOST_POINTS]
    y, x = y[chosen], x[chosen]
    if not len(x):
        return 0.0, 0.0
    points, weights = np.c_[x, y].astype(np.float32), detail[y, x].astype(float)
    for step in (0.12, 0.03):
        angles = degrees + step * np.arange(-6, 7)
        scores = np.array([_sharpness(points, weights, angle) for angle in angles])
        best = int(np.clip(scores.argmax(), 1, len(angles) - 2))
        degrees = angles[best] + step * float(peak_offset(*scores[best - 1 : best + 2]))
    return (degrees + 45) % 90 - 45, prominence


def peak_offset(before: Plane, at: Plane, after: Plane) -> Plane:
    """Where the parabola through three samples peaks, in steps from the middle one."""
    return np.clip((after - before) / np.maximum(2 * (2 * at - before - after), 1e-12), -1, 1)


def _from_spectrum(detail: Plane) -> tuple[float, float]:
    """A projection's spectrum is a ray of the page's, so one transform scores every angle."""
    shape = tuple(max(round(side * SPECTRUM_SIDE / max(detail.shape)), 1) for side in detail.shape)
    spectrum = np.abs(np.fft.rfft2(resize(detail, shape, cv2.INTER_AREA), (SPECTRUM_SIDE, SPECTRUM_SIDE)))
    radians = np.radians(np.arange(-90, 90, COARSE_STEP, dtype=np.float32))[:, None]
    radii = np.arange(SPECTRUM_SIDE // 32, SPECTRUM_SIDE * 0.45, dtype=np.float32)
    rays = cv2.remap(
        spectrum, radii * np.cos(radians), radii * np.sin(radians), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )
    scores = np.square(rays).sum(1).reshape(2, -1).sum(0)
    return float(scores.argmax() * COARSE_STEP), float(scores.max() / (np.median(scores) + 1e-12))


def _sharpness(points: Plane, weights: Plane, degrees: float) -> float:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    total = 0.0
    for places in (BINS_A_PIXEL * np.array([[cos, sin], [-sin, cos]], np.float32)) @ points.T:
        profile = np.bincount((places - places.min()).astype(np.intp), weights)
        total += np.square(np.diff(smooth(np.pad(profile, 16)[None], BINS_A_PIXEL))).sum()
    return total
