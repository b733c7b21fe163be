"""Grey and black-and-white output."""

from copy import deepcopy
from dataclasses import dataclass, replace

import cv2
import numpy as np
from PIL import Image

from docsr_cli.finish.layout import Layout, evened, survey
from docsr_cli.finish.losses import WHOLE, Check, Checked, regions
from docsr_cli.finish.maps import as_light, at_size, grey_of, grown, morphed, opponents, reduced
from docsr_cli.finish.marks import darkness, find_fills, find_marks, without_faint_dots
from docsr_cli.finish.strokes import find_ground, outline
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.colour import from_levels, luminance
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.image.page import Page
from docsr_cli.image.tiling import Window

SOLID_GROUND = (0.45, 0.7)  # of the paper: the bounds on Otsu's threshold, below which a wide shape is black
OUTLINE = 0.5  # of a stroke's depth: where it ends. Lower clots typescript, and OCR reads less
FAINTEST = 30  # levels: a stroke that is nowhere deeper is the paper's grain
PALEST_TINT = 20  # levels: a paler one is white
SOLID = 0.08  # tones so near to the ink's get no dots, so that heavy type stays plain
BOLD, EVEN_GROUND = 80, 20  # levels: so deep a stroke, on a ground that varies less, is print even within a picture
CLEARING = 0.2  # letter heights around print that have no dots; less and OCR reads them as punctuation
SHARPENING = 0.7  # of a picture's detail, added before it is halftoned, so that the dots do not drown it
BESIDE_PRINT = 0.45  # of what the check asks elsewhere
WORTH = 0.6  # a mend must leave no more than this share of the loss


def greyed(page: Page, mode: str | None) -> Page:
    """The page without what `mode` discards. A bilevel page keeps its colours until it is thresholded."""
    if mode == "bilevel":
        return replace(page, pixels=on_white(page), alpha=None)
    if mode is None or page.channels == 1:
        return page
    return replace(page, pixels=from_levels(luminance(page.pixels), page.pixels.dtype), icc=None)


@dataclass(frozen=True)
class Drawing:
    """A page, or a part of one, in black and white."""

    white: Plane
    clearing: Plane  # print, and the plain ground around it
    cleared: Plane  # the part of that where a tint has given way

    def __getitem__(self, part: Window) -> Drawing:
        return Drawing(self.white[part], self.clearing[part], self.cleared[part])

    def kept(self, check: Check, window: Window = WHOLE) -> Plane:
        """A tint cannot keep its edges beside the print on it, so there the check asks less."""
        kept = check.kept(self.white * np.uint8(255), window)
        return np.where(grown(check.cells(self.cleared), 1) & (kept > BESIDE_PRINT), np.maximum(kept, 1), kept)

    def take(self, other: Drawing, where: Plane) -> None:
        for name in vars(self):
            np.copyto(getattr(self, name), getattr(other, name), where=where)


def black_and_white(pixels: Plane) -> Checked[Plane]:
    """True for white. Print is solid, and pictures and tints are dots; what that loses is drawn again in other ways."""
    light = as_light(pixels)
    layout = survey(light)
    even, letter_px = light if layout.light_on_dark else evened(light, layout), layout.letter_px
    drawn, check = _by_brightness(even, layout), layout.check
    check.disregard_colour(grown(check.cells(drawn.clearing), 1))  # a highlighter gives way to the print under it
    kept = drawn.kept(check)
    for redraw, enough in ((_by_colour, 1), (_dotted_around_print, 1), (_dotted, 0.9)):
        for window, lost in regions(morphed(kept < enough, cv2.MORPH_CLOSE, 3), margin=3):
            part, judged = check.in_pixels(window), grown(lost, 1)
            old, where = drawn[part], check.pixels(judged, window)
            new = redraw(even[part], deepcopy(old), letter_px)
            new.take(old, ~where)
            if _loss(better := new.kept(check, window)[judged]) < WORTH * _loss(kept[window][judged]):
                old.take(new, where)
                kept[window][judged] = better
    return Checked(drawn.white, check.losses(kept))


def _loss(kept: Plane) -> float:
    return float(np.clip(1.1 - kept[kept < 1], 0, 1).sum())


def _by_brightness(even: Plane, layout: Layout) -> Drawing:
    grey, side = grey_of(even), int(layout.letter_px) | 1
    if even.ndim == 3 and not layout.light_on_dark:  # ink as bright as yellow counts by its colour
        dark = darkness(even)
        is_alone = (
            morphed(cv2.max(~grey, morphed(dark, cv2.MORPH_OPEN, side // 2 | 1)), cv2.MORPH_DILATE, side) < 2 * FAINTEST
        )
        grey = np.where(is_alone, ~dark, grey)
    black = min(np.percentile(grey[::4, ::4], 0.5), WHITE / 3) + SOLID * WHITE
    white, strokes, ground = _thresholded(grey, layout.letter_px)
    dotted, letters = _parts(grey, ground, strokes, layout, black)
    return _with_dots(white, letters, _tones(grey, black) if dotted.any() else None, dotted, layout.letter_px)


def _thresholded(grey: Plane, letter_px: float) -> tuple[Plane, Plane, Plane]:
    """The white pixels, the strokes, and their ground. Around its print a tint gives way, to white or to black."""
    ground = find_ground(grey, letter_px)
    depth = cv2.absdiff(ground, grey)
    marks = find_marks(depth, letter_px, np.ones(grey.shape, bool)) & grown(depth > FAINTEST, 0.2 * letter_px)
    strokes, cores = outline(depth, without_faint_dots(marks, depth, letter_px), letter_px, OUTLINE)
    strokes = cores | strokes & (ground >= WHITE - 2 * PALEST_TINT)  # on a tint, noise passes for hairlines
    otsu, _ = cv2.threshold(np.ascontiguousarray(grey[::2, ::2]), 0, 255, cv2.THRESH_OTSU)
    is_light, between = grey > ground, cv2.addWeighted(grey, 0.5, ground, 0.5, 0)
    cell_px = letter_px / 3
    level = np.full_like(reduced(grey, cell_px), np.clip(otsu, *np.multiply(SOLID_GROUND, WHITE)), np.float32)
    for own, limit in ((strokes & is_light, np.maximum), (strokes & ~is_light, np.minimum)):
        share, total = (
            smooth(reduced(own * values, cell_px).astype(np.float32), 2) for values in (np.uint8(255), between)
        )
        limit(level, WHITE * total / np.maximum(share, 1), out=level, where=share > 6)
    is_pale = ground > resize(cv2.convertScaleAbs(level), grey.shape, cv2.INTER_LINEAR)
    return np.where(strokes, is_light, is_pale), strokes, ground


def _parts(grey: Plane, ground: Plane, strokes: Plane, layout: Layout, black: float) -> tuple[Plane, Plane]:
    """The pictures and tints, and the strokes that are print: not a picture's texture, or the thin part of a tint."""
    letter_px, shape = layout.letter_px, grey.shape
    is_tint = (ground < WHITE - PALEST_TINT) & (ground > black + SOLID * WHITE) & (not layout.light_on_dark)
    tints = is_tint & find_fills(~grey, letter_px) & ~at_size(layout.border, shape)
    if (pale := morphed(tints & (ground > WHITE / 2), cv2.MORPH_OPEN, 5)).any():
        beside = morphed(np.where(pale, ground, np.uint8(255)), cv2.MORPH_ERODE, int(2 * letter_px) | 1)
        thin_parts = strokes & (cv2.absdiff(morphed(grey, cv2.MORPH_ERODE, 5), beside) < (~beside) // 3)
        tints, strokes = tints | thin_parts, strokes & ~thin_parts
    is_even = morphed(resize(ground, layout.text.shape, cv2.INTER_AREA), cv2.MORPH_GRADIENT, 7) < EVEN_GROUND
    is_bold = grown(cv2.absdiff(grey, ground) > BOLD, CLEARING * letter_px)
    in_pictures = at_size(layout.text, shape) | is_bold & at_size(grown(is_even, 1), shape)
    pictures = at_size(layout.toned, shape)
    return pictures | tints, strokes & np.where(pictures, in_pictures, (grey < ground) | at_size(layout.text, shape))


def _with_dots(white: Plane, letters: Plane, tones: Plane | None, dotted: Plane, letter_px: float) -> Drawing:
    """The dots thin out towards the letters, so that their clearing has no edge to be taken for a mark."""
    clearing = morphed(grown(letters, CLEARING * letter_px), cv2.MORPH_CLOSE, int(letter_px / 2) | 1)
    if tones is None:
        return Drawing(white, clearing, np.zeros_like(clearing))
    plain = white * np.uint8(255)
    nearness: Plane = cv2.convertScaleAbs(smooth(reduced(clearing * np.uint8(255), letter_px / 4), 1.5), alpha=1.6)
    nearness = resize(nearness, white.shape, cv2.INTER_LINEAR)
    faded = cv2.add(cv2.multiply(plain, nearness, scale=1 / WHITE), cv2.multiply(tones, ~nearness, scale=1 / WHITE))
    return Drawing(
        np.where(dotted & ~clearing, _halftoned(np.where(clearing, plain, faded)), white), clearing, clearing & dotted
    )


def _by_colour(even: Plane, old: Drawing, letter_px: float) -> Drawing:
    """Print that differs from its ground in colour, and hardly in brightness, comes out black."""
    colour = smooth(_colour_as_grey(even), letter_px / 20)
    depth = morphed(colour, cv2.MORPH_BLACKHAT, int(letter_px) | 1)
    letters = (depth > FAINTEST) & (depth > OUTLINE * morphed(depth, cv2.MORPH_DILATE, int(letter_px / 2) | 1))
    letters &= morphed(grey_of(even), cv2.MORPH_GRADIENT, int(0.8 * letter_px) | 1) < np.maximum(depth, 2 * FAINTEST)
    new = _with_dots(~letters, letters, _tones(grey_of(even)), np.ones_like(letters), letter_px)
    old.take(new, grown(new.clearing, letter_px / 2) & ~old.clearing)
    return old


def _dotted_around_print(even: Plane, old: Drawing, letter_px: float) -> Drawing:
    return replace(old, white=np.where(old.clearing, old.white, _dotted(even, old, letter_px).white))


def _dotted(even: Plane, old: Drawing, letter_px: float) -> Drawing:
    """With sharper edges, those between colours included."""
    grey = grey_of(even)
    tones = _sharpened(_sharpened(_tones(grey), grey, 1), _colour_as_grey(even), 2)
    return replace(old, white=_halftoned(tones) | (darkness(even) < PALEST_TINT / 2))


def _colour_as_grey(even: Plane) -> Plane:
    """The difference of colour that shows most where the brightness is even, with its rarer end dark."""
    if even.ndim == 2:
        return np.zeros_like(even)
    grey, *colours = (smooth(plane, 1) for plane in opponents(even))
    weight = 1 / (1 + np.square(morphed(grey, cv2.MORPH_GRADIENT, 9) / FAINTEST)) ** 2
    detail = np.array([((plane - smooth(plane, 5)) * weight).ravel() for plane in colours])
    axis = np.linalg.eigh(detail @ detail.T)[1][:, -1]
    tone = np.tensordot(axis, colours, 1) * (1 if np.sum((axis @ detail) ** 3) < 0 else -1)
    return cv2.convertScaleAbs(np.maximum(2 * (tone - tone.max()) + WHITE, 0))


def _tones(grey: Plane, black: float = 2 * SOLID * WHITE) -> Plane:
    curve = np.interp(np.arange(256), (black, (1 - SOLID / 2) * WHITE), (0, WHITE)).astype(np.uint8)
    return _sharpened(cv2.LUT(grey, curve), grey, SHARPENING)


def _sharpened(tones: Plane, source: Plane, gain: float) -> Plane:
    """With so much of the detail of `source` added."""
    detail = cv2.subtract(source, smooth(source, 3), dtype=cv2.CV_16S)
    return cv2.addWeighted(tones, 1, detail, gain, 0, dtype=cv2.CV_8U)


def _halftoned(tones: Plane) -> Plane:
    """By Floyd-Steinberg error diffusion."""
    return np.asarray(Image.fromarray(tones).convert("1").convert("L")) > 0
