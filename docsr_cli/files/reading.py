"""Reading any supported file: first its headers, then one page at a time. Decoders are imported on demand."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, decoding
from docsr_cli.files.formats import format_by_content
from docsr_cli.image.page import Header, Page


def read_headers(path: Path) -> list[Header]:
    """Every page's images in order, without decoding any."""
    kind = format_by_content(path)
    with decoding(path):
        headers = _reader(kind).read_headers(path, kind)
        if not headers:
            raise DocsrError("the file has no pages; copy or scan it again")
        return headers


def read_page(header: Header) -> Page:
    """The image, upright."""
    with decoding(header.path, header.page):
        page = _reader(header.format).read_page(header)
        if page.size != header.stored_size:
            raise ValueError(f"its header says {header.stored_size} pixels and its data holds {page.size}")
    upright = header.orientation.upright
    alpha = None if page.alpha is None else upright(page.alpha)
    return replace(page, pixels=upright(page.pixels), alpha=alpha, dpi=header.dpi)


def check_size(header: Header, pixels: int, limit: int) -> None:
    """Refuse a page that would come to more than `limit` pixels."""
    if pixels > limit:
        cause = f"the page comes to {pixels:,} pixels, over the limit of {limit:,}; raise --max-pixels if that is meant"
        raise FileError(header.path, cause, header.page)


def _reader(kind: str) -> ModuleType:
    return import_module("docsr_cli.files." + {"pdf": "pdf_reading", "tiff": "tiff"}.get(kind, "raster"))
