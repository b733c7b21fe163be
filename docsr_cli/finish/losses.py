"""The check that every lossy step makes: does what it is about to write still show the page's marks?

Both pages are reduced to their detail, a band-pass at the width of strokes, in brightness and in colour. With b the
page's detail and a the result's, a square of about a letter that has marks keeps them if they correlate,
sum(ab) / sqrt(sum(aa) sum(bb)), and have not faded, sum(ab) / sum(bb). So a step may change tone, light and contrast.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.finish.maps import at_size, morphed, opponents, reduced
from docsr_cli.image.grid import BORDER, Plane, smooth
from docsr_cli.image.tiling import Window

type Place = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the page's sides

WHOLE: Window = np.s_[:, :]
LETTER = 10  # pixels to a letter height, about, in the reduced pages; they are at least halved
BAND = (0.6, 2.0)  # the sigmas of the band-pass, in those pixels
CELL = 6  # of those pixels. Squares of 2 x 2 cells overlap, so that no letter falls between them
CLEAR = 5.5  # levels of detail, as RMS over a square, that are marks: print 30 levels deep. Less takes in show-through
ALIKE, EXACT = (0.75, 0.4), (0.88, 0.6)  # the least correlation and gain; 1-bit letters have about 0.97 and 1
DOT, DOT_GAIN = 10.0, 0.25  # the same for one cell, where a full stop is not outweighed by the letter beside it
WHOLE_GAIN = 0.9  # a slight mark with this gain is all there, and need not be exact: a comma's tail may get more ink
RUINED = 0.7  # of those limits: below it, a loss that could not be mended is reported
FEWEST_RUINED = 5  # cells together, about two letters; a lone square is a picture's texture as often as a mark


@dataclass(frozen=True)
class Checked[T]:
    """What a step made, and the places where that lacks marks of the page, the largest first."""

    value: T
    losses: tuple[Place, ...] = ()


class Check:
    """Compares results with one page. Pages are as `as_light` gives them; the maps have an entry for each cell."""

    def __init__(self, light: Plane, letter_px: float) -> None:
        self._shape = light.shape[:2]
        self._factor = max(round(letter_px / LETTER), 2)
        self._cell_px = CELL * self._factor
        self._detail = self._detail_of(light)
        self._energy = [_cell_means(plane, plane) for plane in self._detail]

    def kept(self, shown: Plane, window: Window = WHOLE, *, exact: bool = False) -> Plane:
        """How well each cell's marks are kept, where 1 is just enough. A result without colour may show it as grey.

        With a `window` of cells, `shown` is only that part of the result. An `exact` result is meant as a copy, so it
        has no reason to change tones or to add marks.
        """
        detail, energy = self._detail_of(shown), [means[window] for means in self._energy]
        original = [plane[_scaled(window, CELL)] for plane in self._detail]
        own = [_cell_means(plane, plane) for plane in detail]
        if len(detail) == len(original):
            shared = [_cell_means(*pair) for pair in zip(detail, original, strict=True)]
            overall = np.sum(shared, 0)
        else:
            shared = [_cell_means(detail[0], plane) for plane in original]
            overall = np.linalg.norm(shared, axis=0)
        brightness = _fidelity(own[0], shared[0], energy[0], exact)
        return np.minimum(brightness, _fidelity(np.sum(own, 0), overall, np.sum(energy, 0), exact))

    def disregard_colour(self, cells: Plane) -> None:
        for detail, energy in zip(self._detail[1:], self._energy[1:], strict=True):
            detail[at_size(cells, detail.shape)] = energy[cells] = 0

    def lettering(self) -> Plane:
        """The energy of each cell's detail along its weakest direction, where that is clear. An edge has none."""
        slopes = [[cv2.Sobel(plane, -1, *order, scale=1 / 8) for plane in self._detail] for order in ((0, 1), (1, 0))]
        yy, xy, xx = (
            cv2.blur(np.sum(list(map(_cell_means, slopes[one], slopes[other], strict=True)), 0), (2, 2))
            for one, other in ((0, 0), (0, 1), (1, 1))
        )
        weakest = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
        return weakest * (weakest > (CLEAR / 2) ** 2)

    def pixels(self, cells: Plane, window: Window = WHOLE) -> Plane:
        """A map of all cells, or of those in a window, as a map of the page's pixels."""
        rows, columns = (len(range(side)[part]) for side, part in zip(self._shape, self.in_pixels(window), strict=True))
        return cells.repeat(self._cell_px, 1).repeat(self._cell_px, 0)[:rows, :columns]

    def cells(self, mask: Plane) -> Plane:
        """The cells that a mask of the page's pixels touches."""
        return reduced(self._padded(mask * np.uint8(255)), self._cell_px) > 0

    def in_pixels(self, window: Window) -> Window:
        return _scaled(window, self._cell_px)

    def losses(self, kept: Plane) -> tuple[Place, ...]:
        """Where marks are so far gone that somebody should look. The edge of a tint or of the sheet is no mark."""
        if np.count_nonzero(ruined := kept < RUINED) >= FEWEST_RUINED:
            ruined &= self.lettering() > 0
        height, width = np.divide(self._shape, self._cell_px).tolist()
        found = sorted(regions(morphed(ruined, cv2.MORPH_CLOSE, 3)), key=lambda region: -region[1].sum())
        found = [region for region in found if region[1].sum() >= FEWEST_RUINED]
        return tuple(
            (x.start / width, y.start / height, min(x.stop / width, 1), min(y.stop / height, 1)) for (y, x), _ in found
        )

    def _padded(self, plane: Plane) -> Plane:
        below, beside = (-side % self._cell_px for side in plane.shape[:2])
        return cv2.copyMakeBorder(plane, 0, below, 0, beside, BORDER)

    def _detail_of(self, light: Plane) -> list[Plane]:
        planes = opponents(reduced(self._padded(light), self._factor))
        return [cv2.subtract(smooth(plane, BAND[0]), smooth(plane, BAND[1])) for plane in planes]


def regions(cells: Plane, margin: int = 0) -> Sequence[tuple[Window, Plane]]:
    """For each connected part of a mask, its window with a margin, and the part within that."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    windows = (
        np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
        for left, top, width, height, _ in boxes[1:].tolist()
    )
    return [(window, parts[window] == label) for label, window in enumerate(windows, 1)]


def _scaled(window: Window, factor: int) -> Window:
    rows, columns = (slice(*(end and end * factor for end in (part.start, part.stop))) for part in window)
    return rows, columns


def _cell_means(one: Plane, other: Plane) -> Plane:
    return reduced(cv2.multiply(one, other), CELL)


def _fidelity(own: Plane, shared: Plane, energy: Plane, exact: bool) -> Plane:
    """For each cell, from its means of aa, ab and bb, the worst of itself and the squares that it is in."""
    aa, ab, bb = (cv2.blur(means, (2, 2), borderType=BORDER) for means in (own, shared, energy))
    correlation, gain = EXACT if exact else ALIKE
    least = np.where((ab > WHOLE_GAIN * bb) & (bb < DOT**2), np.float32(ALIKE[0]), np.float32(correlation))
    squares = np.minimum(ab / np.sqrt(np.maximum(aa * bb, 1)) / least, ab / np.maximum(bb, 1) / gain)
    has_marks = (np.maximum(aa, bb) if exact else bb) > CLEAR**2
    squares = cv2.erode(np.where(has_marks, squares, np.inf), np.ones((2, 2), np.uint8), anchor=(0, 0))
    return np.minimum(squares, np.where(energy > DOT**2, shared / np.maximum(energy, 1) / DOT_GAIN, np.inf))
