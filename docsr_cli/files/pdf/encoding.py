"""Compressing a page as a PDF's image, or as several in layers."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from docsr_cli.files import group4, jpeg, png
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.image.page import Page


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    if page.bits == 1:
        return EncodedPage.save(page, path, [group4.encode(page.pixels)], codec="group4")
    if page.alpha is not None:
        alpha = encode(Page(page.alpha), path.with_name(f"{path.name}.alpha"), Compression())
        return replace(encode(replace(page, alpha=None), path, replace(compression, layered=False)), mask=alpha)
    if compression.lossy and page.bits == 8 and max(page.size) <= jpeg.TALLEST:
        data = compression.best(_jpeg_attempts(page, compression))
        return EncodedPage.save(page, path, [data], codec="jpeg" if data.startswith(jpeg.START) else "deflated jpeg")
    return png.encode(page, path, compression)


def _jpeg_attempts(page: Page, compression: Compression) -> Iterator[bytes]:
    """A mostly blank JPEG deflates to a fraction."""
    for data in jpeg.attempts(page, compression):
        is_worth_it = len(data) > compression.budget and len(deflated := zlib.compress(data)) < 0.7 * len(data)
        yield deflated if is_worth_it else data
