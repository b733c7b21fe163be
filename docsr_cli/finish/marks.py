"""Telling what was printed or written on a page from grain, show-through and specks.

Lengths are in heights of a small letter. In doubt a mark stays.
"""

import cv2
import numpy as np
from pykdtree.kdtree import KDTree

from docsr_cli.finish.maps import at_size, grey_of, grown, labelled, local_share, morphed, reduced, strongest
from docsr_cli.image.grid import Plane, smooth

STAIN = 12  # levels by which one channel may be darker than the luminance before that counts: yellow ink is light
FIRM = 0.4  # of the print's darkness: a mark that is darker needs no other evidence
FAINTEST_RIDGE = 6.0  # grey levels by which a pencil stroke must be darker than both its sides
RIDGE_SIGMAS = 5.0  # the same in units of the paper's own unevenness, show-through included
PALE_REACH = 1.0  # how far beside pale writing its dots and hairlines are looked for
FILL_LETTER = 8  # pixels to a letter height, where fills are looked for
FAINTEST_FILL = 8  # levels
# Of an edge's rise within a letter, a printed one has so much within a quarter of one. A shape that is both narrow and
# pale needs the second share, as it may be a line of show-through.
SHARP = (0.55, 0.78)
DOT = 0.45  # a mark that is shorter both ways may be a speck
FORMLESS_PX, ROUND = 7, 0.6  # if it is also this small, or fills this much of its square: small print does neither
BESIDE, ABOVE = 2.2, 0.8  # how far from a letter its punctuation and accents may lie
LEADER_PITCH = 5.0  # the widest spacing of dots in a row
STORM = 14  # so many stray dots within `STORM_REACH` are dirt, and there a dot needs more evidence
STORM_REACH = 6.0
STIPPLE = 0.12  # dots that cover more of their surroundings are shading


def darkness(even: Plane) -> Plane:
    """How far each pixel of an evened page is from white."""
    grey = ~grey_of(even)
    if even.ndim == 2:
        return grey
    return cv2.add(grey, np.maximum(cv2.subtract(strongest(~even), grey), STAIN) - STAIN)


def find_marks(dark: Plane, letter_px: float, on_paper: Plane) -> Plane:
    """The cores of all strokes and dots: those that are dark, and those that are faint but sharp.

    Show-through is as pale as pencil, but the paper has blurred it, so it makes no ridge.
    """
    sample = np.s_[::3, ::3]
    papers = dark[sample][on_paper[sample]]
    if not papers.size:
        return np.zeros(dark.shape, bool)
    grain = np.median(papers) + 4 * (np.percentile(papers, 60) - np.percentile(papers, 20))
    inks = papers[papers > grain + 25]
    firm = dark > max(FIRM * np.percentile(inks, 90) if inks.size else 255, grain + 25)
    soft = smooth(dark, max(0.04 * letter_px, 0.6))
    ridge = cv2.subtract(soft, smooth(soft, max(0.13 * letter_px, 1.6)))
    bare = ridge[sample][(on_paper & ~grown(firm, 0.3 * letter_px))[sample]]
    unevenness = np.percentile(bare, 90) / 1.28 if bare.size else 0
    least = max(FAINTEST_RIDGE, RIDGE_SIGMAS * unevenness)
    count, strokes = labelled(firm | (ridge > 0.6 * least) & (soft > 1.5 * least))
    sure = np.zeros(count, bool)
    sure[strokes[firm | (ridge > 1.5 * least) | (ridge > least) & (ridge > soft // 3)]] = True
    sure[0] = False
    # The dots and hairlines of pale writing are paler still, so beside it they need less.
    is_pale = sure.copy()
    is_pale[strokes[firm]] = False
    sure[strokes[grown(is_pale[strokes], 0.4 * letter_px, PALE_REACH * letter_px) & (strokes > 0)]] = True
    return sure[strokes]


def find_fills(dark: Plane, letter_px: float) -> Plane:
    """Shapes too wide to make a ridge, however pale, whose outline is as sharp as print. A stain's is soft."""
    small = cv2.medianBlur(reduced(dark, letter_px / FILL_LETTER), 3)
    narrow, wide = (morphed(small, cv2.MORPH_OPEN, side | 1) for side in (FILL_LETTER // 2, 2 * FILL_LETTER))
    shapes = narrow > FAINTEST_FILL
    step = morphed(morphed(small, cv2.MORPH_GRADIENT, 3), cv2.MORPH_DILATE, 5)
    rise, rim = morphed(small, cv2.MORPH_GRADIENT, FILL_LETTER + 3), shapes & grown(~shapes, 1)

    def mostly(parts: Plane, holds: Plane, where: Plane) -> Plane:
        """The parts in which it holds for most of those pixels."""
        count, labels = labelled(parts)
        return parts & (np.bincount(labels[where], holds[where] - 0.5, count) > 0)[labels]

    solid = mostly(shapes, (wide > FAINTEST_FILL) | (narrow > 5 * FAINTEST_FILL), shapes & ~rim)
    slight, rise = shapes & ~solid, np.where(rise > FAINTEST_FILL, rise, np.inf)
    words = mostly(grown(slight, FILL_LETTER / 2), step > SHARP[1] * rise, rim & slight)
    return at_size(mostly(solid, step > SHARP[0] * rise, rim) | words & slight, dark.shape)


def without_faint_dots(marks: Plane, dark: Plane, letter_px: float) -> Plane:
    """The marks, less dots that are far paler than the letters beside them. In black they would read as stops."""
    count, labels, boxes, centres = cv2.connectedComponentsWithStats(marks.view(np.uint8))
    owner: Plane = labels[marks]
    depth, peak = dark[marks], np.zeros(count, np.uint8)
    np.maximum.at(peak, owner, depth)
    is_dot = boxes[:, 2:4].max(1) < 1.5 * DOT * letter_px
    letters, kept = np.zeros_like(dark), np.zeros_like(marks)
    letters[marks] = depth * ~is_dot[owner]
    x, y = np.rint(np.nan_to_num(centres)).astype(int).T
    beside = morphed(letters, cv2.MORPH_DILATE, int(2 * BESIDE * letter_px) | 1)[y, x]
    kept[marks] = (~is_dot | (peak > FIRM * np.where(beside, beside, np.percentile(peak, 90))))[owner]
    return kept


def without_specks(marks: Plane, dark: Plane, letter_px: float) -> Plane:
    """The marks, less the dots that belong to no letter, no row of dots and no shading."""
    count, labels, boxes, centres = cv2.connectedComponentsWithStats(marks.view(np.uint8))
    if count == 1:
        return marks
    owner: Plane = labels[marks] - 1  # of each inked pixel
    del labels

    def painted(which: Plane) -> Plane:
        mask = np.zeros(marks.shape, bool)
        mask[marks] = which[owner]
        return mask

    (width, height), places = boxes[1:, 2:4].T / letter_px, centres[1:] / letter_px
    x, y = np.rint(centres[1:]).astype(int).T
    extent_px = boxes[1:, 2:4].max(1)
    is_dot = (extent_px < DOT * letter_px) & ((extent_px <= FORMLESS_PX) | (boxes[1:, 4] > ROUND * extent_px**2))
    letters = painted(~is_dot)
    weight = np.bincount(owner, dark[marks]) / _full_stop(letters, dark, letter_px)
    stray = is_dot & ~grown(letters, ABOVE * letter_px)[y, x]
    stray[is_dot] &= ~_in_rows(places[is_dot], weight[is_dot], np.full(is_dot.sum(), 5))
    stormy, speck = _crowded(places, stray), 0.0
    if stormy.any():
        speck = max(np.median(weight[stray]), 0.5)
        is_dot |= stormy & (height < min(DOT, FORMLESS_PX / letter_px)) & (width < 2) & (weight < 1.5)
        letters = painted(~is_dot)
    close = grown(letters, ABOVE * letter_px)[y, x]
    reach = ABOVE * letter_px, BESIDE * letter_px
    near = (grown(letters, *reach) | grown(letters, *reach[::-1]))[y, x]
    is_nil = (weight > 0.8) & (width >= 2 * height)  # a dash alone in a table
    kept = ~is_dot | np.where(
        stormy, (close & (weight > 0.45)) | (near & (weight > 1.4 * speck)), close | (near & (weight > 0.2)) | is_nil
    )
    kept[is_dot] |= _in_rows(places[is_dot], weight[is_dot], np.where(stormy, 6, 3)[is_dot])
    kept |= local_share(painted(is_dot), 4 * letter_px)[y, x] > STIPPLE
    return painted(kept)


def _full_stop(letters: Plane, dark: Plane, letter_px: float) -> float:
    """The ink in a dot as wide as the page's strokes."""
    if not letters.any():
        return 255 * (0.15 * letter_px) ** 2
    outline = np.count_nonzero(letters[1:] != letters[:-1]) + np.count_nonzero(letters[:, 1:] != letters[:, :-1])
    stroke_px = min(float(2.3 * letters.sum() / (outline + 1)), 0.22 * letter_px)
    return float(dark[letters].mean() * stroke_px**2)


def _crowded(places: Plane, stray: Plane) -> Plane:
    if stray.sum() < STORM:
        return np.zeros(len(places), bool)
    return KDTree(places[stray]).query(places, k=STORM)[0][:, -1] < STORM_REACH


def _in_rows(places: Plane, mass: Plane, fewest: Plane) -> Plane:
    """Which dots stand in a row of `fewest` or more like them, evenly spaced: leaders, ellipses and dotted lines."""
    in_row = np.zeros(len(places), bool)
    if len(places) < 3:
        return in_row
    tree, nearest = KDTree(places), min(len(places), 5)
    levelled = places * (1, 10)  # so that a leader's next dot comes before nearer specks
    neighbours = np.hstack([KDTree(points).query(points, k=nearest)[1][:, 1:] for points in (places, levelled)])
    first, second = np.repeat(np.arange(len(places)), neighbours.shape[1]), neighbours.ravel()
    rows = np.c_[first, second][np.hypot(*(places[second] - places[first]).T) < LEADER_PITCH]
    while len(rows) and rows.shape[1] < fewest.max():
        step = (places[rows[:, -1]] - places[rows[:, 0]]) / (rows.shape[1] - 1)
        miss, following = tree.query(places[rows[:, -1]] + step)
        rows = np.c_[rows, following][miss < 0.08 + 0.06 * np.hypot(*step.T)]
        rows = rows[mass[rows].max(1) < 3.5 * mass[rows].min(1)]
        in_row[rows[fewest[rows] <= rows.shape[1]]] = True
    return in_row
