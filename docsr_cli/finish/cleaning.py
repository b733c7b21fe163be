"""`--clean`: print at full strength on even white paper, without shadows, show-through, specks or dark borders."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.finish.layout import CELLS_A_LETTER, Layout, evened, survey
from docsr_cli.finish.losses import Checked
from docsr_cli.finish.maps import as_light, at_size, grown, morphed, spread, strongest
from docsr_cli.finish.marks import darkness, find_fills, find_marks, without_specks
from docsr_cli.image.colour import from_levels, output_dtype, to_levels
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.image.metrics import bands

FRINGE = 0.15  # letter heights around a mark's core that stay with it; more leaves a halo of dirty paper
FADED, FULL = 56, 230  # levels below white: print this dark is brought to that. Paler lines may be show-through
CAST = (-0.4, 1.3)  # times the colour of the light; print that is beyond that has a colour of its own
GRAIN = (0.04, 0.2)  # of the paper's brightness, on clean and on dirty paper: so much is white in that fringe too


@dataclass(frozen=True)
class Ink:
    """What is known of a page's print."""

    grain: np.float32
    strength: Plane
    balance: Plane


def clean_page(pixels: Plane) -> Checked[Plane]:
    """The page in its own channels and dtype, divided by its paper and blank wherever it has no mark or picture.

    Light letters on a dark ground get an even black ground. What the check misses in the result is put back.
    """
    light = as_light(pixels)
    layout = survey(light)
    check, letter_px, dark = layout.check, layout.letter_px, darkness(evened(light, layout))
    pictures, border = (at_size(cells, dark.shape) for cells in (layout.pictures, layout.border))
    marks = find_marks(dark, letter_px, ~(pictures | border)) & ~border
    whole = pictures | find_fills(dark * ~border, letter_px)
    specks = marks & ~without_specks(marks, dark, letter_px) & ~whole
    stays = grown(marks & ~specks | whole, max(FRINGE * letter_px, 1) + 1)
    ink = Ink(
        _grain(dark, stays | border, marks, letter_px),
        _strength(dark, marks & ~specks, layout),
        _balance(light, marks & ~whole, layout),
    )
    page = _divided(pixels, layout, stays, whole, ink)
    meant = grown(check.cells(specks | border), 1)
    if layout.shadows.any():  # their edges are meant to go, but not the print across those
        meant |= at_size(morphed(layout.shadows, cv2.MORPH_GRADIENT, 9), meant.shape) & (check.lettering() == 0)
    kept = np.where(meant, np.inf, check.kept(as_light(page)))
    if (lost := kept < 1).any():
        back = check.pixels(grown(lost, 2))
        layout = replace(layout, paper=spread(layout.paper, ~grown(at_size(back, layout.text.shape), 2)))
        page = _divided(pixels, layout, stays | back, whole | check.pixels(lost), ink)
        kept = np.where(meant, np.inf, check.kept(as_light(page)))
    return Checked(page, check.losses(kept))


def _divided(pixels: Plane, layout: Layout, stays: Plane, whole: Plane, own: Ink) -> Plane:
    """White but for what `stays`, and of that only what is `whole` keeps its palest tones."""
    opacity = smooth(stays * np.uint8(255), 0.7)
    paper, toned = layout.paper_at(stays.shape), at_size(layout.toned, stays.shape)
    inverted = layout.light_on_dark != (pixels.shape[2:] == (4,))
    page = np.empty(pixels.shape, output_dtype(pixels))
    for band in bands(pixels):
        levels = to_levels(pixels[band])
        ink = np.atleast_3d(1 - (WHITE - levels if inverted else levels) / paper[band])
        ink = np.minimum(ink, 2 * (ink - own.grain * ~whole[band, :, None])).clip(0) * opacity[band, :, None]
        strength = own.strength[band].astype(np.float32)
        is_print = np.where(whole[band], np.clip(3 * strongest(ink) / strength - 1.3, 0, 1), 1)  # heavy type, no tint
        ink *= (1 + (FULL / strength - 1) * is_print)[..., None]
        ink *= np.where(toned[band, :, None], np.float32(1), own.balance)
        page[band] = from_levels(ink if inverted else WHITE - ink, page.dtype).reshape(levels.shape)
    return page


def _strength(dark: Plane, marks: Plane, layout: Layout) -> Plane:
    """For each pixel, how dark the lines of text around it are. Pictures count as full, and so keep their tones."""
    peaks = morphed(dark * marks, cv2.MORPH_DILATE, int(layout.letter_px) | 1)
    peaks = resize(peaks, layout.text.shape, cv2.INTER_NEAREST_EXACT)
    is_print = layout.text & ~layout.toned & (peaks > FADED)
    share, total = (smooth((is_print * values).astype(np.float32), 2 * CELLS_A_LETTER) for values in (1, peaks))
    strength = spread(total / np.maximum(share, 1e-3), np.minimum(10 * share, 1)).clip(FADED, FULL)
    strength += (FULL - strength) * np.minimum(2 * smooth(layout.toned.astype(np.float32), CELLS_A_LETTER), 1)
    return resize(cv2.convertScaleAbs(strength), dark.shape, cv2.INTER_LINEAR)


def _balance(light: Plane, marks: Plane, layout: Layout) -> Plane:
    """A camera leaves some of a coloured light in black print. The factors on each channel's ink that take that out."""
    sample = np.s_[::3, ::3]
    if light.shape[2:] != (3,) or layout.light_on_dark or not (inked := marks[sample]).any():
        return np.ones(1, np.float32)
    paper = resize(layout.paper, inked.shape, cv2.INTER_NEAREST_EXACT)[inked].clip(1)
    ink, cast = np.log(np.median(1 - light[sample][inked] / paper, 0).clip(0.02)), np.log(np.median(paper, 0))
    ink, cast = ink - ink.mean(), cast - cast.mean()
    return np.exp(cast * np.clip(-(ink @ cast) / max(cast @ cast, 1e-4), *CAST)).astype(np.float32)


def _grain(dark: Plane, taken: Plane, marks: Plane, letter_px: float) -> np.float32:
    """How dark the bare paper between the marks gets. Anything twice as dark is left as it is."""
    step = 3
    between = dark[::step, ::step][grown(marks[::step, ::step].copy(), letter_px / step) & ~taken[::step, ::step]]
    return np.float32(np.clip(np.percentile(between, 70) / WHITE if between.size else 0, *GRAIN))
