"""Small squares of print, as coarse scans show it, and squares of other things."""

from collections.abc import Sequence

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, smooth
from docsr_cli.inverse.simulator import Random, log_uniform
from docsr_cli.network.lettering import PATCH
from tools.train.layout.sheets import Material

USUAL_PX, HEIGHTS_PX = (
    (4, 11),
    (2.6, 20),
)  # of letters: most patches have the first, which are those that are asked about
NOISE = np.random.default_rng(0).standard_normal((8 * PATCH, 8 * PATCH), np.float32)


def compose_patch(rng: Random, material: Material, desks: Sequence[Plane]) -> tuple[Plane, bool, float]:
    """8-bit grey; whether it shows print, which is then upright; and its letter height, or NaN."""
    roll, has_print, height = rng.random(), True, np.nan
    angle = rng.normal(0, 1.5) if rng.random() < 0.9 else rng.uniform(-30, 30)
    if roll < 0.12:
        sources = material.pictures if roll < 0.035 and material.pictures else desks
        patch = _cut(rng, sources[rng.integers(len(sources))][..., 1], log_uniform(rng, 0.4, 2), rng.uniform(0, 360))
        has_print, patch = False, patch * rng.uniform(0.4, 1.2)
    elif roll < 0.42 and material.prints:
        patch = _cut(rng, material.prints[rng.integers(len(material.prints))], log_uniform(rng, 0.2, 0.5), angle)
    else:
        ink, letter_px = material.tiles[rng.integers(len(material.tiles))]
        zoom = log_uniform(rng, *(USUAL_PX if rng.random() < 0.7 else HEIGHTS_PX)) / (
            letter_px if letter_px > 0 else 11
        )
        ink, height = _cut(rng, ink, zoom, angle) / 255, letter_px * zoom
        if rng.random() < 0.2:  # the edge of a paragraph, or a few words alone
            start = rng.integers(-PATCH // 2, PATCH * 2 // 3)
            ink[start % PATCH :] *= start >= 0
            ink[: max(start, 0)] = ink[:, PATCH - rng.integers(PATCH // 2) :] = 0
        if rng.random() < 0.12:  # a fax
            ink = smooth((ink + 0.08 * _noise(rng) > rng.uniform(0.2, 0.5)).astype(np.float32), 0.4)
        if ink.sum() < 0.8 * (11 * zoom) ** 2:
            has_print, height, ink = False, np.nan, 0 * ink
        patch = rng.uniform(90, 255) * (1 - (ink * log_uniform(rng, 0.25, 1.5)).clip(0, 1))
    if not has_print or rng.random() < 0.08:
        patch = _crossed(rng, patch)
    return _captured(rng, patch), has_print, height


def _cut(rng: Random, grey: Plane, zoom: float, angle: float) -> Plane:
    """A square at this zoom. It is cut finer and then averaged, as a sensor would."""
    over = max(round(1 / zoom), 1)
    reach = min(PATCH / 2 / zoom, len(grey) / 2)
    centre = rng.uniform(reach, len(grey) - reach, 2)
    warp = cv2.getRotationMatrix2D(centre, angle, zoom * over)
    warp[0] *= rng.uniform(0.85, 1.15)
    warp[:, 2] = over * PATCH / 2 - warp[:, :2] @ centre
    fine = cv2.warpAffine(grey, warp, (over * PATCH,) * 2, borderMode=cv2.BORDER_WRAP)
    return cv2.resize(fine, (PATCH, PATCH), interpolation=cv2.INTER_AREA).astype(np.float32)


def _noise(rng: Random) -> Plane:
    top, left = rng.integers(len(NOISE) - PATCH, size=2)
    return NOISE[top : top + PATCH, left : left + PATCH]


def _crossed(rng: Random, patch: Plane) -> Plane:
    """With a rule, or the edge of a sheet or a shadow, across it."""
    shade = np.zeros(patch.shape, np.uint8)
    for _ in range(rng.integers(3)):
        box = cv2.boxPoints((rng.uniform(0, PATCH, 2), (200, rng.choice([0.5, 2, 60])), rng.uniform(0, 180)))
        cv2.fillPoly(shade, [box.astype(np.int32)], int(rng.integers(40, 200)), cv2.LINE_AA)
    return patch * (1 - shade / np.float32(255))


def _captured(rng: Random, patch: Plane) -> Plane:
    patch = smooth(patch, log_uniform(rng, 0.25, 0.9))
    if rng.random() < 0.3:
        patch += (patch - smooth(patch, 1.2)) * rng.uniform(0.3, 1.5)
    patch = (patch + _noise(rng) * log_uniform(rng, 0.3, 5)).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        patch = cv2.imdecode(cv2.imencode(".jpg", patch, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 90))])[1], 0)
    return ~patch if rng.random() < 0.04 else patch
