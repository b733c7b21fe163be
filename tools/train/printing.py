"""Sharp example pages: artwork pressed onto paper and captured as a good scanner would."""

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.inverse.simulator import Random, log_uniform
from tools.train import artwork
from tools.train.artwork import cloud

SIDE = 456


def render(seed: int, side: int = SIDE) -> Plane:
    """One sharp page, as 8-bit grey. The seed decides everything on it."""
    rng = np.random.default_rng([1, seed])
    thresholded = rng.random() < 0.3  # scanned in black and white, at `over` times this resolution
    over = int(rng.choice([2, 2, 3])) if thresholded else 2
    em = over * (log_uniform(rng, 19, 52) if rng.random() < 0.88 else log_uniform(rng, 14, 130))
    ink = _press(rng, _artwork(rng, side * over, em), em, over)
    if rng.random() < 0.13:
        tones = artwork.picture(rng, side * over)
        if rng.random() < 0.6:
            tones = tones + (artwork.halftone(rng, tones, over * log_uniform(rng, 2.1, 6)) - tones) * rng.uniform(
                0.3, 1
            )
        tones = tones + cloud(rng, side * over, rng.uniform(1.5, 4)) * rng.uniform(0, 0.1)
        rows = slice(0, None if rng.random() < 0.6 else rng.integers(side * over))
        ink[rows] = tones[rows]
    if not thresholded:
        page = _on_paper(rng, resize(ink, (side, side), cv2.INTER_AREA), em / over)
    elif rng.random() < 0.12:
        page = WHITE * (resize(ink, (side, side), cv2.INTER_AREA) < 0.5)
    else:
        page = WHITE * resize((ink < 0.5).astype(np.float32), (side, side), cv2.INTER_AREA)
    return np.rint(np.clip(page, 0, WHITE)).astype(np.uint8)


def _artwork(rng: Random, side: int, em: float) -> Plane:
    """Text or line art, laid slightly askew."""
    roll = rng.random()
    kind = str(rng.choice(list(artwork.TEXT_KINDS), p=list(artwork.TEXT_KINDS.values())))
    if roll < 0.13:
        ink = (artwork.music if roll < 0.06 else artwork.drawing)(rng, side, em)
    else:
        ink = artwork.text(rng, side, em, kind)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal() * rng.choice([0.1, 0.5, 0.5, 2.5]), 1)
    turn[0] *= rng.uniform(0.88, 1.12)
    ink = cv2.warpAffine(ink, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
    wobble = 0.05 if kind == "script" else rng.choice([0, 0.004, 0.012])  # a hand, or worn type
    y, x = np.indices(ink.shape, np.float32)
    x, y = (axis + cloud(rng, side, em / 2) * np.float32(em * wobble) for axis in (x, y))
    return cv2.remap(ink, x, y, cv2.INTER_LINEAR)


def _press(rng: Random, ink: Plane, em: float, over: int) -> Plane:
    """Ink spreads or starves, unevenly, and leaves ragged edges and specks."""
    if rng.random() < 0.15:
        return ink
    side, spread = len(ink), max(em * log_uniform(rng, 0.008, 0.026), 0.6)
    level = rng.uniform(0.24, 0.6) + cloud(rng, side, em * rng.uniform(0.3, 1)) * rng.uniform(0, 0.08)
    wet = smooth(ink, spread) + cloud(rng, side, over * rng.uniform(0.6, 2.5)) * rng.uniform(0, 0.11) * (
        smooth(ink, 2 * spread) > 0.03
    )
    for _ in range(rng.integers(25) * (rng.random() < 0.4)):
        cv2.circle(wet, rng.integers(0, side, 2).tolist(), int(rng.integers(2 * over)), float(rng.random() < 0.7), -1)
    return np.clip((wet - np.maximum(level, 0.12)) * min(2.5 * spread, 5) + 0.5, 0, 1) * (wet > 0.03)


def _on_paper(rng: Random, ink: Plane, em: float) -> Plane:
    """Grey levels: uneven ink on grainy, stained paper, through a lens and a scanner's sharpening."""
    side = len(ink)
    if rng.random() < 0.12:  # born digital
        return WHITE - ink * (WHITE - rng.choice([0, 0, 35]))
    paper = rng.uniform(248, 268) if rng.random() < 0.3 else rng.uniform(165, 248)
    black = rng.uniform(-15, 70) if rng.random() < 0.72 else rng.uniform(60, paper - 45)
    uneven = log_uniform(rng, 0.015, 0.3)
    density = 1 - uneven * np.abs(cloud(rng, side, em * 0.7) + cloud(rng, side, rng.uniform(1.5, 5)) * rng.random())
    if rng.random() < 0.15:  # pencil or a faint stamp beside the print
        density *= np.where(cloud(rng, side, side / 3) > 0.6, np.float32(rng.uniform(0.1, 0.5)), 1)
    ink = ink * np.clip(density, 0.05, 1)
    if rng.random() < 0.35:  # the other side shows through
        ink = np.maximum(
            ink, np.roll(smooth(ink, rng.uniform(1, 3))[:, ::-1], int(em / 2), 0) * rng.uniform(0.02, 0.14)
        )
    grain = log_uniform(rng, 0.5, 5)
    sheet = paper + cloud(rng, side, side / 2) * rng.uniform(0, 7) + cloud(rng, side, rng.uniform(2, 9)) * grain * 0.4
    if rng.random() < 0.12:
        sheet -= np.clip(cloud(rng, side, side / 4) * 2 - 2, 0, 1) * rng.uniform(10, 60)
    page = smooth(sheet + (black - sheet) * ink, rng.uniform(0.2, 0.55) if rng.random() < 0.9 else 0.8)
    page += cloud(rng, side, rng.uniform(1, 1.8)) * grain
    if rng.random() < 0.6:
        page += (page - smooth(page, rng.uniform(0.6, 1.4))) * rng.uniform(0.2, 1.3)
    return page
