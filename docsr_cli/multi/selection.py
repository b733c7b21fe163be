"""Which frames to use: those that show the same page, once each, and can add to the first."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import WHITE, Plane, inside
from docsr_cli.image.result import Box, FrameReport, places
from docsr_cli.image.tiling import Workers
from docsr_cli.multi.comparison import Difference, is_another_page
from docsr_cli.multi.frames import Frame
from docsr_cli.multi.matching import Pyramid
from docsr_cli.multi.motion import Motion, axes_of, whole
from docsr_cli.multi.planes import read_at
from docsr_cli.multi.registration import LEAST_OVERLAP, Registration, register
from docsr_cli.network.guide import Guide, tune_guide
from docsr_cli.settings import Scanner

SAME_PAGE = 0.35  # likeness; two pages of one book stay under 0.2, and heavily aliased frames of one page over 0.5
BLURRED = 2.1  # times the first frame's blur, beyond which a frame has nothing to add
CLIPPED = WHITE - 4  # JPEG leaves white this far below white


class Selection:
    """The frames that are in use, and what has been found out about every input so far."""

    def __init__(self, frames: list[Frame], reports: list[FrameReport], mismatched: set[int], others: int) -> None:
        self.frames = frames  # the first, and those that can add to it
        self._reports, self._mismatched = reports, mismatched  # by input; the inputs that are not of this page
        self._others = others  # how many inputs there are besides the first and duplicates
        self._differences: list[list[Difference]] = [[] for _ in reports]
        self._shares = np.zeros(len(reports))
        self._check_one_page()

    def admit(self, found: Mapping[int, list[Difference]]) -> bool:
        """Note each frame's differences in one more section. False if any is thereby found to be of another page."""
        mismatched = {k for k, more in found.items() if is_another_page(self._differences[k] + more)}
        for k in mismatched or found:
            self._differences[k] += found[k]
        for k in mismatched:
            cause = f"it differs from the first frame {places(self._boxes(k))}"
            self._reports[k] = replace(self._reports[k], left_out=cause)
        self._mismatched |= mismatched
        self.frames = [frame for frame in self.frames if frame.number not in mismatched]
        self._check_one_page()
        return not mismatched

    def credit(self, shares: Plane) -> None:
        """Add what each of `frames` made up of one section."""
        self._shares[[frame.number for frame in self.frames]] += shares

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
        if self._mismatched and 2 * len(self._mismatched) >= self._others:
            causes = "; ".join(f"frame {k + 1}: {self._reports[k].left_out}" for k in sorted(self._mismatched))
            raise DocsrError(
                f"{len(self._mismatched)} of the {self._others} other frames do not match the first ({causes}); "
                "give scans of one page, or use upscale-single for different pages"
            )


def select(pages: Sequence[Plane], first: Pyramid, guide: Guide, scanner: Scanner, workers: Workers) -> Selection:
    """Register every frame on the first, whose pyramid and guide are given, and tune the network to each."""
    centre, noise = (np.array(first.shape) - 1) / 2, guide.model.noise
    digests = [(page.shape, hashlib.sha256(np.ascontiguousarray(page).data).digest()) for page in pages]
    originals = [digests.index(digest) for digest in digests]

    def examine(k: int) -> tuple[Frame | None, FrameReport, bool]:
        if originals[k] != k:
            return None, FrameReport(left_out=f"it is a duplicate of frame {originals[k] + 1}"), False
        if not k:
            return Frame(0, pages[0], Motion.flat(first.shape, np.eye(3)), 1, guide, guide.model), FrameReport(), False
        grey = luminance(pages[k])
        pyramid = Pyramid.of(grey)
        registration = register(first, pyramid, noise)
        if cause := _mismatch(registration, first, pyramid, noise):
            return None, FrameReport(left_out=cause), True
        motion, own = registration.motion, tune_guide(grey, guide.network, scanner)
        there, turn, zoom = motion.around(centre)
        if own.bilevel:
            cause = None if guide.bilevel else "it is 1-bit, and the first frame has greys"
        elif not guide.bilevel and _is_overexposed(grey, motion, first.levels[0]):
            cause = "it is overexposed"
        elif own.model.spread / zoom**2 > BLURRED**2 * max(guide.model.spread, 0.2):
            cause = "it is much more blurred than the first frame"
        down, right = (there - centre).tolist()
        frame = None if cause else Frame(k, pages[k], motion, zoom, own, own.model)
        return frame, FrameReport((down, right), turn, left_out=cause, zoom=zoom), False

    frames, reports, mismatches = zip(*workers.map(examine, range(len(pages))), strict=True)
    mismatched = {k for k, mismatch in enumerate(mismatches) if mismatch}
    return Selection([frame for frame in frames if frame], list(reports), mismatched, len(set(originals)) - 1)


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


def _is_overexposed(grey: Plane, motion: Motion, first: Plane) -> bool:
    """Whether it is mostly white where the first frame shows the light greys that thin strokes are made of."""
    positions = motion.to_frame(axes_of(whole(first.shape), 3))
    valid = inside(positions[0], positions[1], grey.shape)
    if not valid.any():
        return False
    ours, theirs = first[::3, ::3][valid], read_at(grey, positions)[valid]
    ink, paper = np.percentile(ours, [1, 90])
    greys = np.abs(paper - ours - 0.2 * (paper - ink)) < 0.05 * (paper - ink)
    return bool(paper - ink > 30 and greys.any() and np.median(theirs[greys]) > CLIPPED)
