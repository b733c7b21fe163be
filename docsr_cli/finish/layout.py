"""What lies where on a page: paper, text, pictures and the scanner's dark border.

The page is looked at in cells a third of a letter high. Closing that small image wipes out the print and leaves the
ground that it is printed on. Light and stains change the ground slowly, whereas pictures and borders have edges: so the
paper is the largest bright region without an edge in it, and whatever else has its colour.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.finish.lines import Lines, find_lines
from docsr_cli.finish.maps import grey_of, grown, labelled, morphed, reduced, spread, strongest
from docsr_cli.image.grid import WHITE, Plane, resize, smooth

CELLS_A_LETTER = 3
USUAL_LETTERS, MOST_LETTERS = 150, 500  # heights along the longer side: assumed without text; the most believed
PRINT_CELLS = 7  # the widest stroke that counts as print; wider follows stains and shadows less closely
EDGE = (0.035, 0.1)  # a step in log brightness over two cells, on even and on mottled paper; more misses pale pictures
TINT = 0.16  # a region that is darker than the paper by less than this, in log brightness, is paper too
DIMMEST_PAPER = 0.2  # of the brightest
SMALLEST_PICTURE = 12  # cells a side
DARK = 0.55  # of the paper: a border is darker
BORDER_GAP = 0.04  # of the page's side: how far in from the edge a thick border may begin


@dataclass(frozen=True)
class Layout:
    """The maps have an entry for each cell, and cover the page exactly."""

    letter_px: float
    light_on_dark: bool  # then `paper` describes the page's negative
    paper: Plane  # its colour as levels, carried on under ink and pictures
    text: Plane
    pictures: Plane  # photographs, maps and tinted panels
    border: Plane


def survey(light: Plane) -> Layout:
    """The layout of a page as `as_light` gives it."""
    lines, side = find_lines(grey_of(light)), max(light.shape[:2])
    letter_px = lines.letter_px if lines else side / USUAL_LETTERS
    letter_px = max(letter_px, side / MOST_LETTERS, 2 * CELLS_A_LETTER)
    cells = reduced(light, letter_px / CELLS_A_LETTER)
    light_on_dark = bool(lines and lines.light_on_dark)
    cells = (~cells if light_on_dark else cells).astype(np.float32)
    ground = morphed(smooth(cells, 0.6), cv2.MORPH_CLOSE, PRINT_CELLS)
    log_ground = np.log(ground + 16)
    steps = strongest(morphed(log_ground, cv2.MORPH_GRADIENT, 3))
    edges = steps > np.clip(3 * np.median(steps), *EDGE)
    text = _text(lines, light.shape, edges.shape)
    is_paper = _paper_cells(ground, edges)
    paper = spread(ground, is_paper)
    depth = strongest(np.log(paper + 16) - log_ground)
    border = _border(grey_of(cells) / np.maximum(grey_of(paper), 1), depth > TINT, text)
    beside_border = grown(border, 2 * CELLS_A_LETTER)
    pictures = _pictures(edges & ~beside_border, (depth > TINT) & ~beside_border) & ~(text & is_paper) & ~border
    if lines is None and pictures.mean() > 0.1 and (pictures & _rim(pictures.shape)).any():
        pictures = ~border  # a photograph to the edge, whose sky or wall passed for paper
    if (is_paper & ~pictures).mean() < 0.25 < pictures.mean():  # too little shows to be sure that it is paper
        paper[pictures] = WHITE
    else:
        paper = spread(ground, is_paper & ~pictures & ~border)
    return Layout(letter_px, light_on_dark, paper, text, pictures, border)


def evened(light: Plane, layout: Layout) -> Plane:
    """The 8-bit page as if it were dark ink on white paper."""
    paper = resize(np.rint(layout.paper).clip(1, WHITE).astype(np.uint8), light.shape, cv2.INTER_LINEAR)
    return cv2.divide(~light if layout.light_on_dark else light, paper, scale=WHITE)


def _text(lines: Lines | None, page: tuple[int, ...], shape: tuple[int, ...]) -> Plane:
    text = np.zeros(shape, bool)
    if lines is None:
        return text
    text[(lines.y * shape[0] / page[0]).astype(int), (lines.x * shape[1] / page[1]).astype(int)] = True
    reach = CELLS_A_LETTER, 3 * CELLS_A_LETTER
    return grown(text, *(reach[::-1] if lines.vertical else reach))


def _rim(shape: tuple[int, ...]) -> Plane:
    rim = np.ones(shape, bool)
    rim[1:-1, 1:-1] = False
    return rim


def _paper_cells(ground: Plane, edges: Plane) -> Plane:
    brightness = grey_of(ground)
    flat = ~edges & (brightness > DIMMEST_PAPER * brightness.max())
    if not flat.any():
        return flat
    count, regions = labelled(flat, connectivity=4)
    main = regions == np.bincount(regions[flat], brightness[flat] ** 3).argmax()
    depth = strongest(np.log((spread(ground, main) + 16) / (ground + 16)))
    alike = np.bincount(regions[flat], depth[flat] - TINT, count) < 0
    return alike[regions] | (edges & (depth < TINT))


def _border(brightness: Plane, off_paper: Plane, text: Plane) -> Plane:
    """Plain dark bands along the edges. A picture or a banner that runs off the page is not plain."""
    dark, border = brightness < DARK, np.zeros(brightness.shape, bool)
    _, bands, boxes, _ = cv2.connectedComponentsWithStats(
        (morphed(dark, cv2.MORPH_OPEN, 3) | (dark & _rim(dark.shape))).view(np.uint8)
    )
    _, masses = labelled(off_paper | morphed(dark, cv2.MORPH_OPEN, 3))
    sides = np.array(dark.shape[::-1])
    near_edge = np.minimum(boxes[:, :2], sides - boxes[:, :2] - boxes[:, 2:4]) <= BORDER_GAP * sides
    runs_along = near_edge & (boxes[:, 3:1:-1] >= sides[::-1] / 4)
    rough = morphed(brightness, cv2.MORPH_GRADIENT, 3) > 0.12
    for label in np.flatnonzero(runs_along[1:].any(1)) + 1:
        band = bands == label
        inner = ~grown(~band, 2)
        mass = np.isin(masses, np.setdiff1d(masses[band], 0))
        if (
            (rough & inner).sum() <= 0.15 * inner.sum()
            and (mass & ~grown(band, 2 * CELLS_A_LETTER)).sum() <= 0.3 * band.sum()
            and (text & off_paper & morphed(band, cv2.MORPH_CLOSE, PRINT_CELLS)).sum() <= 0.03 * band.sum()
        ):
            border |= band
    return grown(border, 1) | (grown(border, CELLS_A_LETTER) & off_paper)


def _pictures(edges: Plane, off_paper: Plane) -> Plane:
    """Each wide patch that is not paper, out to the edges that it touches: a sky may be as pale as the paper."""
    cores, pictures = morphed(off_paper, cv2.MORPH_OPEN, PRINT_CELLS), np.zeros(edges.shape, np.uint8)
    count, masses = labelled(grown(off_paper | edges, 1))
    for label in np.flatnonzero(np.bincount(masses[cores], minlength=count) >= SMALLEST_PICTURE**2):
        mass = masses == label
        hull = cv2.convexHull(cv2.findNonZero((mass & (off_paper | edges)).view(np.uint8)))
        if (mass & off_paper).sum() > 0.3 * cv2.contourArea(hull):
            cv2.fillConvexPoly(pictures, hull, 1)
        else:
            pictures |= grown(mass & cores, CELLS_A_LETTER) & mass
    return pictures.view(bool)
