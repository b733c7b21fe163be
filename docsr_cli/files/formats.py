"""The file formats: their suffixes, their first bytes, what each can hold, and the module that reads and writes it.

Every such module has `read_headers(blank)` and `read_page(header)`. One that can write also has
`encode(page, path, compression)` and `write(pages, stamp_line, path)`.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import CannotHold, about
from docsr_cli.files.paths import exists, is_file
from docsr_cli.image.page import Page


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    suffixes: tuple[str, ...]  # the first is the one that docsr gives
    magic: bytes | None  # a pattern for the start of the file
    written_as: str | None = None  # the format that takes its place, unless it is asked for by name
    writable: bool = True
    bits: tuple[int, ...] = (1, 8, 16)
    colours: tuple[str, ...] = ("grey", "RGB")
    alpha: bool = True
    many_pages: bool = False
    longest_side: int = 2**31 - 1
    mode: str | None = None  # the --mode that asking for this format implies

    @property
    def codec(self) -> ModuleType:
        """Imported on demand, so that a run loads only the libraries that its files need."""
        return import_module(f"docsr_cli.files.{self.module}")

    def check_extent(self, pages: int, size: tuple[int, int]) -> None:
        """Refuse, before the work is done, what would not fit."""
        if pages > 1 and not self.many_pages:
            raise self._cannot_hold(f"{pages} pages")
        if max(size) > self.longest_side:
            raise self._cannot_hold(f"a side of {max(size)} pixels")

    def check_pixels(self, page: Page) -> None:
        if page.bits not in self.bits:
            raise self._cannot_hold(f"{page.bits}-bit pixels", ", or use --mode gray" * (page.bits == 1))
        if page.colour not in self.colours:
            raise self._cannot_hold(f"a {page.colour} page")
        if page.alpha is not None and not self.alpha:
            raise self._cannot_hold("transparency")

    def _cannot_hold(self, what: str, other_way: str = "") -> CannotHold:
        return CannotHold(f"{self.name} cannot hold {what}; write TIFF (--format tiff, or -o NAME.tif){other_way}")


ANY_COLOUR = ("grey", "RGB", "CMYK")
FORMATS = {
    "png": Format("PNG", "png", (".png",), rb"\x89PNG\r\n"),
    "tiff": Format("TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", colours=ANY_COLOUR, many_pages=True),
    "jpeg": Format(
        "JPEG",
        "jpeg",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        rb"\xff\xd8\xff",
        bits=(8,),
        colours=ANY_COLOUR,
        alpha=False,
        longest_side=65500,
    ),
    "jp2": Format("JPEG 2000", "jpeg2000", (".jp2", ".jpx", ".jpf"), rb"\0\0\0\x0cjP  ", bits=(8, 16)),
    "j2k": Format("JPEG 2000", "jpeg2000", (".j2k", ".j2c"), rb"\xff\x4f\xff\x51", "jp2", writable=False),
    "webp": Format("WebP", "webp", (".webp",), rb"RIFF....WEBP", bits=(8,), colours=("RGB",), longest_side=16383),
    "bmp": Format("BMP", "bmp", (".bmp",), rb"BM.{13}\0\0\0", "png", bits=(1, 8), alpha=False),
    "pnm": Format("PNM", "pnm", (".pnm",), rb"P[1-6]\s", "png", alpha=False),
    "pbm": Format("PNM", "pnm", (".pbm",), None, "png", colours=ANY_COLOUR, mode="bilevel"),
    "pgm": Format("PNM", "pnm", (".pgm",), None, "png", colours=ANY_COLOUR, alpha=False, mode="gray"),
    "ppm": Format("PNM", "pnm", (".ppm",), None, "png", alpha=False, mode="rgb"),
    "gif": Format("GIF", "gif", (".gif",), rb"GIF8[79]a", "png", writable=False),
    "avif": Format("AVIF", "avif", (".avif",), rb"....ftyp(....){0,12}avi[fs]", "png", writable=False),
    "heic": Format("HEIC", "heic", (".heic", ".heif", ".hif"), rb"....ftyp(he[iv].|m[is]f1)", "jpeg", writable=False),
    "jxl": Format("JPEG XL", "jpegxl", (".jxl",), rb"\xff\x0a|\0\0\0\x0cJXL ", "png", writable=False),
    "pdf": Format("PDF", "pdf", (".pdf",), rb".*%PDF-", colours=ANY_COLOUR, many_pages=True),
}
BY_SUFFIX = {suffix: key for key, known in FORMATS.items() for suffix in known.suffixes}


def format_by_suffix(path: Path) -> str | None:
    return BY_SUFFIX.get(path.suffix.lower())


def first_bytes(path: Path) -> bytes:
    with about(path):
        if not is_file(path) and exists(path):
            raise DocsrError("this is not an ordinary file; name a file on disk")
        with path.open("rb") as file:
            return file.read(1024)


def format_by_content(path: Path) -> str:
    """What the file really is, whatever its name says."""
    start = first_bytes(path)
    with about(path):
        if not start:
            raise DocsrError("the file is empty; copy or scan it again")
        for key, known in FORMATS.items():
            if known.magic and re.match(known.magic, start, re.DOTALL):
                return key
        names = ", ".join(dict.fromkeys(known.name for known in FORMATS.values()))
        raise DocsrError(f"this is not an image that docsr reads; convert it to one of {names}")
