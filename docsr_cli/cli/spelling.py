"""Options as people type or paste them: what has one meaning is taken, and what would be misread is refused."""

import math
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from docsr_cli.errors import UsageError

DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"  # what word processors make of hyphens
QUOTES = "\u2018\u2019\u201c\u201d\u201e"
SYNONYMS = {"jpg": "jpeg", "tif": "tiff", "bw": "bilevel", "bitonal": "bilevel", "bi-level": "bilevel"}
SYNONYMS |= dict.fromkeys(("grey", "greyscale", "grayscale"), "gray")


def plain(text: str) -> str:
    """In lower case, with plain hyphens, and without spaces or curly quotes around it."""
    return re.sub(f"[{DASHES}]", "-", text.strip().strip(QUOTES)).lower()


def check_dashes(arguments: list[str], options: Iterable[str]) -> None:
    """Refuse an option that has lost its two hyphens: it would be read as a file, and `-ocr` as `-o cr`."""
    names = set(options)
    for argument in takewhile(lambda argument: argument != "--", arguments):
        dashes, name = re.split(r"(?<=-)(?!-)|^(?!-)", plain(argument).partition("=")[0], maxsplit=1)
        meant = f"--{name}" if len(name) > 1 else f"-{name}"
        if dashes and meant in names and not argument.lower().startswith(meant) and not Path(argument).exists():
            raise UsageError(f"{argument} has the wrong dashes for an option; type {meant}")


class Word(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        word = plain(str(value)).removeprefix(".")
        return super().convert(SYNONYMS.get(word, word), param, ctx)


class Number(click.FloatRange):
    """With a decimal point or comma, and perhaps its `unit`."""

    name = "number"

    def __init__(self, least: float | None = None, most: float | None = None, *, unit: str = "") -> None:
        super().__init__(least, most)
        self._unit = unit

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text: Any = plain(str(value)).removesuffix(self._unit)
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}\s*", text):
            self.fail(f"the comma in {value} may mark decimals or thousands; use a point, or leave it out", param, ctx)
        number = super().convert(text.replace(",", "."), param, ctx)
        if not math.isfinite(number):
            self.fail("give a finite number", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


class Count(click.IntRange):
    """A whole number, perhaps with marks between its thousands, or its `unit`."""

    name = "whole number"

    def __init__(self, least: int, most: int | None = None, *, unit: str = "") -> None:
        super().__init__(least, most)
        self._unit = unit

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text: Any = re.sub(r"(?<=\d)[,\s](?=\d{3}\b)", "", plain(str(value)).removesuffix(self._unit))
        return super().convert(text, param, ctx)
