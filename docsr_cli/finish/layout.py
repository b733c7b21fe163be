"""What lies where on a page: paper, text, pictures and the scanner's dark border.

The page is looked at in cells a third of a letter high. Closing that small image wipes out the print and leaves the
ground that it is printed on. Light and stains change the ground slowly, whereas pictures and borders have edges: so the
paper is the largest bright region without an edge in it, and whatever else has its colour.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.finish.lines import Lines, find_lines
from docsr_cli.finish.losses import Check
from docsr_cli.finish.maps import grey_of, grown, labelled, morphed, reduced, spread, strongest, weakest
from docsr_cli.finish.shadows import find_shadows
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.network.scene import survey_scene

CELLS_A_LETTER = 3
USUAL_LETTERS, MOST_LETTERS = 150, 330  # heights along the longer side: assumed without text; the most believed
PRINT_CELLS = 7  # the widest stroke that counts as print; wider follows stains and shadows less closely
EDGE = (0.035, 0.1)  # a step in log brightness over two cells, on even and on mottled paper; more misses pale pictures
TINT = 0.16  # in log brightness: a ground that is so much darker than the paper is something else
PANEL_TINT = 0.07  # of the paper: a cell with nothing so pale in it shows no bare paper
DIMMEST_PAPER = 0.2  # of the brightest
DULLEST_PAPER = 70  # levels, where no text shows that it is paper
SMALLEST_PICTURE = 12  # cells a side
FEWEST_PIECES = 4  # of line, together, that count as text here; fewer cuts holes in photographs
DARK = 0.55  # of the paper: a border is darker
LETTERED = 700  # the energy of about one clear letter; the dust and the corners of a real border have less
SURROUNDINGS = 0.15  # of the image; on a scan the network doubts a smaller part too
BORDER_GAP = 0.04  # of the page's side: how far in from the edge a thick border may begin


@dataclass(frozen=True)
class Layout:
    """The maps have an entry for each cell, and cover the page exactly."""

    letter_px: float
    light_on_dark: bool  # then `paper` describes the page's negative
    paper: Plane  # its colour as levels, carried on under ink and pictures
    text: Plane
    pictures: Plane  # photographs, maps, tinted panels and dense drawings
    toned: Plane  # those that are more than ink on bare paper
    border: Plane
    shadows: Plane
    check: Check  # of a result against this page

    def paper_at(self, shape: tuple[int, ...]) -> Plane:
        """The paper's colour at each pixel, in 8 bits and never zero."""
        return resize(np.rint(self.paper).clip(1, WHITE).astype(np.uint8), shape, cv2.INTER_LINEAR)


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
    sheet, pictured = _scene(cells, is_paper)
    has_surroundings = (sheet < 0.5).mean() > SURROUNDINGS
    shadows = (
        find_shadows(log_ground, is_paper, sheet, pictured) if lines or has_surroundings else np.zeros_like(is_paper)
    )
    is_paper |= shadows
    edges &= ~(is_paper & grown(shadows, CELLS_A_LETTER))
    paper = spread(ground, is_paper)
    depth = strongest(np.log(paper + 16) - log_ground)
    off_paper = (depth > TINT) | ~(is_paper | edges)
    check = Check(light, letter_px)
    border = _border(grey_of(cells) / np.maximum(grey_of(paper), 1), off_paper)
    border = _without_marks(border, check) if border.any() else border
    beside_border = grown(border, 2 * CELLS_A_LETTER)
    outside = _outside(off_paper & ~border, sheet) if has_surroundings else np.zeros_like(border)
    apart = beside_border | grown(outside, 2 * CELLS_A_LETTER)
    pictures = _pictures(edges & ~apart, off_paper & ~apart) & ~(text & is_paper) & ~border
    bare = is_paper & ~pictures
    is_busy = bare.mean() < 0.35 and (edges & pictures).mean() > 0.25  # then a pale part is more likely its sky
    if is_busy or (lines is None and _is_all_picture(ground, bare, pictures)):
        pictures[:], off_paper[:], border[:] = True, True, False
    if (is_paper & ~pictures).mean() < 0.25 < pictures.mean():  # too little shows to be sure that it is paper
        paper[pictures] = WHITE
    else:
        paper = spread(ground, is_paper & ~pictures & ~border)
    pictures = pictures | outside
    toned = _toned(~light if light_on_dark else light, paper, pictures, off_paper) if pictures.any() else pictures
    return Layout(letter_px, light_on_dark, paper, text, pictures, toned, border, shadows, check)


def evened(light: Plane, layout: Layout) -> Plane:
    """The 8-bit page as if it were dark ink on white paper."""
    return cv2.divide(~light if layout.light_on_dark else light, layout.paper_at(light.shape), scale=WHITE)


def _scene(cells: Plane, is_paper: Plane) -> tuple[Plane, Plane]:
    """The network's probabilities of the sheet and of pictures. A page that is all paper does not need it."""
    if is_paper.all():
        return np.ones(is_paper.shape, np.float32), np.zeros(is_paper.shape, np.float32)
    scene = survey_scene(grey_of(cells) if cells.shape[2:] == (4,) else cells)
    return resize(scene.sheet, is_paper.shape), resize(scene.pictures, is_paper.shape)


def _outside(off_paper: Plane, sheet: Plane) -> Plane:
    """The desk around a photographed sheet. It stays as a picture does, but what it encloses is no part of it."""
    count, parts = labelled(morphed(off_paper, cv2.MORPH_OPEN, 3))
    is_outside = np.bincount(parts.ravel(), 0.5 - sheet.ravel(), count) > 0
    is_outside &= np.bincount(parts[_rim(parts.shape)], minlength=count) > 0
    return grown(is_outside[parts] & (parts > 0), 1) & off_paper


def _text(lines: Lines | None, page: tuple[int, ...], shape: tuple[int, ...]) -> Plane:
    text = np.zeros(shape, bool)
    if lines is None:
        return text
    contrast = lines.weight / lines.height
    firm = contrast > 0.3 * np.median(contrast)  # the texture of a picture makes faint lines
    text[(lines.y[firm] * shape[0] / page[0]).astype(int), (lines.x[firm] * shape[1] / page[1]).astype(int)] = True
    reach = CELLS_A_LETTER, 3 * CELLS_A_LETTER
    count, blocks = labelled(grown(text, *(reach[::-1] if lines.vertical else reach)))
    return (np.bincount(blocks[text], minlength=count) >= FEWEST_PIECES)[blocks]


def _is_all_picture(ground: Plane, bare: Plane, pictures: Plane) -> bool:
    """On a page without text, a sky or a wall can pass for paper. Paper is pale, and goes all round its pictures."""
    pale = (grey_of(ground) > DULLEST_PAPER) & (weakest(ground) > 0.45 * strongest(ground))
    runs_off = pictures.mean() > 0.1 and (pictures & _rim(pictures.shape)).any()
    return bool(runs_off or (bare & pale).sum() <= 0.8 * bare.sum())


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
    alike = np.bincount(regions[flat], depth[flat] - EDGE[0], count) < 0
    return alike[regions] | (edges & (depth < TINT) & ~grown(flat & ~alike[regions], 2))


def _border(brightness: Plane, off_paper: Plane) -> Plane:
    """Plain dark bands along the edges. A picture or a banner that runs off the page is not plain."""
    dark, border = brightness < DARK, np.zeros(brightness.shape, bool)
    _, bands, boxes, _ = cv2.connectedComponentsWithStats(
        (morphed(dark, cv2.MORPH_OPEN, 3) | (dark & _rim(dark.shape))).view(np.uint8)
    )
    _, masses = labelled(off_paper | morphed(dark, cv2.MORPH_OPEN, 3))
    sides = np.array(dark.shape[::-1])
    near_edge = np.minimum(boxes[:, :2], sides - boxes[:, :2] - boxes[:, 2:4]) <= BORDER_GAP * sides
    runs_along = near_edge & (boxes[:, 3:1:-1] >= sides[::-1] / 4)
    rough = morphed(smooth(brightness, 1), cv2.MORPH_GRADIENT, 3) > 0.12
    for label in np.flatnonzero(runs_along[1:].any(1)) + 1:
        band = bands == label
        inner = ~grown(~band, 3)
        mass = np.isin(masses, np.setdiff1d(masses[band], 0))
        if (rough & inner).sum() <= 0.15 * inner.sum() and (
            mass & ~grown(band, 2 * CELLS_A_LETTER)
        ).sum() <= 0.3 * band.sum():
            border |= band
    return grown(border, 1) | (grown(border, CELLS_A_LETTER) & off_paper)


def _without_marks(border: Plane, check: Check) -> Plane:
    """A dark band with marks well inside it is part of the page."""
    closed = morphed(border, cv2.MORPH_CLOSE, 2 * PRINT_CELLS + 1)  # over the holes that large letters make
    count, parts = labelled(closed)
    marks = resize(check.lettering(), parts.shape, cv2.INTER_AREA) * ~grown(~closed, CELLS_A_LETTER + 1)
    return border & (np.bincount(parts.ravel(), marks.ravel(), count) < LETTERED)[parts]


def _pictures(edges: Plane, off_paper: Plane) -> Plane:
    """Each wide patch that is not paper, out to the edges that it touches: a sky may be as pale as the paper."""
    cores, pictures = morphed(off_paper, cv2.MORPH_OPEN, PRINT_CELLS), np.zeros(edges.shape, np.uint8)
    count, masses = labelled(grown(off_paper | edges, 1))
    for label in np.flatnonzero(np.bincount(masses[cores], minlength=count) >= SMALLEST_PICTURE**2):
        mass = masses == label
        hull = cv2.convexHull(cv2.findNonZero((mass & (off_paper | edges)).view(np.uint8)))
        if (mass & off_paper).sum() > 0.3 * cv2.contourArea(hull):
            frame = np.rint(cv2.boxPoints(cv2.minAreaRect(hull))).astype(np.int32)
            cv2.fillConvexPoly(pictures, frame if cv2.contourArea(hull) > 0.8 * cv2.contourArea(frame) else hull, 1)
        else:
            pictures |= grown(mass & cores, CELLS_A_LETTER) & mass
    return pictures.view(bool)


def _toned(light: Plane, paper: Plane, pictures: Plane, off_paper: Plane) -> Plane:
    """In a drawing, a stave or close print, bare paper shows in nearly every cell."""
    palest = morphed(weakest(light), cv2.MORPH_DILATE, round(2.5 * len(light) / len(paper)) | 1)
    covered = resize(palest, pictures.shape, cv2.INTER_NEAREST_EXACT) < (1 - PANEL_TINT) * weakest(paper)
    count, parts = labelled(pictures)
    is_toned = np.bincount(parts[off_paper], covered[off_paper] - 0.4, count) > 0
    return is_toned[parts] & pictures
