"""Step 1, register: guess a frame's motion, refine it by Lucas-Kanade and block matching, and say how well it fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, inside, local_mean
from docsr_cli.inverse.warp import sample
from docsr_cli.multi.matching import CORRELATION_SIDE, Pyramid, detail, guesses, mixed_derivative
from docsr_cli.multi.motion import FLEXIBLE, Axes, Motion, axes_of, whole
from docsr_cli.multi.planes import narrowed, reduced, slopes_of, widened

FINEST_SIDE = 1100  # pixels at most at which a whole frame is refined; each section then goes on at full size
SURE = 0.6  # likeness that ends the search
LEAST_OVERLAP = 0.2
BLOCK, REACH, LIKE = 20, 12, 0.72  # block matching: the side and the search in pixels, and the correlation of a match
FOLD_ROUNDS = 6


@dataclass(frozen=True)
class Registration:
    motion: Motion
    likeness: float = 1.0  # the correlation of its print with the first frame's, where they overlap
    overlap: float = 1.0  # the larger of the shares of each frame that the other shows

    @property
    def merit(self) -> float:
        """A sliver of overlap can match by chance."""
        return self.likeness * min(self.overlap / LEAST_OVERLAP, 1)


def correlation(a: Plane, b: Plane, side: int) -> Plane:
    """From 0 to 1, how alike two planes of detail are around each pixel. Noise, a desk and a smudge are not."""
    return np.clip(2 * local_mean(a * b, side) / (local_mean(a * a + b * b, side) + np.float32(1e-3)), 0, 1)


def register(first: Pyramid, frame: Pyramid, noise: float) -> Registration:
    """How `frame` lies on `first`, by the first guess that holds or else the best."""
    blank = first.is_blank(noise) and frame.is_blank(noise)
    finest = first.level_within(FINEST_SIDE)
    top = min(max(first.level_within(CORRELATION_SIDE), 1), len(first.levels) - 1)
    tried: list[Registration] = []
    for guess in guesses(first, frame):
        stiff = [] if guess.nodes.any() else [1e4, 300, 3]
        tried.append(_judge(_follow(guess, first, frame, top, [*stiff, FLEXIBLE, FLEXIBLE]), first, frame, top))
        if tried[-1].merit > SURE:
            break
        if blank:  # not even a page number to go by
            return Registration(Motion.flat(first.shape, np.eye(3)))
    motion = max(tried, key=lambda registration: registration.merit).motion
    for level in range(max(top - 1, finest), finest - 1, -1):
        motion = _follow(motion, first, frame, level, [FLEXIBLE, None])
    motion = _cross_folds(motion, first, frame, finest)
    return _judge(motion, first, frame, min(top, finest + 1) if max(first.shape) > FINEST_SIDE else finest)


def _lay_over(motion: Motion, first: Pyramid, frame: Pyramid, level: int) -> tuple[Plane, Plane, Axes]:
    """The frame on a level of the first's pyramid, which of those pixels it shows, and their axes."""
    axes = axes_of(whole(first.shape), 2**level)
    zoom = motion.around(np.array(first.shape) / 2)[2]
    source = int(np.clip(round(level + math.log2(max(zoom, 1e-3))), 0, len(frame.levels) - 1))
    positions = motion.to_frame(axes) / np.float32(2**source)
    pixels = frame.levels[source]
    # OpenCV's cubic would misplace the page by up to 0.05 pixels.
    return sample(pixels, *positions), inside(positions[0], positions[1], pixels.shape, 1), axes


def _follow(motion: Motion, first: Pyramid, frame: Pyramid, level: int, stiffnesses: Sequence[float | None]) -> Motion:
    """Lucas-Kanade steps on one level of the pyramid."""
    wanted = detail(first.levels[level])
    slopes = slopes_of(wanted) / 2**level
    for stiffness in stiffnesses:
        laid, valid, axes = _lay_over(motion, first, frame, level)
        laid = detail(laid)
        weight = narrowed(valid, 5) * correlation(wanted, laid, 15) ** 2
        motion = motion.stepped(axes, slopes, wanted - laid, weight, stiffness)
    return motion


def _cross_folds(motion: Motion, first: Pyramid, frame: Pyramid, level: int) -> Motion:
    """The motion, carried into folds and gutters, which move print further than Lucas-Kanade can follow.

    Blocks that do not match are sought nearby. Each round reaches on from those that the last one found.
    """
    wanted, best, most = detail(first.levels[level]), motion, -1
    if min(wanted.shape) < 3 * BLOCK:
        return motion
    power, letters = reduced(wanted * wanted, BLOCK), np.abs(mixed_derivative(wanted)) * first.sheet_on(level)
    printed = (reduced(letters, BLOCK) > letters.mean()) & (power > 0.25)
    centres = (np.indices(power.shape) + 0.5) * BLOCK * 2**level
    for _ in range(FOLD_ROUNDS):
        laid, valid, _ = _lay_over(motion, first, frame, level)
        laid, judged = detail(laid), printed & (reduced(valid.astype(np.float32), BLOCK) > 0.99)
        matching = judged & (reduced(wanted * laid, BLOCK) > LIKE * np.sqrt(power * reduced(laid * laid, BLOCK)))
        if matching.sum() <= most:
            break
        best, most, misses, found = motion, matching.sum(), np.zeros_like(centres), np.zeros_like(matching)
        padded = np.pad(laid, REACH)
        for row, column in np.argwhere(judged & ~matching & widened(matching, 9)):
            top, left = row * BLOCK, column * BLOCK
            around = padded[top : top + BLOCK + 2 * REACH, left : left + BLOCK + 2 * REACH]
            scores = cv2.matchTemplate(around, wanted[top : top + BLOCK, left : left + BLOCK], cv2.TM_CCORR_NORMED)
            misses[:, row, column] = np.subtract(np.unravel_index(scores.argmax(), scores.shape), REACH)
            found[row, column] = scores.max() > LIKE
        if found.sum() < 2 + most / 50:
            break
        known = matching | found
        motion = motion.fitted(centres[:, known], misses[:, known] * 2**level, np.ones(known.sum()), 1.5 * 2**level)
        motion = _follow(motion, first, frame, level, [FLEXIBLE / 5] * 2)
    return best


def _judge(motion: Motion, first: Pyramid, frame: Pyramid, level: int) -> Registration:
    laid, valid, _ = _lay_over(motion, first, frame, level)
    zoom = motion.around(np.array(first.shape) / 2)[2]
    overlap = float(valid.mean()) * max(zoom**2 * math.prod(first.shape) / math.prod(frame.shape), 1)
    if (valid := valid & first.sheet_on(level)).sum() < 16:
        return Registration(motion, 0, overlap)
    a, b = (_clip(mixed_derivative(plane)[valid]) for plane in (laid, first.levels[level]))
    return Registration(motion, float(a @ b / math.sqrt((a @ a + 1e-6) * (b @ b + 1e-6))), overlap)


def _clip(marks: Plane) -> Plane:
    """So that the rim of a thumb does not outvote the print, nor the paper's noise a few marks."""
    size = np.abs(marks)
    floor = min(8 * float(np.percentile(size[::3], 30)), float(size.max()) / 5)
    marked = size[size > 1.5 * floor]
    return np.sign(marks) * np.clip(size - floor, 0, np.percentile(marked, 85) if marked.size else None)
