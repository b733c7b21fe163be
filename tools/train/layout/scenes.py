"""Composed scans and photographs: a sheet, bent, laid on a desk and lit, with the truth about each of those."""

from collections.abc import Sequence

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize, smooth
from docsr_cli.inverse.simulator import Random, log_uniform
from docsr_cli.network.scene import SIDE
from tools.train.artwork import cloud
from tools.train.layout.sheets import colour

SQUARE = np.float32([(-1, -1), (1, -1), (1, 1), (-1, 1)])
Y, X = (np.indices((SIDE, SIDE), np.float32) + 0.5) / SIDE
WOOD, SKIN = np.float32([1, 0.62, 0.3]), np.float32([1, 0.72, 0.58])


def compose_scene(rng: Random, sheets: Sequence[Plane], desks: Sequence[Plane]) -> tuple[Plane, Plane]:
    """RGB from 0 to 1; and at half that size, the sheet, the pictures and the RGB of blank paper."""
    roll = rng.random()
    is_scan, is_book = roll < 0.27, 0.2 < roll < 0.42
    u, v, unit_px = _place(rng, is_scan)
    shading = np.ones_like(u)
    if not is_scan:
        u, v, shading = _bend(rng, u, v, is_book)
    paper = _paper(rng)
    desk = _desk(rng, desks, paper, is_scan)

    def cover(left: float, right: float, half_height: float) -> Plane:
        return (np.minimum(np.minimum(u - left, right - u), half_height - np.abs(v)) * unit_px + 0.5).clip(0, 1)

    shown = sheet = cover(-1, 1, 1)
    if is_book:
        _lay(desk, colour(rng, 0.5) * rng.uniform(0.05, 0.7), cover(-4, rng.uniform(1, 1.2), rng.uniform(0.95, 1.08)))
        leaves = 1 + 0.12 * np.sin(u * rng.uniform(60, 200))
        _lay(desk, _times(paper * rng.uniform(0.5, 0.95), leaves), cover(0, rng.uniform(1, 1.12), 0.995))
        shading = shading * (1 - rng.uniform(0.15, 0.75) * np.exp(-np.abs(u + 1) / log_uniform(rng, 0.02, 0.25)))
        shown = cover(-3, 1, 1)
        sheet = shown if (shown - sheet).sum() > 0.2 * sheet.sum() else sheet  # more than a sliver of the facing page
    elif rng.random() < 0.08:  # another sheet lies under it
        under = np.roll(sheet, rng.integers(-12, 13, 2), (0, 1))
        _lay(desk, paper * rng.uniform(0.75, 1), under)
    offset = np.float32([[1, 0, rng.normal(0, 1.5)], [0, 1, rng.normal(0, 1.5)]])
    contact = cv2.warpAffine(smooth(shown, log_uniform(rng, 0.5, 3)), offset, shown.shape)
    desk = _times(desk, 1 - contact * (rng.uniform(0.1, 0.7) + 0.15 * cloud(rng, SIDE, 50)).clip(0, 0.9))

    layers = sheets[rng.integers(len(sheets))]
    places = ((u + 1) * (layers.shape[1] / 2) - 0.5, (v + 1) * (layers.shape[0] / 2) - 0.5)
    layers = cv2.remap(layers, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) * np.float32(1 / 255)
    blank = _times(paper, shading * (1 + cloud(rng, SIDE, rng.uniform(8, 60)) * log_uniform(rng, 0.002, 0.025)))
    _lay(desk, blank * layers[..., :3], shown)
    if not is_scan and rng.random() < 0.15:
        _lay(desk, SKIN * rng.uniform(0.3, 0.9), _finger(rng, u, v))
    light = _light(rng, is_scan)
    image, blank = desk * light, blank * light
    if rng.random() < (0.4 if is_scan else 0.06):
        image, blank = (cv2.transform(rgb, np.full((3, 3), 1 / 3)) for rgb in (image, blank))
    image = smooth(image, rng.uniform(0.25, 0.65)) + cloud(rng, SIDE, 1)[..., None] * log_uniform(rng, 0.0005, 0.008)
    half = SIDE // 2, SIDE // 2
    truth = [resize(part, half, cv2.INTER_AREA) for part in (sheet, layers[..., 3] * shown, blank.clip(0, 1))]
    return image.clip(0, 1), np.dstack(truth)


def _times(rgb: Plane, plane: Plane) -> Plane:
    return cv2.merge([(rgb[..., k] * plane).astype(np.float32, copy=False) for k in range(3)])


def _lay(image: Plane, rgb: Plane, opacity: Plane) -> None:
    image += _times(rgb - image, opacity)


def _place(rng: Random, is_scan: bool) -> tuple[Plane, Plane, float]:
    """Each pixel's place on a flat sheet that reaches from -1 to 1, and about how many pixels make a unit."""
    points = np.c_[SQUARE * (log_uniform(rng, 0.6, 0.9) if rng.random() < 0.88 else rng.uniform(0.25, 1), 1), [0] * 4]
    spin = rng.normal(0, rng.choice([0.003, 0.03, 0.12] if is_scan else [0.04, 0.15, 0.5]))
    tilt = rng.normal(0, 0 if is_scan else rng.choice([0.08, 0.25, 0.35]), 2).clip(-0.7, 0.7)
    points = points @ cv2.Rodrigues(np.r_[tilt, 0])[0] @ cv2.Rodrigues(np.r_[0, 0, spin])[0]
    corners = points[:, :2] / (points[:, 2:] + rng.uniform(2.3, 5))
    corners = (corners - corners.min(0)) / np.ptp(corners, axis=0)
    ranges = [(-0.2, -0.05), (-0.03, 0), (-0.05, 0.08), (-0.02, 0.15)]
    if not is_scan:
        ranges = [(0, 0.05), (0, 0.15), (0, 0.15), (0.02, 0.3), (0.1, 0.6), (-0.08, 0.1), (-0.2, 0.08)]
    before, after = rng.uniform(*ranges[rng.integers(len(ranges))], (2, 2))
    corners = ((corners + before) / (1 + before + after)).astype(np.float32)
    u, v, w = (a * X + b * Y + c for a, b, c in cv2.getPerspectiveTransform(corners, SQUARE).tolist())
    w = np.maximum(w * np.sign(w[SIDE // 2, SIDE // 2]), 1e-3) * np.sign(w[SIDE // 2, SIDE // 2])
    return (u / w).clip(-9, 9), (v / w).clip(-9, 9), SIDE * cv2.contourArea(corners) ** 0.5 / 2


def _bend(rng: Random, u: Plane, v: Plane, is_book: bool) -> tuple[Plane, Plane, Plane]:
    """The places on a curled or folded sheet, and the shading of its slopes."""
    height, shading = np.zeros_like(u), np.ones_like(u)
    if is_book:
        height -= rng.uniform(0.03, 0.2) * np.exp(-np.abs(u + 1) / rng.uniform(0.15, 0.6))
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 6]) * (not is_book)):
        angle = rng.choice([0, np.pi / 2, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.03)
        across = (u * float(np.cos(angle)) + v * float(np.sin(angle)) - rng.uniform(-0.8, 0.8)).clip(-2, 2)
        rounded = np.sqrt(across * across + float(rng.choice([0.004, 0.004, 0.3])) ** 2)
        height += rng.normal(0, 0.05) * (rounded - 0.6)
        shading *= 1 + rng.normal(0, 0.07) * across / rounded * np.exp(-rounded * rng.uniform(0, 3))
    lean_u, lean_v = rng.normal(0, 0.6, 2).tolist()
    return u + height * (lean_u + 0.6 * u), v + height * (lean_v + 0.6 * v), shading / np.median(shading[::8, ::8])


def _paper(rng: Random) -> Plane:
    roll = rng.random()
    tint = (
        np.float32([1, 0.9, 0.68]) ** rng.uniform(0.1, 1.4)
        if roll < 0.3
        else colour(rng, 0.25 if roll > 0.93 else 0.015)
    )
    return tint * np.float32(rng.uniform(0.75, 0.95))


def _desk(rng: Random, desks: Sequence[Plane], paper: Plane, is_scan: bool) -> Plane:
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 360), log_uniform(rng, 0.8, 1.8))
    desk = cv2.warpAffine(desks[rng.integers(len(desks))], turn, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    desk, roll = desk * np.float32(1 / 128), rng.random()
    if is_scan:  # a lid
        return (1 + 0.1 * (desk - 1)) * float(rng.choice([0.02, 0.1, rng.uniform(0.1, 1), 1]))
    if roll < 0.27:  # as white as the paper
        return desk * paper * colour(rng, 0.03) * rng.uniform(0.75, 1.08)
    tint = WOOD ** rng.uniform(0.3, 1.5) if roll < 0.55 else colour(rng, float(rng.choice([0.03, 0.1, 0.6])))
    return desk * tint * rng.uniform(0.05, 0.8)


def _finger(rng: Random, u: Plane, v: Plane) -> Plane:
    along, across = (u, v) if rng.random() < 0.6 else (v, u)
    return (12 - 12 * np.hypot((along - 1.25) / 0.4, (across - rng.uniform(-0.9, 0.9)) / rng.uniform(0.06, 0.14))).clip(
        0, 1
    )


def _light(rng: Random, is_scan: bool) -> Plane:
    """Its colour, its slow changes, and shadows with hard or soft edges."""
    slow = np.dstack([cloud(rng, SIDE, rng.uniform(50, 96)) for _ in range(2)])
    mix = np.c_[
        np.full(3, rng.uniform(0, 0.02 if is_scan else 0.17)), rng.normal(0, rng.choice([0.005, 0.01, 0.08]), 3)
    ]
    if is_scan:
        return np.exp(cv2.transform(slow, mix * (1, 0.1))) * rng.uniform(0.75, 1.35)
    light = np.exp(cv2.transform(slow, mix)) * colour(rng, float(rng.choice([0.02, 0.08, 0.2])))
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        if rng.random() < 0.5:
            shadow = (cloud(rng, SIDE, rng.uniform(25, 96)) > rng.uniform(-0.3, 1)).astype(np.float32)
        else:
            box = cv2.boxPoints((rng.uniform(0, SIDE, 2), rng.uniform((10, 90), (160, 500)), rng.uniform(0, 180)))
            shadow = cv2.fillPoly(np.zeros_like(X), [box.astype(np.int32)], 1)
        depth = 1 - colour(rng, 0.06) * np.float32([0.9, 0.96, 1]) ** rng.uniform(-1, 3) * rng.uniform(0.35, 0.9)
        light *= 1 - _times(depth, smooth(shadow, log_uniform(rng, 0.5, 6)))
    return light * np.float32(rng.uniform(0.65, 1.25) / np.percentile(light[::8, ::8], 90))
