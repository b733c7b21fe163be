"""Laying a frame over the first: guess its motion, refine that by pyramidal Lucas-Kanade, and say how well it fits."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, inside, local_mean
from docsr_cli.inverse.warp import sample
from docsr_cli.multi.matching import CORRELATION_SIDE, Pyramid, detail, guesses, twist
from docsr_cli.multi.motion import Axes, Motion, axes_of, whole
from docsr_cli.multi.planes import narrowed, reduced, slopes_of, widened

FLEXIBLE = 0.1  # the stiffness at which a field shows how bent the page is
FINEST_SIDE = 1100  # pixels at most at which a whole frame is refined; each section then goes on at full size
SURE = 0.75  # likeness that ends the search
LEAST_OVERLAP = 0.2
BLOCK, REACH, LIKE = 24, 10, 0.72  # block matching: the side and the search in pixels, and the correlation of a match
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


def robust_weights(miss: Plane, valid: Plane) -> Plane:
    """Low where a neighbourhood misses by far more than is usual, as under a smudge."""
    energy = local_mean(miss * miss * valid, 7)
    usual = energy[::4, ::4][valid[::4, ::4] > 0]
    energy /= 6 * float(np.percentile(usual, 80) if usual.size else 0) + 1e-3
    return valid / (1 + energy * energy)


def register(first: Pyramid, frame: Pyramid, noise: float) -> Registration:
    """How `frame` lies on `first`, by the first guess that holds or else the best."""
    if first.is_blank(noise) and frame.is_blank(noise):
        return Registration(Motion.flat(first.shape, np.eye(3)))
    finest = first.level_within(FINEST_SIDE)
    top = min(max(first.level_within(CORRELATION_SIDE), 1), len(first.levels) - 1)
    tried: list[Registration] = []
    for guess in guesses(first, frame):
        stiff: list[float | None] = [] if guess.nodes.any() else [1e4, 1e3, 30]
        motion = _followed(guess, first, frame, top, [*stiff, 3, 0.5, FLEXIBLE])
        tried.append(_judged(motion, first, frame, top))
        if tried[-1].merit > SURE:
            break
    motion = max(tried, key=lambda registration: registration.merit).motion
    for level in range(max(top - 1, finest), finest - 1, -1):
        motion = _followed(motion, first, frame, level, [FLEXIBLE, None, None])
    motion = _over_folds(motion, first, frame, finest)
    return _judged(motion, first, frame, min(top, finest + 1) if max(first.shape) > FINEST_SIDE else finest)


def _laid_over(motion: Motion, first: Pyramid, frame: Pyramid, level: int) -> tuple[Plane, Plane, Axes]:
    """The frame on a level of the first's pyramid, which of those pixels it shows, and their axes."""
    axes = axes_of(whole(first.shape), 2**level)
    zoom = motion.around(np.array(first.shape) / 2)[2]
    source = int(np.clip(round(level + math.log2(max(zoom, 1e-3))), 0, len(frame.levels) - 1))
    positions = motion.to_frame(axes) / np.float32(2**source)
    pixels = frame.levels[source]
    # OpenCV's cubic would misplace the page by up to 0.05 pixels.
    return sample(pixels, *positions), inside(positions[0], positions[1], pixels.shape, 1), axes


def _followed(motion: Motion, first: Pyramid, frame: Pyramid, level: int, stiffnesses: list[float | None]) -> Motion:
    """Lucas-Kanade steps on one level of the pyramid."""
    wanted = detail(first.levels[level])
    slopes = slopes_of(wanted) / 2**level
    for stiffness in stiffnesses:
        laid, valid, axes = _laid_over(motion, first, frame, level)
        miss = wanted - detail(laid)
        valid = narrowed(valid, 5)
        motion = motion.stepped(axes, slopes, miss, robust_weights(miss, valid), stiffness)
    return motion


def _over_folds(motion: Motion, first: Pyramid, frame: Pyramid, level: int) -> Motion:
    """The motion, carried into folds and gutters, which move print further than Lucas-Kanade can follow.

    Blocks that do not match are sought nearby. Each round reaches on from those that the last one found.
    """
    wanted, best, most = detail(first.levels[level]), motion, -1
    if min(wanted.shape) < 3 * BLOCK:
        return motion
    power = reduced(wanted * wanted, BLOCK)
    printed = (reduced(np.abs(twist(wanted)), BLOCK) > 0.5 * np.abs(twist(wanted)).mean()) & (power > 0.25)
    centres = (np.indices(power.shape) + 0.5) * BLOCK * 2**level
    for _ in range(FOLD_ROUNDS):
        laid, valid, _ = _laid_over(motion, first, frame, level)
        laid, judged = detail(laid), printed & (reduced(valid.astype(np.float32), BLOCK) > 0.99)
        matching = reduced(wanted * laid, BLOCK) > LIKE * np.sqrt(power * reduced(laid * laid, BLOCK))
        if (count := int((judged & matching).sum())) <= most:
            break
        best, most, misses, weight = motion, count, np.zeros_like(centres), (judged & matching).astype(float)
        padded = np.pad(laid, REACH)
        for row, column in np.argwhere(judged & ~matching & widened(weight > 0, 7)):
            top, left = row * BLOCK, column * BLOCK
            around = padded[top : top + BLOCK + 2 * REACH, left : left + BLOCK + 2 * REACH]
            scores = cv2.matchTemplate(around, wanted[top : top + BLOCK, left : left + BLOCK], cv2.TM_CCORR_NORMED)
            if scores.max() > LIKE:
                misses[:, row, column] = np.subtract(np.unravel_index(scores.argmax(), scores.shape), REACH)
                weight[row, column] = 1
        if (np.abs(misses).max(0) > 0).sum() < 2:
            break
        points, targets = centres.reshape(2, -1), (motion.field_at(centres) + misses * 2**level).reshape(2, -1)
        for spread in (REACH, REACH / 2, 3, 2, 1.5):  # so that a chance match is let go
            rest = targets - motion.field_at(points)
            trust = weight.ravel() / (1 + (rest**2).sum(0) / (spread * 2**level) ** 2) ** 2
            motion = motion.drawn_to(points, rest, trust, 0.02)
        motion = _followed(motion, first, frame, level, [0.01, None, None])
    return best


def _judged(motion: Motion, first: Pyramid, frame: Pyramid, level: int) -> Registration:
    laid, valid, _ = _laid_over(motion, first, frame, level)
    zoom = motion.around(np.array(first.shape) / 2)[2]
    overlap = float(valid.mean()) * max(zoom**2 * math.prod(first.shape) / math.prod(frame.shape), 1)
    if valid.sum() < 16:
        return Registration(motion, 0, overlap)
    a, b = (_clipped(twist(plane)[valid]) for plane in (laid, first.levels[level]))
    return Registration(motion, float(a @ b / math.sqrt((a @ a + 1e-6) * (b @ b + 1e-6))), overlap)


def _clipped(marks: Plane) -> Plane:
    """So that the rim of a thumb does not outvote the print, nor the paper's noise a few marks."""
    size = np.abs(marks)
    floor = 2 * float(np.percentile(size[::3], 30))
    marked = size[size > 3 * floor]
    return np.sign(marks) * np.clip(size - floor, 0, np.percentile(marked[::3], 85) if marked.size else None)
