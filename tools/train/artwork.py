"""What is on a page, as ink coverage from 0 to 1: text, formulae, tables, music, drawings and pictures."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from docsr_cli.image.grid import Plane, resize, smooth
from docsr_cli.inverse.simulator import Random, log_uniform
from tools.train.typefaces import LATIN, SYMBOLS, font, pick, voice

TEXT_KINDS = {
    "serif": 0.45, "italic": 0.04, "bold": 0.05, "sans": 0.12,
    "typewriter": 0.11, "script": 0.1, "foreign": 0.07, "digits": 0.06,
}  # fmt: skip


def cloud(rng: Random, side: int, size_px: float) -> Plane:
    """Smooth noise of about unit sigma, with features `size_px` across."""
    cells = max(int(side / size_px), 2)
    return resize(rng.standard_normal((cells, cells), np.float32), (side, side))


def text(rng: Random, side: int, em: float, kind: str) -> Plane:
    """Lines of words. Some are italic or bold; some pages have formulae, ruled lines or a table's grid."""
    canvas = Image.new("L", (side, side))
    draw = ImageDraw.Draw(canvas)
    face, word = voice(rng, kind)
    regular = font(face, em)
    accent = font(pick(rng, LATIN[pick(rng, "italic italic bold")]), em) if kind == "serif" else regular
    maths = kind in ("serif", "italic") and rng.random() < 0.2
    leading = em * (rng.uniform(1.0, 1.45) if rng.random() < 0.75 else rng.uniform(1.4, 2.1))
    ruled = rng.random() < (0.55 if kind in ("script", "digits") else 0.04)
    rule = {
        "fill": int(rng.choice([255, rng.integers(70, 255)])),
        "width": max(1, round(em * rng.uniform(0.025, 0.08))),
    }
    for y in np.arange(rng.uniform(0, leading), side + em, leading):
        x, end = rng.uniform(-2 * em, 0), side * (1 if rng.random() < 0.85 else rng.random())
        while x < end:
            if maths and rng.random() < 0.5:
                x = _formula(rng, draw, x, y, em)
                continue
            chosen, letters = accent if rng.random() < 0.06 else regular, word()
            draw.text((x, y), letters, 255, chosen, anchor="ls")
            x += chosen.getlength(letters + " ") + em * rng.uniform(0, 0.3)
        if ruled:
            draw.line([(0, y + 0.15 * em), (side, y + 0.15 * em)], **rule)
    if ruled and rng.random() < 0.5:
        for x in rng.uniform(0, side, 3):
            draw.line([(x, 0), (x, side)], **rule)
    return np.asarray(canvas, np.float32) / 255


def _formula(rng: Random, draw: ImageDraw.ImageDraw, x: float, y: float, em: float) -> float:
    for symbol in rng.choice(list(SYMBOLS), rng.integers(1, 6)):
        size, rise = (0.65, rng.choice([-0.2, 0.4])) if rng.random() < 0.3 else (1, 0)
        face = font("STIXGeneral-Italic" if symbol.isalpha() else "STIXGeneral-Regular", em * size)
        draw.text((x, y - rise * em), symbol, 255, face, anchor="ls")
        if rng.random() < 0.06:
            draw.line([(x - em, y + 0.2 * em), (x + em, y + 0.2 * em)], 255, max(1, round(em / 22)))
        x += face.getlength(symbol) + 0.1 * em
    return x + 0.3 * em


def music(rng: Random, side: int, em: float) -> Plane:
    """Staves with notes, stems, beams and signs."""
    canvas = Image.new("L", (side, side))
    draw = ImageDraw.Draw(canvas)
    gap = em * rng.uniform(0.28, 0.5)
    signs, thin = font("NotoMusic-Regular", 4 * gap), max(1, round(gap * rng.uniform(0.09, 0.24)))
    for top in np.arange(-gap * rng.uniform(0, 4), side, gap * rng.uniform(8, 11)):
        for line in range(5):
            draw.line([(0, top + line * gap), (side, top + line * gap)], 255, thin)
        for x in np.cumsum(rng.uniform(2, 5, 60) * gap):
            y, up = top + gap * rng.integers(-2, 11) / 2, rng.choice([-1, 1])
            if rng.random() < 0.25:
                draw.text((x, y), pick(rng, "𝄞 𝄢 ♯ ♭ ♮ 𝄽 𝄾 𝅘𝅥𝅮 𝅗𝅥 𝅘𝅥𝅯 𝆑 𝄀"), 255, signs, anchor="ls")
                continue
            draw.text((x, y + gap / 2), "𝅘", 255, signs, anchor="ms")
            tip = (x + up * 0.6 * gap, y - up * 3.5 * gap)
            draw.line([(tip[0], y), tip], 255, thin)
            if rng.random() < 0.35:
                draw.line([tip, (tip[0] + 4 * gap, tip[1] + rng.normal() * gap)], 255, round(gap / 2))
    return np.asarray(canvas, np.float32) / 255


def drawing(rng: Random, side: int, em: float) -> Plane:
    """Pen strokes, straight lines, circles, dots and hatching, with a few labels."""
    canvas = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(10, 45)):
        width, start, roll = max(1, round(em * log_uniform(rng, 0.03, 0.2))), rng.uniform(0, side, 2), rng.random()
        if roll < 0.45:
            heading = np.cumsum(smooth(rng.normal(0, rng.uniform(0.1, 1.2), (150, 1)), 3).ravel()) + rng.uniform(0, 7)
            paths = [start + np.cumsum(np.c_[np.cos(heading), np.sin(heading)] * em / 12, 0)]
        elif roll < 0.85:
            angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
            along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
            stroke, pitch = np.array([start, start + along * side * rng.uniform(0.05, 0.8)]), rng.uniform(2, 5)
            paths = [stroke + across * k * width * pitch for k in range(rng.integers(4, 20) if roll > 0.75 else 1)]
        else:
            radius = round(em * log_uniform(rng, 0.05, 3))
            cv2.circle(canvas, start.astype(int).tolist(), radius, 255, -1 if radius < em else width, cv2.LINE_AA)
            continue
        cv2.polylines(canvas, [np.rint(path * 8).astype(np.int32) for path in paths], False, 255, width, cv2.LINE_AA, 3)
    return np.maximum(canvas.astype(np.float32) / 255, text(rng, side, em, "sans") * (cloud(rng, side, 4 * em) > 0.7))


def picture(rng: Random, side: int) -> Plane:
    """Continuous tone: overlapping shapes of every size (a dead-leaves model), shaded and textured."""
    tones, smallest = np.full((side, side), 128, np.uint8), side * log_uniform(rng, 0.004, 0.04)
    for radius in np.minimum(smallest / rng.random(rng.integers(60, 1500)) ** 0.6, side / 3):
        axes = (int(radius) + 1, int(radius * rng.uniform(0.1, 1)) + 1)
        cv2.ellipse(
            tones, rng.integers(0, side, 2).tolist(), axes, rng.uniform(0, 180), 0, 360, rng.uniform(0, 255), -1
        )
    sharp = tones.astype(np.float32) / 255 - 0.5
    focus = np.clip(cloud(rng, side, side / 3) + 0.5, 0, 1)
    shapes = focus * sharp + (1 - focus) * smooth(sharp, side * log_uniform(rng, 0.002, 0.01))
    slope = rng.uniform(0.1, 0.6)
    texture = sum(cloud(rng, side, side / 2**octave) * 2 ** (-slope * octave) for octave in range(1, 9))
    return np.clip(rng.uniform(0.3, 0.7) + shapes * rng.uniform(0.2, 1) + texture * rng.uniform(0.03, 0.15), 0, 1)


def halftone(rng: Random, tones: Plane, period_px: float) -> Plane:
    """The tones printed through a dot screen."""
    y, x = np.indices(tones.shape, np.float32) * np.float32(2 * np.pi / period_px)
    angle = np.radians(rng.choice([45, 45, 15, 0]) + rng.normal())
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    screen = 0.5 + (np.cos(x * cos + y * sin) + np.cos(y * cos - x * sin)) / 4
    return np.clip((tones - screen) * 6 + 0.5, 0, 1)
