"""Pages with known faults, restored, each with the share of its words that Tesseract then reads."""

import io
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from docsr_cli import upscale_single
from docsr_cli.finish.legibility import CAUSES
from docsr_cli.finish.lines import find_lines
from docsr_cli.image.grid import Plane, enlarge, resize, smooth
from tools.train.typefaces import LATIN, Random, font, pick, prose

SMALL, BLURRED, NOISY, COMPRESSED, WORN = CAUSES


@dataclass(frozen=True)
class Sharp:
    pixels: Plane
    words: list[str]
    letter_px: float


@dataclass(frozen=True)
class Sample:
    scan: Plane
    restored: Plane
    faults: tuple[str, ...]
    read: float  # the share of the page's words that Tesseract gets right


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def tesseract(pixels: Plane, *options: str) -> str:
    command = ["tesseract", "-", "-", "--dpi", "300", "--psm", "6", "-c", "tessedit_do_invert=0", *options]
    page, environment = cv2.imencode(".pgm", pixels)[1].tobytes(), os.environ | {"OMP_THREAD_LIMIT": "1"}
    return subprocess.run(command, input=page, capture_output=True, check=True, env=environment).stdout.decode()


def rendered(rng: Random) -> Sharp:
    """Six lines of random words in a random face."""
    face = font(pick(rng, LATIN[pick(rng, "serif serif serif sans sans typewriter italic bold")]), 64)
    word, leading = prose(np.random.default_rng(rng.integers(1 << 30))), 64 * rng.uniform(1.1, 1.7)
    canvas, text = Image.new("L", (1150, round(7.5 * leading)), 255), ""
    spell = str.upper if rng.random() < 0.1 else str
    for row in range(6):
        line = ""
        while face.getlength(longer := line + spell(_ascii(word)) + " ") < 1080:
            line = longer
        ImageDraw.Draw(canvas).text((40, (row + 1.5) * leading), line, 0, face, anchor="ls")
        text += line
    ink = 1 - np.asarray(canvas.rotate(rng.normal(0, 0.5), Image.Resampling.BICUBIC, fillcolor=255), np.float32) / 255
    ink = np.clip((smooth(ink, 1.2) - rng.uniform(0.25, 0.55)) * 3 + 0.5, 0, 1) * (smooth(ink, 1.2) > 0.02)
    paper, black = min(rng.uniform(170, 290), 255), max(rng.uniform(-30, 100), 0)
    return Sharp((paper + (black - paper) * ink).astype(np.uint8), words_of(text), -face.getbbox("x", anchor="ls")[1])


def _ascii(word) -> str:
    """Tesseract is run for English, which has no accents."""
    while not (text := word()).isascii():
        pass
    return text


def transcribed(pixels: Plane) -> Sharp | None:
    """A real sharp page with the words that Tesseract is sure of, if it is sure of most."""
    rows = [row.split("\t") for row in tesseract(pixels, "tsv").splitlines()[1:]]
    found = [(float(row[10]), word) for row in rows for word in words_of(row[11])]
    sure, lines = [word for confidence, word in found if confidence > 80], find_lines(pixels)
    return Sharp(pixels, sure, lines.letter_px) if lines and len(sure) >= max(15, 0.6 * len(found)) else None


def scanned(sharp: Sharp, faults: tuple[str, ...], rng: Random) -> Plane:
    """Each fault runs from harmless to fatal; two together are each milder."""

    def severity(fault: str) -> float:
        return rng.uniform(0.4, 1.2) / len(faults) ** 0.4 if fault in faults else rng.uniform(0, 0.2)

    usual = np.exp(rng.uniform(np.log(6), np.log(9 if NOISY in faults or COMPRESSED in faults else 22)))
    letter_px = min(6.0 - 3.2 * severity(SMALL) if SMALL in faults else usual, sharp.letter_px)
    page = sharp.pixels.astype(np.float32)
    black, paper = np.percentile(page, [1, 70])
    if WORN in faults:
        page = _worn(page, black, paper, sharp.letter_px, severity(WORN), rng)
    page = _blurred(page, 0.27 * sharp.letter_px * severity(BLURRED), rng)
    page = resize(page, [round(side * letter_px / sharp.letter_px) for side in page.shape], cv2.INTER_AREA)
    grain = rng.standard_normal(page.shape, np.float32)
    grain = smooth(grain, rng.uniform(0.2, 0.6))
    page += grain / grain.std() * (paper - black) * 0.045 * letter_px**0.9 * severity(NOISY) ** 2
    if rng.random() < 0.3:
        page += (page - smooth(page, 1)) * rng.uniform(0.3, 1)
    scan = Image.fromarray(np.rint(page).clip(0, 255).astype(np.uint8))
    if COMPRESSED in faults or rng.random() < 0.4:
        quality = 40 * 0.06 ** severity(COMPRESSED) if COMPRESSED in faults else rng.uniform(60, 95)
        scan.save(file := io.BytesIO(), "JPEG", quality=round(quality))
        scan = Image.open(file)
    return np.asarray(scan)


def _blurred(page: Plane, sigma_px: float, rng: Random) -> Plane:
    """By a Gaussian, a lens out of focus, or a shake."""
    kind, reach = rng.integers(4), int(3 * sigma_px) + 1
    if kind < 2 or sigma_px < 1:
        return smooth(page, sigma_px + 0.01)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    angle = rng.uniform(0, np.pi)
    across = np.abs(x * np.cos(angle) + y * np.sin(angle))
    kernel = (np.hypot(y, x) < 1.7 * sigma_px) if kind == 2 else (np.hypot(y, x) < 2 * sigma_px) & (across < 1)
    return cv2.filter2D(page, -1, kernel / kernel.sum())


def _worn(page: Plane, black: float, paper: float, letter_px: float, severity: float, rng: Random) -> Plane:
    """Copied or faxed: strokes break or clot, and specks appear."""
    ink = smooth((paper - page) / (paper - black), 0.06 * letter_px)
    grain = smooth(rng.standard_normal(page.shape, np.float32), letter_px * rng.uniform(0.03, 0.08))
    level = np.percentile(ink, 97) * (0.52 + severity * rng.choice([-0.3, 0.4]))
    wet = ink + grain / grain.std() * rng.uniform(0.03, 0.16) * severity * np.where(ink > 0.05, 1, 0.6)
    return np.where(wet > level, np.float32(black), np.float32(paper))


def sample(sharp: Sharp, rng: Random) -> Sample:
    """Some are only interpolated, so that the model judges the page and not one method's habits."""
    count = rng.choice(3, p=[0.1, 0.65, 0.25])
    faults = tuple(map(str, rng.choice(CAUSES, count, replace=False, p=[0.26, 0.26, 0.16, 0.16, 0.16])))
    scan = scanned(sharp, faults, rng)
    letter_px = sharp.letter_px * len(scan) / len(sharp.pixels)
    scale = 2 if rng.random() < 0.5 else int(np.clip(round(20 / letter_px), 1, 4))
    interpolated = scale == 1 or rng.random() < 0.12
    restored = enlarge(scan, scale) if interpolated else upscale_single(scan, scale=scale, method="fast", jobs=1)
    right = Counter(words_of(tesseract(restored))) & Counter(sharp.words)
    return Sample(scan, restored, faults, right.total() / len(sharp.words))
