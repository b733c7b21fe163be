"""Bringing a frame's light and sharpening to the first frame's, without copying any of its marks."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, local_mean, resize, smooth

DARK = 15.0  # grey levels below which a ratio means nothing, and a difference in light is taken as an offset
CONTRASTS = (-0.6, 0.6)  # how far a frame's local contrast may depart from the first's and still be the same print


def reduced(plane: Plane, cell: int) -> Plane:
    """The means of blocks of about `cell` pixels a side."""
    rows, columns = (max(side // cell, 1) for side in plane.shape[:2])
    whole = plane[: rows * cell, : columns * cell]
    return resize(whole, (rows, columns), cv2.INTER_AREA)


def expanded(cells: Plane, shape: tuple[int, ...], cell: int) -> Plane:
    """The inverse of `reduced`, by linear interpolation."""
    padded = cv2.copyMakeBorder(cells, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, None, fx=cell, fy=cell)[: shape[0], : shape[1]]


def _filled(cells: Plane, known: Plane) -> Plane:
    """With what is not known continued from what is."""
    if known.all() or not known.any():
        return cells
    weight = known.astype(np.float32)
    around = (smooth(cells * weight, 3) + 1e-4 * np.median(cells[known])) / (smooth(weight, 3) + 1e-4)
    return np.where(known, cells, around).astype(np.float32)


def broad_median(cells: Plane) -> Plane:
    """The median over about ten cells a side, on cells twice as large."""
    return cv2.medianBlur(reduced(cv2.medianBlur(cells, 5), 2), 5)


def shading(theirs: Plane, ours: Plane, valid: Plane, cell: int) -> tuple[Plane, Plane]:
    """The gain and offset, on cells of twice `cell` pixels, that take one frame's light to another's.

    They are medians over a few letters' width, so they follow the edge of a shadow and pass over a stroke.
    """
    known = reduced(valid.astype(np.float32), cell) > 0.99
    a, b = reduced(theirs, cell), reduced(ours, cell)
    gain = broad_median(_filled((a * b + DARK**2) / (a * a + DARK**2), known)).clip(0.1, 10)
    return gain, broad_median(_filled(b - a * expanded(gain, a.shape, 2), known))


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
        veil = expanded(broad_median(reduced(rest * valid, cell // 2)), shape, cell)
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
