"""`--ocr` for one page, in its worker: reading it, and judging how well that went."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from docsr_cli.batch.pipeline import Finishing
from docsr_cli.batch.records import Record
from docsr_cli.finish.resampling import eight_bit
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.page import Page
from docsr_cli.image.tiling import Workers
from docsr_cli.text.languages import split_languages
from docsr_cli.text.views import Source
from docsr_cli.text.words import PageText

LEAST_CONFIDENCE = 0.65  # on real forms, a fifth of the words or more are wrong below this
MOST_STRETCH = 4  # no fax's pixels are further from square, and a false resolution must not take all the memory
FEW_WORDS = 5  # fewer may be strokes in a picture, and are no cause by themselves


def read_words(page: Page, scan: Page, finishing: Finishing, workers: Workers) -> PageText:
    """`page` is what was restored from `scan`, before any lossy step."""
    languages, (across, down) = split_languages(finishing.ocr or ""), page.dpi or (1, 1)
    tall = min(max(across / down, 1 / MOST_STRETCH), MOST_STRETCH)
    width, height = page.size[0] * max(1 / tall, 1), page.size[1] * max(tall, 1)  # in square pixels
    pixels = eight_bit(on_white(page))
    if finishing.ocr_engine == "tesseract":
        from docsr_cli.text.tesseract import read_with_tesseract

        return read_with_tesseract(pixels, (round(width), round(height)), languages)
    from docsr_cli.text.reading import read_text

    coarse = Source(eight_bit(on_white(scan)), page.transform)
    sources = [Source(pixels)] if np.array_equal(pixels, coarse.pixels) else [Source(pixels), coarse]
    zoom = min(math.sqrt(math.prod(scan.size) / math.prod(page.size)), 1)
    return read_text(sources, (max(round(zoom * width), 1), max(round(zoom * height), 1)), languages, workers)


def save_text(text: PageText, folder: Path) -> Path:
    """It waits on disk with the page, so that a long document's words are never all in memory."""
    (path := folder / "text.json").write_text(text.to_json(), encoding="ascii")
    return path


def load_text(path: Path) -> PageText:
    return PageText.from_json(path.read_text(encoding="ascii"))


def judge_text(record: Record, words: int, confidence: float | None, visible_words: int = 0) -> Record:
    """The record, with the figures of its new text. A page has a legibility only if it shows text."""
    shows_text, cause = record.legibility is not None, None
    if not words and not (visible_words and confidence) and (shows_text or confidence is not None):
        cause = "no text read"
    elif confidence is not None and confidence < LEAST_CONFIDENCE and (shows_text or words >= FEW_WORDS):
        cause = "text read badly"
    return replace(record, words=words, confidence=confidence, cause=record.cause or cause)
