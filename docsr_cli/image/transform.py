"""Where a place on the scan lies on the output, and back. It imports nothing heavy.

A place is (across, down) from the upright page's top left corner, in shares of its width and height. Enlarging and
resampling therefore move no place; only turning, cutting and flattening do.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from docsr_cli.image.grid import Plane


class Move(Protocol):
    """One change of a page's geometry. Both directions take and return an array of places, of shape (..., 2)."""

    def forward(self, places: Plane) -> Plane: ...

    def backward(self, places: Plane) -> Plane: ...


@dataclass(frozen=True)
class Corners:
    """The places on a scan that three corners of its straightened page stand for, in a PDF that is changed in place."""

    top_left: tuple[float, ...] = (0, 0)
    top_right: tuple[float, ...] = (1, 0)
    bottom_left: tuple[float, ...] = (0, 1)
    is_cut: bool = False  # the page is only a part of the scan


@dataclass(frozen=True)
class Transform:
    """All the moves that a page has been through since it was read."""

    moves: tuple[Move, ...] = ()

    def then(self, move: Move) -> Transform:
        return Transform((*self.moves, move))

    def forward(self, places: Plane) -> Plane:
        """From the scan to the page as it now is."""
        for move in self.moves:
            places = move.forward(places)
        return places

    def backward(self, places: Plane) -> Plane:
        """From the page as it now is to the scan."""
        for move in reversed(self.moves):
            places = move.backward(places)
        return places
