"""Step 2, compare: where a frame shows other marks than the first, and whether it is another page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean, smooth
from docsr_cli.image.tiling import Tile, Window, placed
from docsr_cli.multi.comparer import Verdict, judge
from docsr_cli.multi.motion import Motion
from docsr_cli.multi.planes import narrowed, slopes_of, widened

DOUBT, SURE = (
    0.35,
    0.9,
)  # the probabilities of a difference from which a frame is left out, and from which it is reported
FEW_LETTERS, FEW_MARKS = 3.5, 6  # more letters replaced, or more separate marks added or missing, make another page
DUST = 0.15  # of a letter's square; an added mark that covers less is left out without a word
BENT_PX = 2.0  # a field that strays this far from a gentle curl may have lost its way somewhere


@dataclass(frozen=True)
class Difference:
    """A place where a frame shows something else than the first."""

    box: Window  # on the first frame
    replaced: float = 0.0  # the letters' worth of print that stands where the first frame has other print
    is_mark: bool = False  # whether it is at least a letter's size


def is_another_page(differences: list[Difference]) -> bool:
    """A signature, a stamp or a corrected digit leaves it the same page. Other entries in a form do not."""
    return sum(d.replaced for d in differences) > FEW_LETTERS or sum(d.is_mark for d in differences) > FEW_MARKS


def in_page(differences: Sequence[Difference], tile: Tile) -> list[Difference]:
    """Of the differences in a tile's `outer`, those that are centred in its core, counted from the page's corner."""
    moved = (replace(difference, box=placed(difference.box, tile.outer)) for difference in differences)
    return [
        difference
        for difference in moved
        if all(c.start <= (b.start + b.stop) / 2 < c.stop for c, b in zip(tile.core, difference.box, strict=True))
    ]


@dataclass(frozen=True)
class Record:
    """A section of the first frame, ready to have other frames compared with it."""

    view: Plane
    sheet: Plane  # differences beyond it are the desk's
    printed: Plane
    letter_px: float

    @classmethod
    def of(cls, view: Plane, sheet: Plane) -> Record:
        """The letters' height is from the connected marks. Those may be words, so it is their shorter side."""
        marks = np.abs(view - cv2.medianBlur(view.clip(0, WHITE).astype(np.uint8), 25)) * sheet
        printed = marks > max(0.4 * float(np.percentile(marks[::2, ::2], 99.8)), 12)
        sides = np.min(cv2.connectedComponentsWithStats(printed.view(np.uint8))[2][1:, 2:4], 1)
        heights = sides[(sides >= 3) & (sides < min(view.shape) / 4)]
        return cls(view, sheet, printed, float(np.clip(np.percentile(heights, 70), 6, 48)) if heights.size else 8.0)

    def compare(self, view: Plane, valid: Plane, motion: Motion | None = None) -> tuple[Plane, list[Difference]]:
        """The mask of where an aligned view may be used, and the differences that a reader would see.

        Half of one digit and half of another would be a third, so half a letter around any doubt is left out too.
        """
        verdicts = judge(self.view, view)
        doubted = (verdicts[Verdict.SAME] < 1 - DOUBT) & valid
        usable = valid & ~widened(doubted, self.letter_px / 2 + 1)
        changed = (verdicts[Verdict.ADDED] + verdicts[Verdict.REPLACED]) * (narrowed(valid, 9) & self.sheet)
        if changed.max() < SURE:
            return usable, []
        if motion and motion.bent_px(self.printed) > BENT_PX:
            changed *= self._is_anchored(doubted)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(widened(changed > 0.5, self.letter_px).view(np.uint8))
        found = []
        for label in np.unique(labels[changed > SURE]):
            left, top, width, height, _ = stats[label].tolist()
            box = slice(top, top + height), slice(left, left + width)
            own = (labels[box] == label) & (changed[box] > 0.5)
            change, replaced = view[box] - self.view[box], own & (verdicts[Verdict.REPLACED][box] > 0.7)
            darker, lighter = (np.maximum(sign * change[own], 0) for sign in (-1, 1))
            is_mark = bool((darker + lighter > max(darker.max(), lighter.max()) / 2).sum() > DUST * self.letter_px**2)
            if (is_mark or replaced.any()) and not _is_line(change, own):
                exchanged = min(darker.max(), lighter.max()) > 0.4 * max(darker.max(), lighter.max())  # dust only adds
                found.append(Difference(box, self._letters_in(replaced) * exchanged, is_mark))
        return usable, found

    def _is_anchored(self, doubted: Plane) -> Plane:
        """Where most of the print within a few letters matches, which shows that the frame is in its place there."""
        side = round(8 * self.letter_px)
        lost, matched = (local_mean((self.printed & part).astype(np.float32), side) for part in (doubted, ~doubted))
        return matched > lost

    def _letters_in(self, mask: Plane) -> float:
        """How many letters would cover it, however it is turned."""
        if not mask.any():
            return 0.0
        short = min(cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1]) + 1
        size = float(np.clip(short - 2, self.letter_px, 2 * self.letter_px))
        covered = widened(np.pad(mask, math.ceil(size)), size)
        return max(float(covered.sum()) / (size + min(short, size + 2)) - size - 2, 0) / (0.7 * size) + 0.3


def _is_line(change: Plane, where: Plane) -> bool:
    """Whether it all runs one way, as a crease or the page's edge does."""
    slopes = slopes_of(smooth(change, 1))[:, where]
    least, most = np.linalg.eigvalsh(slopes @ slopes.T)
    return bool(least < 0.15 * most)
