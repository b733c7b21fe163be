"""Flattening a photographed sheet: a plane first, then its curl and folds, and then the cut around it."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import Plane, inside
from docsr_cli.straighten.curves import Curve
from docsr_cli.straighten.outline import Outline
from docsr_cli.straighten.surface import UNIT_SQUARE, Surface, fit_surface
from docsr_cli.straighten.view import View
from docsr_cli.straighten.warp import Warp

COARSE, FINE = 6, 12  # control points a side; more follow sharper folds, at the sixth power of the cost
MARGIN = 0.03  # of the sheet, kept beyond where the network ends it if no edge shows there
HINT_ERROR = 0.006  # of the image: how far the network's side may be from a straight one
INSET = 0.002  # of the sheet, trimmed from each edge so that no desk shows


@dataclass(frozen=True)
class Flattening:
    warp: Warp
    lines: list[Curve]  # of the print, as it was last traced


def flatten(
    view: View, outline: Outline, turn: Warp, lines: list[Curve], letter_px: float, *, follows_edges: bool = True
) -> Flattening:
    """From the sheet's outline, and the `lines` that were traced on the page after `turn` alone."""
    corners, sides = _in_line_with(outline, turn)
    sides = [side if follows_edges else None for side in sides]
    edges = [side for side in sides if side]
    hints = [_hint(corners, k, view.shape) for k, side in enumerate(sides) if not side and follows_edges]
    surface = Surface.through(corners, view.shape, COARSE)
    is_whole, edges = len(edges) == len(sides), edges + [hint for hint in hints if hint]
    if is_whole:
        surface = fit_surface(surface, edges, steps=5, stiffness=3)
    elif edges or lines:
        surface = fit_surface(surface, edges + lines, steps=7, stiffness=3)
    for count, steps in ((COARSE + 2, 4), (FINE, 4)):
        surface = surface.over(*_bounds(surface, sides, outline.rim), count)
        lines = view.trace(_warp(surface, np.zeros(2), np.ones(2)), letter_px)
        if edges or lines:
            surface = fit_surface(surface, edges + lines, steps=steps)
    return Flattening(_warp(surface, *_bounds(surface, sides, outline.rim)), lines)


def _in_line_with(outline: Outline, turn: Warp) -> tuple[Plane, list[Curve | None]]:
    """The corners and the sides, starting from those that `turn` puts at the top."""
    runs = np.diff(turn.from_image(outline.corners[[0, 1, 2, 3, 0]]) * turn.size, axis=0)
    runs = runs - np.roll(runs, 2, 0)
    first = int(np.argmax(runs[:, 0] / np.hypot(*runs.T)))
    sides = outline.sides[first:] + outline.sides[:first]
    return np.roll(outline.corners, -first, 0), [
        side and Curve(side.points, 1 - k % 2, side.error_px) for k, side in enumerate(sides)
    ]


def _hint(corners: Plane, side: int, shape: tuple[int, int]) -> Curve | None:
    """Where a side shows no clear edge, the network's quadrilateral says how it runs, unless the frame ends it."""
    points = np.linspace(corners[side], corners[(side + 1) % 4], 9)
    if inside(points[:, 1], points[:, 0], shape, MARGIN * max(shape)).mean() < 0.5:
        return None
    return Curve(points, 1 - side % 2, np.full(len(points), HINT_ERROR * max(shape)))


def _bounds(surface: Surface, sides: list[Curve | None], rim: Plane) -> tuple[Plane, Plane]:
    """The sheet's least and greatest flat places. Where it has no clear edge, all that may be paper is taken."""
    wider = (rim.mean(0) + (rim - rim.mean(0)) * (1 + 2 * MARGIN)).clip(0, np.subtract(surface.shape[::-1], 1))
    flat = surface.to_flat(wider).clip(-1, 2)
    bounds = [flat[:, 1].min(), flat[:, 0].max(), flat[:, 1].max(), flat[:, 0].min()]
    for k, (side, inwards) in enumerate(zip(sides, (1, -1, -1, 1), strict=True)):
        if side:
            bounds[k] = np.median(surface.to_flat(side.points)[:, side.axis]) + inwards * INSET
    top, right, bottom, left = bounds
    return np.array([left, top]), np.maximum([right, bottom], [left + 0.1, top + 0.1])


def _warp(surface: Surface, low: Plane, high: Plane) -> Warp:
    """The result has as many pixels as the sheet has in the image."""
    (width, height), (left, top) = high - low, low
    x, y = surface.to_image(low + (high - low) * UNIT_SQUARE).T
    area = np.clip(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2, 64, 2 * np.prod(surface.shape))
    ratio = np.clip(surface.proportions * width / height, 1 / 30, 30)
    size = float(np.sqrt(area * ratio)), float(np.sqrt(area / ratio))
    return Warp(np.array([[width, 0, left], [0, height, top], [0, 0, 1]]), surface.shape, size, surface)
