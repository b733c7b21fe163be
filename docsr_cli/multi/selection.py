"""Which frames to use: those that show the same page, once each, and can add to the first."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.colour import is_bilevel, luminance
from docsr_cli.image.grid import Plane
from docsr_cli.image.result import Box, FrameReport, places
from docsr_cli.image.tiling import Tile, Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi.agreement import Difference, in_page, is_another_page
from docsr_cli.multi.frames import Frame
from docsr_cli.multi.matching import Pyramid
from docsr_cli.multi.motion import Motion
from docsr_cli.multi.optics import measured
from docsr_cli.multi.registration import LEAST_OVERLAP, Registration, register
from docsr_cli.multi.section import Section

SAME_PAGE = 0.35  # likeness; two pages of one book stay under 0.2, and heavily aliased frames of one page over 0.5
BLURRED = 2.3  # times the first frame's blur, beyond which a frame has nothing to add


class Roster:
    """The frames that are in use, and what has been found out about every input so far."""

    def __init__(self, frames: list[Frame], reports: list[FrameReport], strangers: set[int], others: int) -> None:
        self.frames = frames  # the first, and those that can add to it
        self._reports, self._strangers = reports, strangers  # by input; the inputs that are not of this page
        self._others = others  # how many inputs there are besides the first and duplicates
        self._differences: list[list[Difference]] = [[] for _ in reports]
        self._shares = np.zeros(len(reports))
        self._check_one_page()

    def admits(self, section: Section, tile: Tile) -> bool:
        """Note where the frames differ in a tile's core. False if any is thereby found to be of another page."""
        found = {layer.frame.number: in_page(layer.differences, tile) for layer in section.layers}
        strangers = {k for k, more in found.items() if is_another_page(self._differences[k] + more)}
        for k in strangers or found:
            self._differences[k] += found[k]
        for k in strangers:
            self._reports[k] = replace(
                self._reports[k], left_out=f"it differs from the first frame {places(self._boxes(k))}"
            )
        self._strangers |= strangers
        self.frames = [frame for frame in self.frames if frame.number not in strangers]
        self._check_one_page()
        return not strangers

    def credit(self, section: Section, shares: Plane) -> None:
        self._shares[[layer.frame.number for layer in section.layers]] += shares

    def reports(self) -> tuple[FrameReport, ...]:
        weights = self._shares / self._shares.sum() if self._shares.any() else np.eye(len(self._shares))[0]
        return tuple(
            replace(report, weight=float(weight), differs_at=self._boxes(k))
            for k, (report, weight) in enumerate(zip(self._reports, weights, strict=True))
        )

    def _boxes(self, number: int) -> tuple[Box, ...]:
        """The largest first."""
        boxes = {
            (x.start, y.start, x.stop - x.start, y.stop - y.start)
            for y, x in (d.box for d in self._differences[number])
        }
        return tuple(sorted(boxes, key=lambda box: (-box[2] * box[3], box)))

    def _check_one_page(self) -> None:
        if self._strangers and 2 * len(self._strangers) >= self._others:
            causes = "; ".join(f"frame {k + 1}: {self._reports[k].left_out}" for k in sorted(self._strangers))
            raise DocsrError(
                f"{len(self._strangers)} of the {self._others} other frames do not match the first ({causes}); "
                "give scans of one page, or use upscale-single for different pages"
            )


def select(pages: Sequence[Plane], scanner: ScanModel, workers: Workers) -> Roster:
    """Register every frame on the first, whose scanner is given."""
    first = Pyramid.of(luminance(pages[0]))
    centre, bilevel = (np.array(first.shape) - 1) / 2, is_bilevel(first.levels[0])
    digests = [(page.shape, hashlib.sha256(np.ascontiguousarray(page).data).digest()) for page in pages]
    originals = [digests.index(digest) for digest in digests]

    def examine(k: int) -> tuple[Frame | None, FrameReport, bool]:
        if originals[k] != k:
            return None, FrameReport(left_out=f"it is a duplicate of frame {originals[k] + 1}"), False
        if not k:
            return Frame(0, pages[0], Motion.flat(first.shape, np.eye(3))), FrameReport(), False
        grey = luminance(pages[k])
        pyramid = Pyramid.of(grey)
        registration = register(first, pyramid, scanner.noise)
        if cause := _mismatch(registration, first, pyramid, scanner.noise):
            return None, FrameReport(left_out=cause), True
        there, turn, zoom = registration.motion.around(centre)
        frame, overexposed = measured(first.levels[0], Frame(k, pages[k], registration.motion))
        if is_bilevel(grey):
            cause = None if bilevel else "it is 1-bit, and the first frame has greys"
        elif overexposed and not bilevel:
            cause = "it is overexposed"
        elif frame.extra_blur > (BLURRED**2 - 1) * max(scanner.spread, 0.2):
            cause = "it is much more blurred than the first frame"
        down, right = (there - centre).tolist()
        return None if cause else frame, FrameReport((down, right), turn, left_out=cause, zoom=zoom), False

    found = list(workers.map(examine, range(len(pages))))
    strangers = {k for k, (_, _, strange) in enumerate(found) if strange}
    return Roster([f for f, _, _ in found if f], [report for _, report, _ in found], strangers, len(set(originals)) - 1)


def _mismatch(registration: Registration, first: Pyramid, frame: Pyramid, noise: float) -> str | None:
    if registration.likeness < SAME_PAGE:
        if frame.is_blank(noise) != first.is_blank(noise):
            return (
                "it is blank, or far out of focus" if frame.is_blank(noise) else "it has print, and the first has none"
            )
        return "it does not match the first frame at any turn, from half to twice the distance"
    if registration.overlap < LEAST_OVERLAP:
        return f"only {math.floor(100 * registration.overlap)}% of it overlaps the first frame"
    return None
