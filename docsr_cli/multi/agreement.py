"""Where a frame shows other marks than the first frame, the page of record, and whether it is another page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, local_mean, smooth
from docsr_cli.image.tiling import Tile, Window, scaled, tiles
from docsr_cli.multi.lighting import expanded, reduced

SEED, GROW = 5.0, 3.0  # a difference starts at this many sigmas, and spreads through this many
EDGE_ERRORS = (0.012, 0.05)  # the sigma allowed beside print, over its contrast; it is learned within these bounds
FAINTEST = 3.0  # grey levels; a smaller difference is no mark
VISIBLE, PLAIN = 0.1, 0.25  # of the ink's contrast: a difference worth reporting, and one that can tell pages apart
FEW_LETTERS, FEW_MARKS = 3.5, 6  # more letters replaced, or more separate marks added or missing, make another page
SAME_SHAPE = 0.88  # a correlation from which two pieces of print are the same, though moved or washed out


@dataclass(frozen=True)
class Lettering:
    """The size and strength of the first frame's print."""

    height_px: float
    contrast: float

    @property
    def compare_px(self) -> float:
        """The blur under which frames are compared: enough to quell noise, too little to hide a stroke."""
        return max(0.7, self.height_px / 14)

    @property
    def cell(self) -> int:
        """Half a letter, the grain of all that is fitted locally."""
        return 2 * max(round(self.height_px / 4), 2)


def lettering(grey: Plane, noise: float) -> Lettering:
    """From the page's connected marks. At a low resolution those are words, so the shorter side is the height."""
    page = smooth(grey, 0.6)
    marks = page - expanded(cv2.medianBlur(reduced(page, 8), 5), page.shape, 8)
    low, high = np.percentile(marks[::2, ::2], [0.5, 99.5])
    marks *= -1 if -low > high else 1
    inked = marks[::2, ::2][marks[::2, ::2] > 2 * noise + 4]
    contrast = max(float(np.percentile(inked, 90)) if inked.size else 0, 4 * noise + 20)
    sides = cv2.connectedComponentsWithStats((marks > 0.4 * contrast).view(np.uint8))[2][1:, 2:4]
    heights = sides.min(1)[(sides.min(1) >= 3) & (sides.min(1) < min(grey.shape) / 4)]
    return Lettering(float(np.clip(np.percentile(heights, 70), 6, 48)) if heights.size else 8.0, contrast)


@dataclass(frozen=True)
class Difference:
    """A place where a frame shows something else than the first."""

    box: Window  # on the first frame
    replaced: float = 0.0  # the letters' worth of print that stands where the first frame has other print
    is_mark: bool = False  # whether it is print of at least a letter's size, on the paper


def in_page(differences: Sequence[Difference], tile: Tile) -> list[Difference]:
    """Of the differences in a tile's `outer`, those that are centred in its core, counted from the page's corner."""
    placed = []
    for difference in differences:
        rows, columns = (
            slice(o.start + b.start, o.start + b.stop) for o, b in zip(tile.outer, difference.box, strict=True)
        )
        if all(c.start <= (b.start + b.stop) / 2 < c.stop for c, b in zip(tile.core, (rows, columns), strict=True)):
            placed.append(replace(difference, box=(rows, columns)))
    return placed


def is_another_page(differences: list[Difference]) -> bool:
    """A signature, a stamp or a corrected digit leaves it the same page. Other entries in a form do not."""
    return sum(d.replaced for d in differences) > FEW_LETTERS or sum(d.is_mark for d in differences) > FEW_MARKS


def _square(side: float) -> Plane:
    return np.ones((2 * round(side / 2) + 1,) * 2, np.uint8)


def _edge_contrast(page: Plane, letters: Lettering) -> Plane:
    """The range of grey levels around each pixel."""
    return cv2.morphologyEx(page, cv2.MORPH_GRADIENT, _square(6 * letters.compare_px))


@dataclass(frozen=True)
class FirstFrame:
    """The first frame, ready to have others judged against it."""

    page: Plane  # blurred by `compare_px`
    contrast: Plane
    on_paper: Plane
    letters: Lettering
    slack: float  # a factor on `EDGE_ERRORS`

    @classmethod
    def of(cls, first: Plane, letters: Lettering, slack: float = 1) -> "FirstFrame":
        page = smooth(first, letters.compare_px)
        contrast = _edge_contrast(page, letters)
        return cls(page, contrast, _paper(page, contrast > 0.3 * letters.contrast, letters), letters, slack)

    def against(self, change: Plane, valid: Plane, *, describe: bool = True) -> tuple[Plane, tuple[Difference, ...]]:
        """The mask of whole marks in which a frame differs, and those of them that a reader would see.

        `change` is the frame less the first, at the same blur and light, and 0 where it is not `valid`.
        Half of one digit and half of another would be a third, so the mask takes in all that is doubtful nearby.
        """
        sigmas = np.abs(change) / self._sigma(change, valid)
        seeds = sigmas > SEED
        if not seeds.any():
            return seeds, ()
        grown = cv2.dilate((sigmas > GROW).view(np.uint8), _square(self.letters.height_px + 1))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(grown)
        visible = seeds & (np.abs(change) > VISIBLE * self.letters.contrast)
        found = []
        for label in np.unique(labels[visible]) if describe else []:
            left, top, width, height, _ = stats[label].tolist()
            box = slice(top, top + height), slice(left, left + width)
            found.append(self._described(change, box, (labels[box] == label) & visible[box]))
        return (np.bincount(labels[seeds], minlength=count) > 0)[labels], tuple(filter(None, found))

    def _sigma(self, change: Plane, valid: Plane) -> Plane:
        """What noise and small errors at edges explain. Both are learned from the frame's typical difference."""
        contrast = np.maximum(self.contrast, _edge_contrast(self.page + change, self.letters))
        thin = max(int(math.sqrt(change.size / 20_000)), 1)
        size, edges = (plane[::thin, ::thin][valid[::thin, ::thin]] for plane in (np.abs(change), contrast))
        if size.size < 16:
            return np.full_like(change, np.inf)
        flat = edges <= np.percentile(edges, 40)
        noise, busy = float(np.percentile(size[flat], 80)) / 1.28, ~flat & (edges > 0.3 * self.letters.contrast)
        excess = (float(np.median(size[busy])) / 0.6) ** 2 - noise**2 if busy.any() else 0
        error = math.sqrt(excess) / float(np.median(edges[busy])) if excess > 0 else 0
        contrast *= np.float32(np.clip(error, EDGE_ERRORS[0] * self.slack, EDGE_ERRORS[1] * self.slack))
        return np.sqrt(contrast * contrast + np.float32(max(noise, FAINTEST / SEED) ** 2))

    def _described(self, change: Plane, box: Window, visible: Plane) -> Difference | None:
        """None for dust, and for the same print out of place."""
        height, ink = self.letters.height_px, self.letters.contrast
        ours, ours_to_theirs = self.page[box], change[box]
        bare = min(np.ptp(ours), np.ptp(ours + ours_to_theirs)) < 1.5 * PLAIN * ink
        size = _letters_in(visible, height)
        if bare and size < 0.8:
            return None
        if size > 2:
            visible = visible & ~self._same_print(change, box, visible)
        visible_on_paper = visible & self.on_paper[box]
        plain = (visible_on_paper & (np.abs(ours_to_theirs) > PLAIN * ink)).view(np.uint8)
        if (
            not plain.any() or cv2.erode(plain, _square(1.2 * height)).any()
        ):  # a thumb or a blot hides print, and is none
            return Difference(box) if visible.any() else None
        darker, lighter = (int((visible_on_paper & (sign * ours_to_theirs > 0)).sum()) for sign in (-1, 1))
        size = _letters_in(visible_on_paper & (cv2.dilate(plain, _square(2 * height)) > 0), height)
        replaces = not bare and min(darker, lighter) > 0.2 * max(darker, lighter)
        return Difference(box, size * replaces, size >= (0.8 if replaces else 1.5))

    def _same_print(self, change: Plane, box: Window, wanted: Plane) -> Plane:
        """Which parts of a box the frame shows too, a little to one side or with less contrast."""
        height, same = self.letters.height_px, np.zeros_like(wanted)
        for tile in tiles(self.page.shape, max(round(6 * height), 16), round(0.7 * height), box):
            part = tuple(slice(c.start - b.start, c.stop - b.start) for c, b in zip(tile.core, box, strict=True))
            if wanted[part].any():
                ours = self.page[tile.outer]
                piece, theirs = (
                    _strokes(ours, height)[scaled(tile.inner, 2)],
                    _strokes(ours + change[tile.outer], height),
                )
                same[part] = cv2.matchTemplate(theirs, piece, cv2.TM_CCORR_NORMED).max() > SAME_SHAPE
        return same


def _strokes(plane: Plane, height_px: float) -> Plane:
    """At twice the size, without what all lines of print have in common."""
    twice = cv2.resize(plane, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    side = 2 * round(height_px) + 1
    across = twice - cv2.blur(twice, (side, 1))
    return across - cv2.blur(across, (1, side))


def _letters_in(mask: Plane, height_px: float) -> float:
    """How many letters would cover it, however it is turned."""
    if not mask.any():
        return 0.0
    short, long = sorted(side + 1 for side in cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1])
    size = float(np.clip(short, height_px, 2 * height_px))
    return long / (0.75 * size) * max(short / size, 1)


def _paper(first: Plane, inked: Plane, letters: Lettering) -> Plane:
    """The sheet that the print is on, as opposed to the desk around it."""
    cell = letters.cell
    level = cv2.medianBlur(cv2.medianBlur(reduced(first, cell), 5), 5)
    printed = reduced(inked.astype(np.float32), cell) > 0.5
    if not printed.any():
        return np.ones(first.shape, bool)
    usual = float(np.median(level[printed]))
    like = (np.abs(level - usual) < 0.35 * max(usual, letters.contrast)).astype(np.float32)
    return expanded(local_mean(like, 5), first.shape, cell) > 0.8
