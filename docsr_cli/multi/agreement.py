"""Where a frame shows other marks than the first frame, the page of record, and whether it is another page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, smooth
from docsr_cli.image.tiling import Tile, Window, extent, overlap, placed, scaled, tiles
from docsr_cli.multi.lettering import Lettering, on_paper
from docsr_cli.multi.lighting import Lit
from docsr_cli.multi.motion import Motion
from docsr_cli.multi.planes import expanded, narrowed, reduced, square, widened

GROW, SEED, SURE = 3.0, 4.3, 5.5  # sigmas through which a difference spreads, at which it starts, and is reported
EDGE_ERRORS = (0.012, 0.05)  # the sigma allowed beside print, over its contrast; it is learned within these bounds
FAINTEST = 3.0  # grey levels; a smaller difference is no mark
VISIBLE, PLAIN = 0.13, 0.25  # of the ink's contrast: a difference worth reporting, and one that can tell pages apart
FEW_LETTERS, FEW_MARKS = 3.5, 6  # more letters replaced, or more separate marks added or missing, make another page
RIM = 28  # pixels; within half this of a frame's edge, what it cannot see passes for a difference
SAME_SHAPE = 0.88  # a correlation from which two pieces of print are the same, though moved or washed out


@dataclass(frozen=True)
class Difference:
    """A place where a frame shows something else than the first."""

    box: Window  # on the first frame
    replaced: float = 0.0  # the letters' worth of print that stands where the first frame has other print
    is_mark: bool = False  # whether it is print of at least a letter's size, on the paper


def in_page(differences: Sequence[Difference], tile: Tile) -> list[Difference]:
    """Of the differences in a tile's `outer`, those that are centred in its core, counted from the page's corner."""
    moved = (replace(difference, box=placed(difference.box, tile.outer)) for difference in differences)
    return [
        difference
        for difference in moved
        if all(c.start <= (b.start + b.stop) / 2 < c.stop for c, b in zip(tile.core, difference.box, strict=True))
    ]


def is_another_page(differences: list[Difference]) -> bool:
    """A signature, a stamp or a corrected digit leaves it the same page. Other entries in a form do not."""
    return sum(d.replaced for d in differences) > FEW_LETTERS or sum(d.is_mark for d in differences) > FEW_MARKS


def _edge_contrast(page: Plane, letters: Lettering) -> Plane:
    """The range of grey levels around each pixel."""
    return cv2.morphologyEx(page, cv2.MORPH_GRADIENT, square(6 * letters.compare_px))


@dataclass(frozen=True)
class FirstFrame:
    """The page of record, ready to have other frames judged against it."""

    page: Plane  # blurred by `compare_px`
    contrast: Plane
    near_print: Plane  # where JPEG rings
    on_paper: Plane
    letters: Lettering
    slack: float  # a factor on `EDGE_ERRORS`

    @classmethod
    def of(cls, first: Plane, letters: Lettering, slack: float = 1) -> FirstFrame:
        page = smooth(first, letters.compare_px)
        contrast = _edge_contrast(page, letters)
        inked = contrast > 0.3 * letters.contrast
        return cls(page, contrast, widened(inked, 9), on_paper(page, inked, letters), letters, slack)

    def against(self, change: Plane, valid: Plane, lit: Lit | None) -> tuple[Plane, tuple[Difference, ...]]:
        """The mask of whole marks in which a frame differs and, given its light, those that a reader would see.

        `change` is the frame less the first, at the same blur and light, and 0 where it is not `valid`.
        Half of one digit and half of another would be a third, so the mask takes in all that is doubtful nearby.
        """
        contrast = np.maximum(self.contrast, _edge_contrast(self.page + change, self.letters))
        sigmas = self._sigmas(change, contrast, valid)
        if lit:  # faint pencil shows only along its length
            sigmas = np.maximum(sigmas, self._sigmas(smooth(change, 2 * self.letters.compare_px), contrast, valid))
        seeds = sigmas > SEED
        if not seeds.any():
            return seeds, ()
        count, labels = cv2.connectedComponents(widened(sigmas > GROW, self.letters.height_px + 1).view(np.uint8))
        marks = (np.bincount(labels[seeds].astype(int), minlength=count) > 0)[np.asarray(labels, int)]
        sure = (sigmas > SURE) & narrowed(valid, min(2 * self.letters.height_px + 4, RIM))
        return marks, self._differences(change, sure, lit) if lit else ()

    def allowing_for(self, motion: Motion, differences: tuple[Difference, ...]) -> tuple[Difference, ...]:
        """On a folded or bound page, registration may have lost its way. That spoils areas, while entries are lines."""
        height = self.letters.height_px
        if not differences or motion.bent_px(self.near_print & self.on_paper) < max(2, height / 4):
            return differences
        return tuple(Difference(d.box, d.replaced / 3 * (min(extent(d.box)) < 3 * height)) for d in differences)

    def _differences(self, change: Plane, sure: Plane, lit: Lit) -> tuple[Difference, ...]:
        visible = sure & ~lit.glare & (np.abs(change) > np.where(lit.even, VISIBLE, PLAIN) * self.letters.contrast)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(widened(visible, self.letters.height_px).view(np.uint8))
        found = []
        for label, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1):
            box = slice(top, top + height), slice(left, left + width)
            found.append(self._described(change, box, (labels[box] == label) & visible[box], lit.even[box]))
        return tuple(filter(None, found))

    def _sigmas(self, change: Plane, contrast: Plane, valid: Plane) -> Plane:
        """A change's size over what noise and small errors at edges explain. Both are learned from its usual size."""
        thin, whole_size = max(int(math.sqrt(change.size / 20_000)), 1), np.abs(change)
        seen = valid[::thin, ::thin]
        size, edges, near = (plane[::thin, ::thin][seen] for plane in (whole_size, contrast, self.near_print))
        if size.size < 16:
            return np.zeros_like(change)
        busy = edges > max(0.3 * self.letters.contrast, float(np.percentile(edges, 30)))

        def sigma(among: Plane) -> float:
            return max(float(np.percentile(size[among], 80)) / 1.28 if among.sum() > 16 else 0, FAINTEST / SEED)

        noise = sigma(~busy)
        ringing = float(np.clip(sigma(~busy & near), noise, noise + 0.03 * self.slack * self.letters.contrast))
        excess = (float(np.percentile(size[busy], 75)) / 1.1) ** 2 - ringing**2 if busy.any() else 0
        error = math.sqrt(excess) / float(np.median(edges[busy])) if excess > 0 else 0
        allowed = contrast * np.float32(np.clip(error, EDGE_ERRORS[0] * self.slack, EDGE_ERRORS[1] * self.slack))
        sigmas = whole_size / cv2.magnitude(allowed, self.near_print * np.float32(ringing - noise) + np.float32(noise))
        cell = self.letters.cell
        around = smooth(reduced(np.square(np.minimum(sigmas, 3)), cell), 2.5)  # JPEG and aliasing are worse in places
        return sigmas / expanded(np.sqrt(np.clip(1.3 * around, 1, 3)), sigmas.shape, cell)

    def _described(self, change: Plane, box: Window, visible: Plane, evenly_lit: Plane) -> Difference | None:
        """None for dust, for a stroke that is only a little bolder, and for the same print out of place."""
        height, ink, ours, here = self.letters.height_px, self.letters.contrast, self.page[box], change[box]
        bare = min(np.ptp(ours), np.ptp(ours + here)) < 1.5 * PLAIN * ink
        size = _letters_in(visible, height)
        faint = np.abs(here[visible]).max() < (1 + 0.5 * (visible.sum() < 2)) * PLAIN * self.contrast[box].max()
        if faint or (bare and size < 0.8):
            return None
        if size > 2 and not (visible := visible & ~self._same_print(change, box, visible)).any():
            return None
        counted = visible & self.on_paper[box] & evenly_lit
        plain = counted & (np.abs(here) > PLAIN * ink)
        if not plain.any() or _is_line(here) or narrowed(visible, 1.5 * height).any():  # a thumb or a blot is no print
            return Difference(box)
        was, now = (self.letters.ink_in(plane) for plane in (ours, ours + here))
        lost, gained = (float(np.square((a - b)[counted].clip(0)).sum()) for a, b in ((was, now), (now, was)))
        size = _letters_in(counted & widened(plain, 3 * height), height)
        replaces = not bare and min(lost, gained) > 0.12 * max(lost, gained)
        return Difference(box, size * replaces, size >= (0.8 if replaces else 1.5))

    def _same_print(self, change: Plane, box: Window, wanted: Plane) -> Plane:
        """Which parts of a box the frame shows too, a little to one side or with less contrast."""
        height, same = self.letters.height_px, np.zeros_like(wanted)
        for tile in tiles(self.page.shape, max(round(5 * height), 16), round(1.5 * height), box):
            part = overlap(tile.core, box)
            if wanted[part].any():
                ours, theirs = (_strokes(self.page[tile.outer] + k * change[tile.outer], height) for k in (0, 1))
                likeness = cv2.matchTemplate(theirs, ours[scaled(tile.inner, 2)], cv2.TM_CCORR_NORMED)
                same[part] = likeness.max() > SAME_SHAPE
        return same


def _is_line(change: Plane) -> bool:
    """Whether it all runs one way, as a rule, a fold or the page's edge does."""
    slopes = np.reshape([cv2.Sobel(change, -1, dx, 1 - dx) for dx in (0, 1)], (2, -1))
    least, most = np.linalg.eigvalsh(slopes @ slopes.T)
    return bool(least < 0.15 * most)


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
    short = min(cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1]) + 1
    size = float(np.clip(short, height_px, 2 * height_px))
    covered = widened(np.pad(mask, math.ceil(size)), size)
    return max(float(covered.sum()) / (size + min(short, size)) - size, 0) / (0.7 * size) + 0.3
