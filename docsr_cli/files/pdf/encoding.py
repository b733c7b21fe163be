"""Compressing a page as a PDF's image, or as several in layers."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from docsr_cli.files import group4, jpeg, png
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.finish.layering import Layer
from docsr_cli.image.page import Page


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    if page.bits == 1:
        return EncodedPage.save(page, path, [group4.encode(page.pixels)], codec="group4")
    if compression.layers:
        return _layered(page, path, compression.layers)
    if page.alpha is not None:
        alpha = encode(Page(page.alpha), path.with_name(f"{path.name}.alpha"), Compression())
        return replace(encode(replace(page, alpha=None), path, compression), mask=alpha)
    if compression.lossy and page.bits == 8 and max(page.size) <= jpeg.TALLEST:
        attempts = (_within(data, compression.budget) for data in jpeg.attempts(page, compression))
        return _saved_jpeg(page, path, compression.best(attempts))
    return png.encode(page, path, compression)


def _layered(page: Page, path: Path, layers: Sequence[Layer]) -> EncodedPage:
    """Masks are Group 4, which is lossless and has no symbols to substitute."""
    images = []
    for number, layer in enumerate(layers):
        colours = Page(~layer.light if page.channels == 4 else layer.light, icc=page.icc)
        own = path.with_name(f"{path.name}.{number}")
        if layer.jpeg is None:
            image = png.encode(colours, own, Compression())
        else:
            image = _saved_jpeg(colours, own, _within(layer.jpeg, 0))
        if layer.mask is not None:
            image = replace(image, mask=encode(Page(~layer.mask), own.with_name(f"{own.name}.mask"), Compression()))
        images.append(image)
    return EncodedPage.save(page, path, [], layers=tuple(images))


def _within(data: bytes, budget: float) -> bytes:
    """A mostly blank JPEG deflates to a fraction."""
    is_worth_it = len(data) > budget and len(deflated := zlib.compress(data)) < 0.7 * len(data)
    return deflated if is_worth_it else data


def _saved_jpeg(page: Page, path: Path, data: bytes) -> EncodedPage:
    return EncodedPage.save(page, path, [data], codec="jpeg" if data.startswith(jpeg.START) else "deflated jpeg")
