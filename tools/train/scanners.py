"""Training pairs: example pages put through random scanners."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.inputs import input_layers, known_facts, to_unit
from tools.train.typefaces import Random

CONTEXT = 88  # coarse pixels a side that the estimator sees
CROP = 48  # the part of them that the restorer is trained on
JPEG_SHARE = 0.36


@dataclass(frozen=True)
class Pair:
    context: Plane
    facts: Plane
    scan: Plane
    sharp: Plane
    scanner: Plane  # the true blur and noise
    weight: float


def sharp_part(rng: Random, page: Plane, side: int) -> Plane:
    top, left = rng.integers(0, len(page) - side + 1, 2)
    fine = page[top : top + side, left : left + side].astype(np.float32)
    if rng.random() < 0.08:
        fine = np.ascontiguousarray(np.rot90(fine, rng.integers(1, 4)))
    if rng.random() < 0.15:
        black, white = rng.uniform(0, 70), rng.uniform(150, WHITE)
        fine = black + fine * ((white - black) / WHITE)
    if rng.random() < 0.06:  # light on dark, all over or in a band
        rows = slice(0, None if rng.random() < 0.6 else rng.integers(side))
        fine[rows] = WHITE - fine[rows]
    return fine


def grey_scan(rng: Random, fine: Plane, scale: int) -> tuple[Plane, ScanModel]:
    """A page reduced in software has no blur or noise of its own; one seen through optics has both."""
    roll = rng.random()
    if roll < 0.2:
        model = ScanModel(scale)
    elif roll < 0.25:
        reduced = resize(smooth(fine, scale * rng.uniform(0.2, 0.4)), (len(fine) // scale,) * 2)
        return reduced + (reduced - smooth(reduced, 0.8)) * rng.uniform(0.2, 0.9), ScanModel(scale)
    else:
        blur = np.clip(rng.normal(0.37, 0.1), 0, 1) if rng.random() < 0.8 else rng.uniform(0, 0.85)
        model = ScanModel(scale, float(blur), rng.uniform(0, 6) if rng.random() < 0.8 else rng.uniform(5, 14))
    coarse = model.observe(fine, rng)
    if rng.random() < 0.05:
        coarse += (coarse - smooth(coarse, 1)) * rng.uniform(0.2, 0.8)
    return coarse, model


def _bilevel_scan(rng: Random, fine: Plane, scale: int) -> tuple[Plane, Plane, ScanModel]:
    """A thresholded scan, and the page in the same black and white. Some have a fax's tall pixels."""
    if rng.random() < 0.3:
        fine = np.tile(resize(fine, (len(fine) // 2, len(fine)), cv2.INTER_AREA), (2, 1))
    dark, light = np.percentile(fine[::3, ::3], [1, 90])
    fine = np.clip((fine - dark) / max(light - dark, 60) * 1.4 - 0.2, 0, 1).astype(np.float32) * WHITE
    model = ScanModel(scale, rng.uniform(0, 0.35), rng.uniform(0, 12))
    return np.float32(WHITE) * (model.observe(fine, rng) > rng.uniform(120, 160)), fine, model


def saved(rng: Random, coarse: Plane, *, jpeg: bool) -> tuple[Plane, tuple[int, int] | None]:
    """The scan as read back from an 8-bit file, and where its JPEG blocks start."""
    coarse, origin = np.rint(np.clip(coarse, 0, WHITE)).astype(np.uint8), None
    if jpeg:
        quality = int(rng.triangular(20, 70, 97))
        coarse = cv2.imdecode(cv2.imencode(".jpg", coarse, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
        origin = (0, 0) if rng.random() < 0.93 else None  # resaving can hide the block grid
    return coarse.astype(np.float32), origin


def softened(rng: Random, page: Plane) -> Plane:
    """Some pages are soft before they are scanned. A network that never saw one blames the scanner, and rings."""
    return smooth(page.astype(np.float32), rng.uniform(0.4, 1.0)) if rng.random() < 0.27 else page


def pair(rng: Random, page: Plane, scale: int) -> Pair:
    fine, bilevel = sharp_part(rng, page, CONTEXT * scale), rng.random() < 0.06
    if bilevel:
        coarse, fine, model = _bilevel_scan(rng, fine, scale)
    else:
        coarse, model = grey_scan(rng, fine, scale)
    coarse, origin = saved(rng, coarse, jpeg=not bilevel and rng.random() < JPEG_SHARE)
    layers = input_layers(coarse, origin)
    told = rng.random() < 0.25 and not bilevel
    blur, noise = (value if told and rng.random() < 0.85 else None for value in (model.blur, model.noise))
    top, left = rng.integers(0, CONTEXT - CROP + 1, 2)
    return Pair(
        context=layers,
        facts=known_facts(scale, blur, noise, jpeg=origin is not None, bilevel=bilevel),
        scan=layers[:, top : top + CROP, left : left + CROP],
        sharp=to_unit(fine[None, top * scale : (top + CROP) * scale, left * scale : (left + CROP) * scale]),
        scanner=np.array([model.blur, model.noise], np.float32),
        weight=0.7 if bilevel else 1.0,
    )
