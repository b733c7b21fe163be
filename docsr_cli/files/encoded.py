"""A finished page, compressed for its format and waiting on disk for the other pages of its file."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from docsr_cli.files.paths import exists
from docsr_cli.image.page import Dpi, Metadata, Page
from docsr_cli.image.paper import Paper
from docsr_cli.image.transform import Corners

if TYPE_CHECKING:
    from docsr_cli.finish.layering import Layer


@dataclass(frozen=True)
class Compression:
    """How to code a page so that it keeps its source's character, and grows no faster than its pixels."""

    lossy: bool = False
    layers: tuple[Layer, ...] = ()  # PDF: to be written in place of the pixels
    budget: float = math.inf  # bytes
    quality: int | None = None  # of JPEG, whatever the budget

    def best(self, attempts: Iterable[bytes]) -> bytes:
        """The first attempt that is within the budget, else the last."""
        for data in attempts:
            if len(data) <= self.budget:
                break
        return data


@dataclass(frozen=True)
class EncodedPage:
    """Its files are `data`, and others whose names start with that."""

    data: Path
    size: tuple[int, int]
    dpi: Dpi | None
    channels: int
    bits: int
    has_alpha: bool = False
    gamma: float | None = None
    codec: Literal["own", "deflate", "group4", "jpeg", "deflated jpeg", "jpx", "webp"] = "own"  # if there is a choice
    palette: bytes | None = None  # RGBA entries, which the data indexes with 8 bits
    strip_rows: int = 0  # TIFF: the rows in a strip, and the length of each strip
    strip_bytes: tuple[int, ...] = ()
    tags: dict[int, Any] = field(default_factory=dict)  # TIFF: those that describe strips which were copied
    mask: EncodedPage | None = None  # PDF: alpha, or if 1-bit, where the image is painted
    layers: tuple[EncodedPage, ...] = ()  # PDF: images that are drawn in turn, in place of `data`
    metadata: Metadata = field(default_factory=Metadata)
    is_kept: bool = False  # PDF, in place: the scan keeps its data, and only its page is moved
    paper: Paper | None = None  # PDF: it is laid on this, whatever its `dpi`
    corners: Corners | None = None  # PDF, in place: its page is moved so that these lie square

    @staticmethod
    def save(page: Page, path: Path, strips: Sequence[bytes], **details: Any) -> EncodedPage:
        with path.open("wb") as file:
            file.writelines(strips)
        if page.icc:
            _icc_file(path).write_bytes(page.icc)
        else:
            _icc_file(path).unlink(missing_ok=True)
        described = page.size, page.dpi, page.channels, page.bits, page.alpha is not None, page.gamma
        return EncodedPage(path, *described, strip_bytes=tuple(map(len, strips)), **details)

    @property
    def icc(self) -> bytes | None:
        return _icc_file(self.data).read_bytes() if exists(_icc_file(self.data)) else None

    @property
    def palette_rgb(self) -> bytes:
        return bytes(value for position, value in enumerate(self.palette or b"") if position % 4 < 3)

    def blocks(self) -> Iterator[bytes]:
        with self.data.open("rb") as file:
            while block := file.read(1 << 20):
                yield block


def _icc_file(data: Path) -> Path:
    return data.with_name(f"{data.name}.icc")
