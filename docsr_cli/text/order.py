"""Reading order: columns of prose one after another, and everything else row by row."""

from collections.abc import Sequence

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.text.detection import Band

PROSE_LENGTH = 7  # heights. Shorter lines are labels or cells, which belong with the others in their row
COLUMN_LINES = 2  # of prose on each side make a gutter
INSET_SHARE = 0.3  # of the lines beside it: a caption that the columns flow around. More is a column itself
type Rows = list[list[int]]


def order_bands(bands: Sequence[Band], direction: Plane) -> list[Rows]:
    """Blocks of rows of the bands' indexes. Bands that do not run in the page's direction come last."""
    axes = np.array([direction, (-direction[1], direction[0])])
    ends = np.array([band.spine[[0, -1]] @ axes.T for band in bands]).reshape(-1, 2, 2)
    heights = np.array([band.height for band in bands])
    margin = np.minimum(heights / 2, (ends[:, 1, 0] - ends[:, 0, 0]) / 3)  # a band is longer than its letters
    left, right, middle = ends[:, 0, 0] + margin, ends[:, 1, 0] - margin, ends[:, :, 1].mean(1)
    is_along = np.array([band.direction @ direction > 0.7 for band in bands], bool)
    is_prose = right - left > (PROSE_LENGTH - 1) * heights
    beside = (abs(middle[:, None] - middle) < heights[:, None]) & is_prose
    is_flanked = (beside & (right < left[:, None])).any(1) & (beside & (left > right[:, None])).any(1)

    def find_columns(members: Plane) -> list[Plane] | None:
        """What lies above the best gutter, to its left, to its right, inset between those, and below it."""
        best, parts = COLUMN_LINES - 1, None
        unit = np.median(heights[members]) / 4
        for gutter in np.unique(np.ceil(right[members[is_prose[members]]] / unit)) * unit:
            is_left, is_right = right[members] <= gutter, left[members] > gutter
            is_across = ~is_left & ~is_right
            crossings = np.r_[-1, np.flatnonzero(is_across & ~is_flanked[members]), len(members)]
            for gap in np.flatnonzero(np.diff(crossings) > 2 * best + 2):
                run = np.arange(crossings[gap] + 1, crossings[gap + 1])
                if not len(prose := members[run[is_prose[members[run]]]]):
                    continue
                reach = 2 * heights[prose].mean()  # for a heading, and for the short end of a paragraph
                run = run[abs(middle[members[run]] - middle[prose[[0, -1]]].mean()) < np.ptp(middle[prose]) / 2 + reach]
                sides = members[run[is_left[run]]], members[run[is_right[run]]]
                lines = min(is_prose[side].sum() for side in sides)
                inset = members[run[is_across[run]]]
                if (
                    lines > best
                    and len(inset) <= INSET_SHARE * lines
                    and all(is_prose[side].mean() >= 0.5 for side in sides)
                ):
                    best, parts = lines, [members[: run[0]], *sides, inset, members[run[-1] + 1 :]]
        return parts

    def continues(row: list[int], index: int) -> bool:
        gaps = np.maximum(left[row] - right[index], left[index] - right[row])
        nearest = row[gaps.argmin()]
        first, second = sorted((nearest, index), key=left.__getitem__)
        offset = abs(ends[first, 1, 1] - ends[second, 0, 1])
        return gaps.min() > -heights[index] / 2 and offset < 0.45 * min(heights[nearest], heights[index])

    def group_rows(members: Plane) -> Rows:
        rows: Rows = []
        for index in members.tolist():
            if row := next((row for row in rows[-3:] if continues(row, index)), None):
                row.append(index)
            else:
                rows.append([index])
        return [sorted(row, key=left.__getitem__) for row in rows]

    downwards = np.argsort(middle, kind="stable")
    blocks, waiting = [], [downwards[is_along[downwards]]]
    while waiting:
        if not len(members := waiting.pop()):
            continue
        if parts := find_columns(members):
            waiting += parts[::-1]
        else:
            blocks.append(group_rows(members))
    return blocks + [[[index]] for index in downwards[~is_along[downwards]].tolist()]
