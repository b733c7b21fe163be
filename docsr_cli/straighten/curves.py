"""Curves on a page that would be straight if it were flat: its lines of text, its rules and its edges."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.straighten.skew import peak_offset

# In letter heights:
SHORTEST_LINE, SHORTEST_RULE = 6, 14  # shorter ones are too unsure of their direction, or are stems that line up
SPACING = 4  # between the points of a curve
FAINTEST = 0.012  # a ridge's contrast, as a share of the paper's brightness
STRAY = 6  # errors: a point that is further off its line counts for no more
MOST_POINTS = 700  # in one direction; more slow the fit, and add nothing to it


@dataclass(frozen=True)
class Curve:
    points: Plane  # rows of x and y, in pixels
    axis: int  # the coordinate that is constant along it on the flat page: 1 if it runs across
    error_px: Plane  # of each point


def trace_print(log_grey: Plane, on_sheet: Plane, letter_px: float) -> list[Curve]:
    """The lines of text and the rules of a page that is roughly straight, though perhaps on its side."""
    shrink = max(letter_px / 6, 1)
    small = cv2.resize(log_grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    on_sheet = cv2.resize(on_sheet.view(np.uint8), small.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    height = letter_px / shrink
    planes = {1: (small, on_sheet), 0: (cv2.transpose(small), on_sheet.T)}
    lines = {axis: _ridges(plane, 1.3 * height, 0.4 * height) * mask for axis, (plane, mask) in planes.items()}
    text_axis = max(lines, key=lambda axis: np.square(lines[axis].clip(0, 0.1)).sum())
    plane, mask = planes[1 - text_axis]
    rules = _ridges(plane, 1.3 * height, 0.8)
    rules *= mask & (_ridges(plane, 0.8, 0.8) > 0.4 * rules)  # unbroken
    curves = []
    for axis, ridges, shortest in ((text_axis, lines[text_axis], SHORTEST_LINE), (1 - text_axis, rules, SHORTEST_RULE)):
        for points in _follow(ridges, shortest * height, SPACING * height, round(height)):
            points = (points[:, :: 1 if axis else -1] + 0.5) * shrink - 0.5
            curves.append(Curve(points, axis, np.full(len(points), 0.12 * letter_px)))
    return curves


def _ridges(plane: Plane, along_px: float, across_px: float) -> Plane:
    """How much darker each pixel is than those above and below it, on average along its row."""
    along, across = (cv2.getGaussianKernel(2 * round(2.5 * sigma) + 1, sigma) for sigma in (along_px, across_px))
    curvature = np.convolve(across.ravel(), [1, -2, 1]) * across_px**2
    return cv2.sepFilter2D(plane, -1, along, curvature, borderType=cv2.BORDER_REPLICATE)


def _follow(ridges: Plane, shortest_px: float, spacing_px: float, trimmed_px: int) -> list[Plane]:
    """Points along each crest, without its ends, where ascenders and neighbours pull it aside."""
    strongest = cv2.dilate(ridges, np.ones((2 * trimmed_px + 1, 1), np.uint8))
    crests = (ridges >= cv2.dilate(ridges, np.ones((3, 1), np.uint8))) & (
        ridges > np.maximum(0.4 * strongest, FAINTEST)
    )
    crests[[0, -1]] = False
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(crests.view(np.uint8))
    widths, areas = boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_AREA]
    kept = 1 + np.flatnonzero(((widths > shortest_px) & (areas < 1.05 * widths))[1:])
    spacing_px = max(spacing_px, widths[kept].sum() / MOST_POINTS)
    found = []
    for label in kept[np.argsort(-widths[kept])][: MOST_POINTS // 3]:
        left, top, width, height, _ = boxes[label]
        x, y = np.nonzero(label == labels[top : top + height, left : left + width].T)
        x, y = x + left, y + top
        points = np.c_[x, y + peak_offset(ridges[y - 1, x], ridges[y, x], ridges[y + 1, x])][trimmed_px:-trimmed_px]
        starts = np.linspace(0, len(points), max(round(len(points) / spacing_px), 2) + 1).astype(int)
        found.append(np.add.reduceat(points, starts[:-1]) / np.diff(starts)[:, None])
    return found


def move_curves(curves: list[Curve], move: Callable[[Plane], Plane]) -> list[Curve]:
    if not curves:
        return []
    points = move(np.concatenate([curve.points for curve in curves]))
    parts = np.split(points, np.cumsum([len(curve.points) for curve in curves])[:-1])
    return [replace(curve, points=part) for curve, part in zip(curves, parts, strict=True)]


def crookedness(curves: list[Curve]) -> float:
    """How far the curves' points lie from level or plumb lines, on average, in units of their errors."""
    offsets = [(one.points[:, one.axis] - one.points[:, one.axis].mean()) / one.error_px for one in curves]
    return float(np.abs(np.concatenate(offsets)).clip(0, STRAY).mean()) if offsets else 0.0
