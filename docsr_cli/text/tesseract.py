"""Reading a page with the Tesseract program, for the scripts that the built-in engine lacks."""

import os
import subprocess
from collections.abc import Sequence
from statistics import fmean
from xml.etree import ElementTree

import cv2
import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.colour import from_levels, luminance
from docsr_cli.image.grid import Plane
from docsr_cli.text.languages import list_tesseract_languages
from docsr_cli.text.views import view_page
from docsr_cli.text.words import Line, PageText, Word

LONGEST_SIDE_PX = 32_000  # it refuses more


def read_with_tesseract(pixels: Plane, size: tuple[int, int], languages: Sequence[str]) -> PageText:
    """`size` is the page's in square pixels."""
    width, height = (max(round(side * min(LONGEST_SIDE_PX / max(size), 1)), 1) for side in size)
    grey = from_levels(luminance(view_page(pixels, (width, height))), np.dtype(np.uint8))
    try:
        known = list_tesseract_languages()
        options = "-l", "+".join(known.get(name, name) for name in languages), "-c", "tessedit_create_hocr=1"
        done = subprocess.run(
            ["tesseract", "stdin", "stdout", *options],
            input=cv2.imencode(".pgm", grey)[1].tobytes(),
            capture_output=True,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            check=False,
        )
    except OSError as error:
        raise DocsrError(f"Tesseract cannot be run ({error.strerror}); install it where the pages are made") from error
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split()) or f"exit code {done.returncode}"
        raise DocsrError(f"Tesseract failed ({cause}); run again without --ocr")
    paragraphs = ElementTree.fromstring(done.stdout).iterfind(".//*[@class='ocr_par']")
    blocks = tuple(tuple(_parse_line(line, width, height) for line in lines) for lines in paragraphs)
    text = PageText(blocks).select(lambda word: word)
    shares = [word.confidence for word in text.words]
    return PageText(text.blocks, round(fmean(shares), 3) if shares else None)


def _parse_line(line: ElementTree.Element, width: int, height: int) -> Line:
    """Words stand on their line's baseline, and are all as high as its print."""
    found, words = _parse_title(line), []
    for word in line:
        if not (text := "".join("".join(word.itertext()).split())):
            continue
        own = _parse_title(word)
        left, top, right, bottom = own["bbox"]
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        if "baseline" in found:
            (slope, offset), (start, _, _, base) = found["baseline"], found["bbox"]
            foot = [(x, base + offset + slope * (x - start) + found["x_descenders"][0]) for x in (left, right)]
            corners = [(x, y - found["x_size"][0]) for x, y in foot] + foot[::-1]
        elif turns := round(found.get("textangle", [0])[0] / 90) % 4:
            corners = corners[-turns:] + corners[:-turns]
        words.append(Word(text, own["x_wconf"][0] / 100, tuple((x / width, y / height) for x, y in corners)))
    return tuple(words)


def _parse_title(element: ElementTree.Element) -> dict[str, list[float]]:
    properties = (part.split() for part in element.attrib["title"].split(";"))
    return {name: [float(value) for value in values] for name, *values in properties}
