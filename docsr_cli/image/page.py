"""A page as files hold it: what its header says, and its pixels. It imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docsr_cli.image.grid import Plane

Dpi = tuple[float, float]  # across, down


@dataclass(frozen=True)
class Orientation:
    """What makes stored pixels upright: first the transposition, then the flips."""

    transpose: bool = False
    flip_across: bool = False
    flip_down: bool = False

    @staticmethod
    def from_exif(code: object) -> Orientation:
        return Orientation(code in (5, 6, 7, 8), code in (2, 3, 6, 7), code in (3, 4, 7, 8))

    def upright(self, stored: Plane) -> Plane:
        return self._flip(stored.swapaxes(0, 1) if self.transpose else stored)

    def stored(self, upright: Plane) -> Plane:
        return self._flip(upright).swapaxes(0, 1) if self.transpose else self._flip(upright)

    def _flip(self, pixels: Plane) -> Plane:
        return pixels[:: -1 if self.flip_down else 1, :: -1 if self.flip_across else 1]


@dataclass(frozen=True)
class Header:
    """One scanned image in a file, before it is decoded. A PDF page may have several, or one with a `problem`."""

    path: Path
    format: str
    page: int  # from 1
    stored_size: tuple[int, int] = (0, 0)  # width, height
    stored_dpi: Dpi | None = None
    orientation: Orientation = Orientation()
    address: tuple[int, int] = (0, 0)  # the frame's index, or a PDF object's number and generation
    jpeg_bytes: int = 0  # how long it is, if it is a JPEG inside a PDF
    whole_page: bool = True  # nothing else is on its page
    is_mask: bool = False  # a PDF paints through it, so it has to stay 1-bit
    problem: str | None = None  # why it has to stay as it is

    @property
    def size(self) -> tuple[int, int]:
        """Width and height when upright."""
        return self.stored_size[::-1] if self.orientation.transpose else self.stored_size

    @property
    def dpi(self) -> Dpi | None:
        """The resolution when upright."""
        return self.stored_dpi[::-1] if self.stored_dpi and self.orientation.transpose else self.stored_dpi


@dataclass(frozen=True)
class Page:
    """Grey (H, W), RGB (H, W, 3) or CMYK (H, W, 4; 0 is no ink) pixels: bool (True is white), uint8 or uint16."""

    pixels: Plane
    dpi: Dpi | None = None
    alpha: Plane | None = None  # not premultiplied; the dtype of `pixels`
    icc: bytes | None = None
    gamma: float | None = None  # a PNG's declared gamma

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def channels(self) -> int:
        """Colour channels, without alpha."""
        return 1 if self.pixels.ndim == 2 else self.pixels.shape[2]

    @property
    def bits(self) -> int:
        return 1 if self.pixels.dtype == bool else 8 * self.pixels.itemsize

    @property
    def colour(self) -> str:
        return {1: "grey", 3: "RGB", 4: "CMYK"}[self.channels]


def known_dpi(across: float, down: float) -> Dpi | None:
    """The resolution, unless it is a placeholder. Whole numbers that went through metric units are restored."""
    if not all(1 < value < 1e6 for value in (across, down)):
        return None
    across, down = (float(round(value)) if abs(value - round(value)) < 0.026 else value for value in (across, down))
    return across, down


def tagged_dpi(across: float | None, down: float | None, unit: int | None) -> Dpi | None:
    """The resolution that TIFF or EXIF tags state, in pixels an inch (the default) or a centimetre."""
    per_inch = {None: 1, 2: 1, 3: 2.54}.get(unit)
    return known_dpi(float(across) * per_inch, float(down or across) * per_inch) if across and per_inch else None
