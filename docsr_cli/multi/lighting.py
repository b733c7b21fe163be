"""Bringing a frame's light and sharpening to the first frame's, without copying any of its marks."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean, smooth
from docsr_cli.multi.planes import broad_median, expanded, reduced, square, widened

DARK = 15.0  # grey levels below which a ratio means nothing, and a difference in light is taken as an offset
STEEP = 0.12  # a relative change of light, within two letters, that no lamp makes by itself
CONTRASTS = (-0.6, 0.6)  # how far a frame's local contrast may depart from the first's and still be the same print


def _filled(cells: Plane, known: Plane) -> Plane:
    """With what is not known continued from what is."""
    if known.all() or not known.any():
        return cells
    weight = known.astype(np.float32)
    around = (smooth(cells * weight, 3) + 1e-4 * np.median(cells[known])) / (smooth(weight, 3) + 1e-4)
    return np.where(known, cells, around).astype(np.float32)


def alike(theirs: Plane, ours: Plane, extra_blur: float) -> tuple[Plane, Plane]:
    """Two frames at one blur, given the variance by which that of `theirs` is larger."""
    a, b = (smooth(plane, math.sqrt(max(more, 0) + 0.3)) for plane, more in ((theirs, -extra_blur), (ours, extra_blur)))
    return a, b


def shading(theirs: Plane, ours: Plane, valid: Plane, cell: int) -> tuple[Plane, Plane]:
    """The gain and offset, on cells of `cell` pixels, that take one frame's light to another's.

    They are medians over a few letters' width, so they follow the edge of a shadow and pass over a stroke.
    """
    known = reduced(valid.astype(np.float32), cell) > 0.99
    a, b = reduced(theirs, cell), reduced(ours, cell)
    gain = np.exp(broad_median(_filled(np.log(np.maximum(a * b + DARK**2, 1) / (a * a + DARK**2)), known), 0.02))
    offset = broad_median(_filled(b - a * gain, known), 1.5)
    return smooth(gain, 1), smooth(offset, 1)


@dataclass(frozen=True)
class Lit:
    """Where a difference between two frames may be the light's doing."""

    even: Plane  # False at the edge of a shadow or a reflection
    glare: Plane  # True where a reflection has burnt out one of them

    @classmethod
    def of(cls, gain: Plane, theirs: Plane, ours: Plane, valid: Plane, cell: int) -> Lit:
        """From the `gain` that `shading` found."""
        ratio = np.log(gain / np.median(gain[reduced(valid.astype(np.float32), cell) > 0]))
        uneven = cv2.morphologyEx(ratio, cv2.MORPH_GRADIENT, square(9)) > STEEP
        glare = np.zeros_like(uneven)
        for sign, plane in ((-1, theirs), (1, ours)):
            level = cv2.medianBlur(cv2.dilate(reduced(plane, cell), square(3)), 5)
            glare |= (sign * ratio > STEEP / 2) & (
                level > max(0.93 * WHITE, np.median(level[level >= level.max() / 2]) + 10)
            )
        uneven, glare = (expanded(m.astype(np.float32), ours.shape, cell) > 0.5 for m in (uneven, widened(glare, 9)))
        return cls(~uneven, glare)


@dataclass(frozen=True)
class Rendering:
    """How a frame draws the same print differently from the first, as planes to subtract from it."""

    tone: Plane  # contrast, glare and the tone curve
    focus: Plane  # blur, shake and sharpening
    contrast: Plane  # its local contrast over the first frame's


class PrintModel:
    """The ways in which a camera can change the look of a page without changing what is on it."""

    def __init__(self, page: Plane, compare_px: float, cell: int) -> None:
        near, far = smooth(page, compare_px), smooth(page, 2.5 * compare_px)
        level = smooth(reduced(page, cell), 2)
        marks = page - expanded(level, page.shape, cell)
        bends = [cv2.Sobel(near, -1, *order, ksize=3) for order in ((2, 0), (0, 2), (1, 1))]
        curve = marks * marks / np.float32(100)
        curve -= expanded(smooth(reduced(curve, cell), 2), page.shape, cell)
        self._tone_terms, self._focus_terms = [marks, curve], [near - page, far - page, bends[0] - bends[1], bends[2]]
        self._terms = [smooth(term, compare_px) for term in self._tone_terms + self._focus_terms]
        self._cell, self._thin = cell, max(int((page.size / 30_000) ** 0.5), 1)
        self._design = np.stack([term[:: self._thin, :: self._thin].ravel() for term in self._terms])
        marks, softening = self._terms[0], self._terms[2]
        self._products = [reduced(a * b, cell) for a, b in ((marks, marks), (marks, softening), (softening, softening))]

    def fit(self, difference: Plane, valid: Plane) -> tuple[Rendering, Plane]:
        """What explains a smoothed difference from the first frame, and the rest of that difference."""
        cell, shape = self._cell, difference.shape
        target, seen = (plane[:: self._thin, :: self._thin].ravel() for plane in (difference, valid))
        factors = np.zeros(len(self._terms), np.float32)
        for _ in range(3):
            miss = np.abs(target - factors @ self._design)
            usual = 2 * float(np.percentile(miss[seen], 85) if seen.any() else 0) + 1
            weighted = self._design * (seen / (1 + (miss / usual) ** 2) ** 2).astype(np.float32)
            normal = (weighted @ self._design.T).astype(float)
            normal += np.diag(0.003 * normal.diagonal() + 0.5 * len(target))
            factors = np.linalg.solve(normal, weighted @ target).astype(np.float32)
        rest = (difference - _combined(self._terms, factors)) * valid
        gain, blur = self._local(rest, valid)
        gain, blur = expanded(gain, shape, cell), expanded(blur, shape, cell)
        rest -= gain * self._terms[0] + blur * self._terms[2]
        veil = expanded(smooth(broad_median(reduced(rest * valid, cell // 2), 1), 1), shape, cell // 2)
        tone = _combined(self._tone_terms, factors[:2]) + gain * self._tone_terms[0] + veil
        focus = _combined(self._focus_terms, factors[2:]) + blur * self._focus_terms[0]
        return Rendering(tone, focus, 1 + factors[0] + gain), (rest - veil) * valid

    def _local(self, rest: Plane, valid: Plane) -> tuple[Plane, Plane]:
        """Contrast and blur around each cell, learned only from print that the frame shows in the same shape."""
        cell = self._cell
        mm, ms, ss = self._products
        rm, rs, rr = (reduced(rest * term, cell) for term in (self._terms[0], self._terms[2], rest))
        ours, cross, theirs = (local_mean(moment, 3) for moment in (mm, mm + rm, mm + 2 * rm + rr))
        alike = (np.maximum(cross, 0) ** 2 / (ours * np.maximum(theirs, 0.1 * ours) + 1)).clip(0, 1) ** 4
        alike *= reduced(valid.astype(np.float32), cell) > 0.99
        ridges = [0.03 * float(moment.mean()) + 0.5 for moment in (mm, ss)]
        mm, ms, ss, rm, rs = (smooth(moment * alike, 4) for moment in (mm, ms, ss, rm, rs))
        mm, ss = mm + ridges[0], ss + 2 * ridges[1]
        determinant = mm * ss - ms * ms
        return ((rm * ss - rs * ms) / determinant).clip(*CONTRASTS), ((rs * mm - rm * ms) / determinant).clip(-2, 2)


def _combined(terms: list[Plane], factors: Plane) -> Plane:
    total = terms[0] * factors[0]
    for term, factor in zip(terms[1:], factors[1:], strict=True):
        cv2.scaleAdd(term, float(factor), total, total)
    return total
