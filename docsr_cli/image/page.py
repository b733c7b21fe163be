"""A page as files hold it: what its header says, and its pixels. It imports nothing heavy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from docsr_cli.image.transform import Transform

if TYPE_CHECKING:
    from docsr_cli.image.grid import Plane

INCH_METRES = 0.0254
type Dpi = tuple[float, float]  # across, down
type Coding = Literal["lossless", "lossy", "reversible", "palette", "layers"]  # reversible: maybe cut to a rate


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
class Metadata:
    """What a file says about its page, in the form that every writer takes."""

    texts: dict[str, str] = field(default_factory=dict)  # by PNG's keywords: Title, Author, Description, Comment...
    exif: dict[int, bytes] = field(default_factory=dict)  # the tags of the Exif directory, such as the date taken
    xmp: bytes | None = None
    iptc: bytes | None = None
    is_big_endian: bool = False  # the byte order of the EXIF comment's UTF-16
    orientation: Orientation = Orientation()  # to be stated, for data that was copied as it was stored


@dataclass(frozen=True)
class Header:
    """A page of a file before it is decoded; or, `in_place`, a scan on a PDF page that is to be replaced."""

    path: Path
    format: str
    page: int  # from 1
    stored_size: tuple[int, int] = (0, 0)  # width, height
    stored_dpi: Dpi | None = None
    orientation: Orientation = Orientation()
    index: int = 0  # which of the file's images it is; in place, which of the page's scans
    coding: Coding = "lossless"
    stored_bytes: int = 0  # its compressed length, which bounds that of a result in the same coding
    metadata: Metadata = field(default_factory=Metadata, compare=False)
    notes: tuple[str, ...] = ()  # for the user: what an output will lack
    extras: tuple[str, ...] = ()  # what its file has besides pages, which only a copy of that file keeps
    protection: str | None = None  # its file's encryption and restrictions, in words
    problem: str | None = None  # why it is no scan to restore; in place, it then stays as it is
    in_place: bool = False
    shared_as: tuple[int, int] | None = None  # in place: its object's number, if other pages can draw the same image
    has_old_text: bool = False  # in place: its page has invisible text, from an earlier OCR
    is_mask: bool = False  # in place: the page paints through it, so it has to stay 1-bit
    fixed_by: str | None = None  # in place: why its page cannot be moved at all
    pinned_by: str | None = None  # in place: why its page can be turned, but not cut or flattened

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
    palette: Plane | None = None  # the colours that the file was limited to, as rows of uint8 RGB
    letters: Plane | None = None  # of a layered scan: true where its 1-bit masks paint over the coarse paper
    transform: Transform = Transform()  # from places on the scan to places on these pixels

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

    def turned(self, turn: Callable[[Plane], Plane]) -> Page:
        """With the same change of geometry made to each of its planes."""
        alpha, letters = (None if plane is None else turn(plane) for plane in (self.alpha, self.letters))
        return replace(self, pixels=turn(self.pixels), alpha=alpha, letters=letters)


def is_placeholder(dpi: Dpi) -> bool:
    """Whether it is what cameras and screens write when they know no resolution."""
    return round(dpi[0]) == round(dpi[1]) in (72, 96)


def known_dpi(across: float, down: float) -> Dpi | None:
    """The resolution, unless it is a placeholder. Whole numbers that went through metric units are restored."""
    if not all(1 < value < 1e6 for value in (across, down)):
        return None
    across, down = (float(round(value)) if abs(value - round(value)) < 0.026 else value for value in (across, down))
    return across, down
