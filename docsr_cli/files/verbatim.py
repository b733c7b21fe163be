"""A page that passes through: keeping its compressed data, wherever the output's format can hold that."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from docsr_cli.files import jpeg
from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.formats import FORMATS
from docsr_cli.image.page import Header, Orientation, Page

HOLDERS = {"jpeg": ("jpeg", "tiff", "pdf"), "jpx": ("jp2", "pdf"), "deflate": ("png", "pdf"), "webp": ("webp",)}
TURNING = ("jpeg", "tiff", "pdf")  # formats whose readers turn a page as its file says


def copy_page(page: Page, kind: str, path: Path, source: Header) -> EncodedPage | None:
    """The data of `source`, which decodes to this upright page, as a page of a file of this kind."""
    turn = source.orientation
    if turn != Orientation() and kind not in TURNING:
        return None
    stored = replace(page.turned(turn.stored), dpi=page.dpi[::-1] if page.dpi and turn.transpose else page.dpi)
    if source.format == kind == "tiff":
        copied = FORMATS[kind].codec.copy_strips(stored, path, source)
    else:
        copied = _copy_stream(stored, kind, path.with_name(f"{path.name}.stored"), source)
    if copied is None:
        return None
    copied = replace(copied, metadata=replace(source.metadata, orientation=turn))
    if kind == "pdf" and turn != Orientation():
        return EncodedPage.save(page, path, [], layers=(copied,), metadata=source.metadata)
    return copied


def _copy_stream(stored: Page, kind: str, path: Path, source: Header) -> EncodedPage | None:
    reader = getattr(FORMATS[source.format].codec, "read_stream", None)
    codec, data = (reader and reader(source)) or (None, b"")
    if kind not in HOLDERS.get(codec or "", ()) or (kind == "pdf" and stored.alpha is not None):
        return None
    if codec == "jpeg" and not (source.format == kind == "jpeg"):
        if not (jpeg.is_common(data) and _is_same(jpeg.decode(data), stored)):
            return None
        if kind == "tiff":
            return FORMATS[kind].codec.wrap_jpeg(stored, path, data)
    if codec == "jpx":
        jpeg2000 = FORMATS["jp2"].codec
        if not (data := jpeg2000.plain_codestream(data)) or not _is_same(jpeg2000.decode(data), stored):
            return None
        if kind == "pdf":
            data = jpeg2000.wrap(EncodedPage.save(stored, path, [data]))
    return EncodedPage.save(stored, path, [data], codec=codec)


def _is_same(alone: Page, stored: Page) -> bool:
    """Whether the data shows the page without its old file's palette, crop or inversion."""
    has_same_alpha = (alone.alpha is None) == (stored.alpha is None)
    return has_same_alpha and alone.bits == stored.bits and np.array_equal(alone.pixels, stored.pixels)
