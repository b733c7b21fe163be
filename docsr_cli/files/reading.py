"""Reading any supported file: first its headers, then one page at a time."""

from dataclasses import replace
from pathlib import Path

from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, decoding
from docsr_cli.files.formats import FORMATS, format_by_content
from docsr_cli.image.page import Header, Page


def read_headers(path: Path, *, in_place: bool = False) -> list[Header]:
    """One header for each page as a viewer shows it, without decoding any.

    `in_place` asks instead for the scans that a copy of a PDF would have replaced: at least one header a page,
    with a `problem` if there is nothing to replace.
    """
    kind = format_by_content(path)
    with decoding(path):
        blank = Header(path, kind, 1, stored_bytes=path.stat().st_size, in_place=in_place and kind == "pdf")
        headers = FORMATS[kind].codec.read_headers(blank)
        if not headers:
            raise DocsrError("the file has no pages; copy or scan it again")
        return headers


def read_page(header: Header) -> Page:
    """The page's pixels, upright."""
    from docsr_cli.files.palettes import colours_in

    with decoding(header.path, header.page):
        page = FORMATS[header.format].codec.read_page(header)
        if page.size != header.stored_size:
            raise ValueError(f"its header says {header.stored_size} pixels and its data holds {page.size}")
    palette = colours_in(page) if header.coding == "palette" else None
    return replace(page.turned(header.orientation.upright), dpi=header.dpi, palette=palette)


def check_size(header: Header, pixels: int, limit: int) -> None:
    """Refuse a page that would come to more than `limit` pixels."""
    if pixels > limit:
        cause = f"the page comes to {pixels:,} pixels, over the limit of {limit:,}; raise --max-pixels if that is meant"
        raise FileError(header.path, cause, header.page)
