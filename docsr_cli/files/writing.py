"""Writing any supported file: first each page is compressed alone, then the pages are joined under a stamp."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.failures import decoding
from docsr_cli.files.formats import FORMATS
from docsr_cli.files.stamp import Stamp, seal
from docsr_cli.image.page import Header, Page

if TYPE_CHECKING:
    from docsr_cli.finish.layering import Layer


def encode(
    page: Page, kind: str, path: Path, *, source: Header, quality: int | None = None, layers: Sequence[Layer] = ()
) -> EncodedPage:
    """Compress an upright page that was made from `source` for a file of this kind, and keep it at `path`.

    A page that was coded with loss or with a palette is coded so again, unless it changes format.
    """
    is_same_format = FORMATS[kind].module == FORMATS[source.format].module
    growth = math.prod(page.size) / math.prod(source.size)
    compression = Compression(
        lossy=(is_same_format or kind == "pdf") and _is_lossy(source),
        layers=tuple(layers),
        budget=source.stored_bytes * growth if is_same_format or source.coding == "palette" else math.inf,
        quality=quality,
    )
    if source.in_place:
        page = page.turned(source.orientation.stored)
    page = _in_mode(page, FORMATS[kind].mode)
    return replace(FORMATS[kind].codec.encode(page, path, compression), metadata=source.metadata)


def encode_unchanged(page: Page, kind: str, path: Path, *, source: Header) -> tuple[EncodedPage, bool]:
    """A page that passes through, and whether its pixels are kept: only JPEG has no way to code them without loss."""
    from docsr_cli.files.verbatim import copy_page

    with decoding(source.path, source.page):
        if copied := copy_page(page, kind, path, source):
            return copied, True
    encoded = FORMATS[kind].codec.encode(_in_mode(page, FORMATS[kind].mode), path, Compression())
    return replace(encoded, metadata=source.metadata), kind != "jpeg"


def write_pages(pages: Sequence[EncodedPage], kind: str, stamp: Stamp, path: Path) -> None:
    FORMATS[kind].codec.write(pages, stamp.unsealed, path)
    seal(path)


def replace_scans(
    source: Path,
    scans: Sequence[tuple[Header, EncodedPage]],
    stamp: Stamp,
    path: Path,
    pages: Collection[int] | None = None,
) -> list[str]:
    """Copy the PDF `source`, or these `pages` of it, with new scans in place of the old. Returns notes for the user."""
    notes = FORMATS["pdf"].codec.write_copy(source, scans, stamp.unsealed, path, pages)
    seal(path)
    return notes


def _is_lossy(source: Header) -> bool:
    if source.coding != "reversible":
        return source.coding in ("lossy", "layers")
    with decoding(source.path, source.page):
        codec, data = FORMATS[source.format].codec.read_stream(source) or (None, b"")
        return codec == "jpx" and FORMATS["jp2"].codec.is_cut_to_rate(data)


def _in_mode(page: Page, mode: str | None) -> Page:
    """The page as a .pgm or .ppm file has to hold it."""
    if mode not in ("gray", "rgb"):
        return page
    import numpy as np

    from docsr_cli.finish.modes import greyed
    from docsr_cli.finish.resampling import eight_bit

    page = replace(page, pixels=eight_bit(page.pixels))
    if mode == "rgb":
        return page if page.channels == 3 else replace(page, pixels=np.dstack([page.pixels] * 3))
    return greyed(page, mode)
