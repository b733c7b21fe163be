"""Tiles of upright print in many scripts, each with the height of its letters.

The words are those of GTK's translations (Debian's libgtk-3-common), since which way up a script is shows in how
often its letters occur.
"""

import gettext
import re
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from docsr_cli.image.grid import Plane
from docsr_cli.inverse.simulator import Random
from tools.train import artwork
from tools.train.typefaces import LATIN, font, number, pick, prose

SIDE, EM = 288, 22
LATIN_KINDS = "serif serif serif sans sans sans bold italic typewriter typewriter script"
NOTO = {
    "hi": "Devanagari", "mr": "Devanagari", "bn": "Bengali", "ta": "Tamil", "te": "Telugu", "kn": "Kannada",
    "ml": "Malayalam", "gu": "Gujarati", "pa": "Gurmukhi", "th": "Thai", "he": "Hebrew", "yi": "Hebrew",
    "hy": "Armenian", "ka": "Georgian", "am": "Ethiopic", "my": "Myanmar", "si": "Sinhala",
}  # fmt: skip
EUROPEAN = "NotoSerif-Regular LiberationSerif-Regular LiberationSans-Regular DejaVuSans Roboto-Regular FreeMono"
FACES = (
    {language: f"NotoSans{script}-Regular NotoSerif{script}-Regular" for language, script in NOTO.items()}
    | dict.fromkeys(("ru", "uk", "el", "vi", "pl", "tr"), EUROPEAN)
    | dict.fromkeys(("ar", "fa"), "NotoNaskhArabic-Regular NotoSansArabic-Regular NotoNaskhArabic-Bold DejaVuSans")
    | dict.fromkeys(("ja", "zh_TW"), "ipam ipag")
    | {"ko": "NanumMyeongjo NanumGothic"}
)
LANGUAGES = " ".join(FACES) + " ru ru ru el ar ar fa he th ja ja zh_TW zh_TW zh_TW ko ko"


@cache
def _vocabulary(language: str) -> list[str]:
    messages = vars(gettext.translation("gtk30", "/usr/share/locale", [language]))["_catalog"].values()
    words = [word for message in messages for word in message.replace("_", "").split() if not word.isascii()]
    return [word for word in words if not re.search("[!-~“”…]", word)] if language in NOTO else words


@cache
def _face(name: str) -> ImageFont.FreeTypeFont:
    return font(name, EM)


def render_tile(seed: int) -> tuple[Plane, float]:
    """Ink from 0 to 255, and the height of the small letters in pixels, which is NaN for music."""
    rng = np.random.default_rng([11, seed])
    if rng.random() < 0.03:
        return (255 * artwork.music(rng, SIDE, EM)).astype(np.uint8), np.nan
    language = pick(rng, LANGUAGES) if rng.random() < 0.55 else None
    face = _face(pick(rng, FACES[language] if language else LATIN[pick(rng, LATIN_KINDS)]))
    lines = _lines(rng, language)
    canvas = Image.new("L", (SIDE, SIDE))
    draw, leading = ImageDraw.Draw(canvas), EM * (rng.uniform(1.1, 1.6) if rng.random() < 0.65 else rng.uniform(1.6, 4))
    is_vertical, is_form = language in ("ja", "zh_TW") and rng.random() < 0.3, rng.random() < 0.35
    for place, line in zip(np.arange(rng.uniform(0, leading), SIDE + EM, leading), lines, strict=False):
        if is_vertical:
            for k, character in enumerate(line[: SIDE // EM + 1]):
                draw.text((place - EM, k * EM), character, 255, face)
            continue
        start = rng.uniform(0, SIDE / 2) if is_form else -rng.uniform(0, EM)
        draw.text((start, place), line[: rng.integers(5, 24)] if is_form else line, 255, face, anchor="ls")
        if is_form and seed % 2:
            draw.line([(0, place + 0.35 * EM), (SIDE, place + 0.35 * EM)], 255)
    for x in rng.uniform(0, SIDE, 2 * (is_form and seed % 4 == 1)):
        draw.line([(x, 0), (x, SIDE)], 255)
    return np.asarray(canvas), _letter_height(face, " ".join(lines[:2]))


def _lines(rng: Random, language: str | None) -> list[str]:
    if language:
        words, space = _vocabulary(language), "" if language in ("ja", "zh_TW", "th") else " "
        return [space.join(words[k] for k in rng.integers(len(words), size=12))[:40] for _ in range(14)]
    word, roll = prose(rng), rng.random()
    digits = 0.5 * (rng.random() < 0.2)
    lines = [" ".join(number(rng) if rng.random() < digits else word() for _ in range(10))[:36] for _ in range(14)]
    return [line.upper() if roll < 0.2 else line.title() if roll < 0.35 else line for line in lines]


def _letter_height(face: ImageFont.FreeTypeFont, line: str) -> float:
    """The rows in which a line has at least half as many stems as in its busiest."""
    canvas = Image.new("L", (30 * EM, 3 * EM))
    ImageDraw.Draw(canvas).text((0, 2 * EM), line, 255, face, anchor="ls")
    stems = np.abs(np.diff(np.asarray(canvas, np.float32))).sum(1)
    return float(np.clip(5 * stems / stems.max() - 2, 0, 1).sum())
