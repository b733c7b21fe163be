"""Finding lines of text, and the height of their small letters, in any script and without reading them.

Stems make the grey level change quickly along a line of text, and hardly at all between lines. So in a narrow strip
of the page the mean of |d grey / dx| has a plateau at each line, as high as the small letters. Rules, shadows and
specks make none, and letters that have run together still do. Each level of an image pyramid finds one octave of sizes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane

STRIP = 12  # pixels of a pyramid level; a profile spans two strips. Wider is steadier, narrower follows more skew
HEIGHTS = (6.0, 12.0)  # the letter heights that a level answers for
SMALLEST = 2.6  # the first level goes down to this
FAINTEST = 0.8  # grey levels a pixel by which a line's stems must stand out from the gaps beside it
GAP_ACTIVITY = 0.62  # of the line's; more lets in textures, less loses noisy or tightly set lines
DOTS = 0.35  # of the usual letter: a lower line of only a few pixels is a row of dots
FEWEST = 6  # pieces of line that make a text


@dataclass(frozen=True)
class Lines:
    """Short pieces of the lines of text on a page, an entry for each. Lengths are in the page's pixels."""

    y: Plane  # the middle of the small letters
    x: Plane
    height: Plane  # of the small letters; of the whole character in a script that has none
    weight: Plane  # its length times its contrast
    vertical: bool  # the lines run down the page
    light_on_dark: bool

    @property
    def letter_px(self) -> float:
        """The height of the small letters in the bulk of the text."""
        return _median(self.height, self.weight)


def find_lines(grey: Plane) -> Lines | None:
    """The text on an 8-bit grey page, or None if it has none."""
    across, down = _pieces(grey), _pieces(cv2.transpose(grey))
    vertical = bool(_evidence(down) > _evidence(across))
    pieces = down if vertical else across
    if len(pieces) < FEWEST:
        return None
    y, x, height, length, darkness = pieces.T
    if vertical:
        y, x = x, y
    sample = grey[::4, ::4]  # the gaps of a stave or a grid can pass for light letters, but leave the page light
    light_on_dark = bool(length @ darkness < 0 and np.median(sample) < sample.mean())
    weight = length * np.abs(darkness)
    lettered = height > min(DOTS * _median(height, weight * height), HEIGHTS[0])
    return Lines(y[lettered], x[lettered], height[lettered], weight[lettered], vertical, light_on_dark)


def _median(values: Plane, weight: Plane) -> float:
    return float(np.quantile(values, 0.5, weights=weight, method="inverted_cdf"))


def _evidence(pieces: Plane) -> float:
    return float(pieces[:, 3] @ np.abs(pieces[:, 4]))


def _pieces(grey: Plane) -> Plane:
    """Rows of y, x, height, length and darkness, for the lines that run across."""
    found, step = [np.empty((0, 5))], 1
    while len(grey) >= 2 * SMALLEST + 4 and grey.shape[1] >= 4 * STRIP:
        pieces = _level_pieces(grey, SMALLEST if step == 1 else HEIGHTS[0])
        found.append((pieces + (0.5, 0.5, 0, 0, 0)) * (step, step, step, step, 1) - (0.5, 0.5, 0, 0, 0))
        even = grey[: len(grey) // 2 * 2, : grey.shape[1] // 2 * 2]
        grey, step = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * step
    return np.concatenate(found)


def _profiles(plane: Plane) -> Plane:
    """The mean across each pair of neighbouring strips: a row for each pair, a column for each row of the page."""
    strips = plane.shape[1] // STRIP
    means: Plane = plane[:, : strips * STRIP].reshape(-1, STRIP).astype(np.float32) @ np.full(
        STRIP, 0.5 / STRIP, np.float32
    )
    means = cv2.transpose(means.reshape(-1, strips))
    return means[1:] + means[:-1]


def _level_pieces(grey: Plane, lowest: float) -> Plane:
    steps, tone = _profiles(cv2.absdiff(grey[:, 2:], grey[:, :-2])) / 2, _profiles(grey[:, 1:-1])
    activity: Plane = cv2.filter2D(steps, -1, np.array([[0.15, 0.7, 0.15]]))
    high, low = cv2.dilate(activity, np.ones((1, 15))), cv2.erode(activity, np.ones((1, 25)))
    above = activity - np.maximum(0.53 * low + 0.47 * high, low + FAINTEST / 2)
    above[:, [0, -1]] = -1
    strip, edge = np.nonzero(np.diff(above > 0))
    crossing = edge + above[strip, edge] / (above[strip, edge] - above[strip, edge + 1])
    strip, middle, height = strip[::2], (crossing[::2] + crossing[1::2]) / 2, crossing[1::2] - crossing[::2]
    sized = (height > 0.75 * lowest) & (height < 1.3 * HEIGHTS[1])
    strip, middle, height = strip[sized], middle[sized], height[sized]

    def at(profiles: Plane, *offsets: float) -> Plane:
        rows = np.rint(middle + np.multiply.outer(offsets, height)).astype(int)
        return profiles[strip, rows.clip(0, len(grey) - 1)]

    core, before, after = (-0.3, 0, 0.3), (-0.7, -0.9, -1.1), (0.7, 0.9, 1.1)
    stems, gaps = at(activity, *core).mean(0), np.maximum(at(activity, *before).min(0), at(activity, *after).min(0))
    ink, papers = at(tone, *core).mean(0), np.array([at(tone, *side[:2]).mean(0) for side in (before, after)])
    darkness = papers.mean(0) - ink
    is_line = (gaps < GAP_ACTIVITY * stems) & (stems - gaps > FAINTEST)
    is_line &= np.abs(darkness) > np.maximum(np.abs(papers[0] - papers[1]), 0.7 * (stems - gaps))  # a ridge, no edge
    strip, middle, height, darkness = (values[is_line] for values in (strip, middle, height, darkness))
    kept = _continued(strip, middle, height, activity.shape) & (height >= lowest) & (height < HEIGHTS[1])
    return np.c_[middle, (strip + 1) * STRIP + 0.5, height, np.full(len(strip), STRIP), darkness][kept]


def _continued(strip: Plane, middle: Plane, height: Plane, shape: tuple[int, ...]) -> Plane:
    """Which pieces have one of their own height beside them, in strips that they do not share."""
    marked, row = np.zeros((shape[0] + 4, shape[1]), np.float32), np.rint(middle).astype(int)
    marked[strip + 2, row] = height
    heights = cv2.dilate(marked, np.ones((1, 5)))
    return np.any([np.abs(heights[strip + side, row] - height) < 0.25 * height for side in (0, 4)], 0)
