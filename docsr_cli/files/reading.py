"""Reading any supported file: first its headers, then one page at a time."""

import io
from dataclasses import replace
from pathlib import Path

from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, decoding
from docsr_cli.files.formats import FORMATS, format_by_content
from docsr_cli.image.page import Header, Page

PROFILE_SPACES = {1: "GRAY", 3: "RGB ", 4: "CMYK"}


def read_headers(path: Path, *, in_place: bool = False) -> list[Header]:
    """One header for each page as a viewer shows it, without decoding any.

    `in_place` asks instead for the scans that a copy of a PDF would have replaced: at least one header a page,
    with a `problem` if there is nothing to replace.
    """
    kind = format_by_content(path)
    _lift_pillows_limit()
    with decoding(path):
        blank = Header(path, kind, 1, stored_bytes=path.stat().st_size, in_place=in_place and kind == "pdf")
        headers = FORMATS[kind].codec.read_headers(blank)
        if not headers:
            raise DocsrError("the file has no pages; copy or scan it again")
        return headers


def read_page(header: Header) -> Page:
    """The page's pixels, upright."""
    from docsr_cli.files.palettes import colours_in

    _lift_pillows_limit()
    with decoding(header.path, header.page):
        page = FORMATS[header.format].codec.read_page(header)
        if page.size != header.stored_size:
            raise ValueError(f"its header says {header.stored_size} pixels and its data holds {page.size}")
    palette = colours_in(page) if header.coding == "palette" else None
    icc = page.icc if page.icc and _describes(page.icc, page.channels) else None
    return replace(page.turned(header.orientation.upright), dpi=header.dpi, palette=palette, icc=icc)


def check_size(header: Header, pixels: int, limit: int) -> None:
    """Refuse a page that would come to more than `limit` pixels."""
    if pixels > limit:
        cause = f"the page comes to {pixels:,} pixels, over the limit of {limit:,}; raise --max-pixels if that is meant"
        raise FileError(header.path, cause, header.page)


def _lift_pillows_limit() -> None:
    """--max-pixels is the limit, and it is checked before decoding. A program that only uses the API keeps Pillow's."""
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None


def _describes(icc: bytes, channels: int) -> bool:
    """Viewers pass over a profile that cannot be read or is for other channels, and take the colours as they are."""
    from PIL import ImageCms

    try:
        return bool(ImageCms.ImageCmsProfile(io.BytesIO(icc)).profile.xcolor_space == PROFILE_SPACES[channels])
    except OSError:
        return False
