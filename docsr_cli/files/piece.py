"""A finished page, compressed for its format and waiting on disk for the other pages of its file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from docsr_cli.image.page import Dpi


@dataclass(frozen=True)
class Piece:
    data: Path
    size: tuple[int, int]
    dpi: Dpi | None
    channels: int
    bits: int
    has_alpha: bool = False
    gamma: float | None = None
    jpeg_filters: tuple[str, ...] = ()  # PDF: how the data is coded, if it is a JPEG
    strip_rows: int = 0  # TIFF: the rows in a strip, and the length of each strip
    strip_bytes: tuple[int, ...] = ()

    @property
    def icc_file(self) -> Path:
        return self.data.with_suffix(".icc")

    @property
    def alpha_file(self) -> Path:
        """A PDF keeps alpha in an image of its own."""
        return self.data.with_suffix(".alpha")

    @property
    def icc(self) -> bytes | None:
        return self.icc_file.read_bytes() if self.icc_file.exists() else None

    def read_strips(self) -> Iterator[bytes]:
        with self.data.open("rb") as file:
            yield from map(file.read, self.strip_bytes)
