"""The edges of a sheet. The network says roughly where they are, and the image's own contrast says exactly."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, inside, resize, smooth
from docsr_cli.straighten.curves import Curve

SMALLEST = 0.04  # of the image: less paper than that is no sheet
# In shares of the sheet's size:
REACH = 0.16  # how far an edge may bow from the quadrilateral around the sheet
SLACK = 0.012  # how far the network's edge is from the true one
EDGE_ERROR = 0.001  # how far a clear edge is from a straight line on the flat sheet
STEP_PX, STEEPEST_PX = 4, 3  # an edge is followed in such steps, and may move aside so much in each
TURN_COST = 0.12  # against an edge's score of about 1 a step; less follows the desk's grain, more cuts corners
FAINT_EDGE = 0.01  # a change of brightness from pixel to pixel that is about as likely to be grain
MOST_DOUBT = 0.45  # from 0 to 2: an edge that is fainter, or of which the network is less sure, is not used
SHORTEST_RUN = 0.1  # of a side: a shorter clear stretch may be a rule or a shadow
POINTS = 36  # along a side


@dataclass(frozen=True)
class Outline:
    corners: Plane  # of a quadrilateral around the sheet's visible part, clockwise from the top left
    sides: tuple[Curve | None, ...]  # top, right, bottom and left; None for one that is out of the frame, or unclear
    rim: Plane  # points around the visible part, by the network
    cover: float  # the share of the image that it fills


def find_outline(log_colour: Plane, sheet: Plane) -> Outline | None:
    """Of the largest sheet in the network's map."""
    shape = log_colour.shape[:2]
    likely = resize(sheet, shape, cv2.INTER_LINEAR)
    contours = cv2.findContours((likely > 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rim = max(contours, key=cv2.contourArea, default=np.zeros((1, 1, 2), np.int32))
    area = cv2.contourArea(rim)
    if area < SMALLEST * likely.size or len(hull := cv2.convexHull(rim)) < 4:
        return None
    corners = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(4, 2).astype(float)
    corners = corners if cv2.contourArea(corners.astype(np.float32), oriented=True) > 0 else corners[::-1]
    runs = np.roll(corners, -1, 0) - corners
    corners = np.roll(corners, -np.argmax(runs[:, 0] / np.hypot(*runs.T)), 0)
    sides = (_trace_side(log_colour, likely, corners[k], corners[(k + 1) % 4], area**0.5, 1 - k % 2) for k in range(4))
    return Outline(corners, tuple(sides), rim[:, 0].astype(float), area / likely.size)


def _trace_side(log_colour: Plane, likely: Plane, start: Plane, end: Plane, size_px: float, axis: int) -> Curve | None:
    length = float(np.hypot(*(end - start)))
    if length < POINTS * STEP_PX:
        return None
    along = (end - start) / length
    offsets = np.arange(-round(REACH * size_px), round(REACH * size_px / 4))[:, None] * (along[1], -along[0])
    places = (start + np.arange(0, length, STEP_PX / 2)[:, None, None] * along + offsets).astype(np.float32)

    def band(plane: Plane) -> Plane:
        """A row for each step along the side; the columns run outwards."""
        return cv2.remap(plane, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    change = np.atleast_3d(cv2.Sobel(band(log_colour), -1, 1, 0, scale=1 / 8))[::2]
    places, likely_band = places[::2], band(likely)[::2]
    falls = -cv2.Sobel((likely_band > 0.5).astype(np.float32), -1, 1, 0, scale=1 / 8)
    in_frame = inside(places[..., 1], places[..., 0], likely.shape, 1.5)
    contrast = np.sqrt(np.einsum("ijk,ijk->ij", change, change) / change.shape[2]) * in_frame
    slack_px = SLACK * size_px
    expected = cv2.GaussianBlur(falls.clip(0) * in_frame, (0, 0), slack_px, sigmaY=2) * (3 * slack_px)
    path = _best_path(expected.clip(0, 0.7) * (0.3 + np.log1p(contrast / FAINT_EDGE)))
    at = np.arange(len(path)), path
    points = np.c_[tuple(smooth(places[at][None, :, k], 1)[0] for k in range(2))]
    inner, outer = (likely_band[at[0], (path + round(way * slack_px)).clip(0, len(offsets) - 1)] for way in (-2, 2))
    doubt = np.exp(-smooth(contrast[at][None], 2)[0] / FAINT_EDGE) + (1 - inner + outer) ** 2
    error_px = size_px * (EDGE_ERROR + SLACK * doubt)
    is_seen = ((expected[at] > 0.25) & in_frame[at] & (doubt < MOST_DOUBT)).view(np.uint8)
    run = np.ones((2 * round(SHORTEST_RUN * len(path) / 2) + 1, 1), np.uint8)
    seen = np.flatnonzero(cv2.morphologyEx(is_seen, cv2.MORPH_OPEN, run))[3:-3]
    if len(seen) < 0.2 * len(path):
        return None
    chosen = seen[:: max(len(path) // POINTS, 1)]
    return Curve(points[chosen].astype(float), axis, error_px[chosen])


def _best_path(scores: Plane) -> Plane:
    """A column for each row, with the highest total score less the cost of moving aside: dynamic programming."""
    moves = np.arange(-STEEPEST_PX, STEEPEST_PX + 1)
    sources = (np.arange(scores.shape[1])[:, None] + moves).clip(0, scores.shape[1] - 1)
    costs, totals = TURN_COST * np.abs(moves) ** 1.5, [scores[0]]
    for row in scores[1:]:
        totals.append(row + (totals[-1][sources] - costs).max(1))
    path = [int(totals[-1].argmax())]
    for total in totals[-2::-1]:
        path.append(sources[path[-1], (total[sources[path[-1]]] - costs).argmax()])
    return np.array(path[::-1])
