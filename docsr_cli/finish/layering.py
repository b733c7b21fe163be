"""`--compact`: a page as sharp 1-bit letters over coarse paper and ink colour (mixed raster content).

What the mask does not take stays in the layer below it, at the scan's own resolution or better: so a mark or a picture
that is misjudged comes out softer, and is never lost.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.finish.layout import Layout, evened, survey
from docsr_cli.finish.maps import as_light, at_size, grey_of, grown, local_share, morphed, reduced, spread
from docsr_cli.finish.marks import darkness, find_marks
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.image.page import Page

PAPER_QUALITY, INK_QUALITY = 50, 65  # JPEG, unless --quality is given
OUTLINE = 0.42  # of a stroke's darkness: where the mask ends. Lower fills small counters
HAIRLINE, FAINTEST_HAIRLINE = 0.08, 10  # how far a hairline rises above both its sides: as such a share, and in levels
PAPER_DETAIL, INK_DETAIL = 7, 2.5  # pixels to a letter height, at most, in the two coarse layers
PICTURE_DETAIL = 1.5  # pixels to one of the scan's
PLAIN = 3  # levels: a layer that varies less is one colour


@dataclass(frozen=True)
class Layer:
    """Pixels and mask may have any size; each is stretched over the whole page."""

    pixels: Plane  # 8-bit, in the page's channels
    mask: Plane | None = None  # true where the layer is painted
    quality: int | None = None  # JPEG; None is lossless


def split_layers(page: Page, quality: int | None = None, scale: float = 1) -> list[Layer]:
    """The layers, lowest first, of a page that was enlarged `scale` times."""
    light = as_light(on_white(page))
    layout = survey(light)
    mask, cores = _letters(light, layout)

    def layer(levels: Plane, usual_quality: int, mask: Plane | None = None) -> Layer:
        pixels = np.rint(WHITE - levels if page.channels == 4 else levels).clip(0, WHITE).astype(np.uint8)
        if np.ptp(pixels, (0, 1)).max() <= PLAIN:
            return Layer(reduced(pixels, max(pixels.shape)), mask)
        return Layer(pixels, mask, quality or usual_quality)

    below = layer(_below(light, mask, layout, scale), PAPER_QUALITY)
    if not mask.any():
        return [below]
    return [below, layer(_mean_where(light, cores, layout.letter_px / INK_DETAIL, 0.03), INK_QUALITY, mask)]


def _letters(light: Plane, layout: Layout) -> tuple[Plane, Plane]:
    """The strokes, with and without hairlines. Each is outlined by its own darkness, pencil as truly as print."""
    even, letter_px = evened(light, layout), layout.letter_px
    dark = darkness(even)
    on_paper = ~at_size(layout.toned | layout.border, dark.shape)
    marks = find_marks(dark, letter_px, on_paper) & on_paper
    if (lettered := layout.toned & layout.text).any():
        grey, where = grey_of(even), at_size(lettered, dark.shape)
        np.copyto(dark, cv2.subtract(morphed(grey, cv2.MORPH_CLOSE, int(letter_px / 2) | 1), grey), where=where)
        on_tint = dark > 50
        marks |= where & on_tint & (local_share(on_tint, 2 * letter_px) < 0.45)
    reach = max(round(0.12 * letter_px), 1)
    peak = smooth(morphed(dark, cv2.MORPH_DILATE, 2 * reach + 1), reach / 2)
    outlined = grown(marks, 1) & (dark > cv2.convertScaleAbs(peak, alpha=OUTLINE))
    outlined &= (
        dark > morphed(dark, cv2.MORPH_DILATE, int(1.2 * letter_px) | 1) // 4
    )  # or it would get that ink's colour
    return outlined | (grown(outlined, reach) & _hairlines(dark, peak, outlined, reach)), outlined


def _hairlines(dark: Plane, peak: Plane, outlined: Plane, reach: int) -> Plane:
    """The crests of thin strokes beside darker ones. Without them an e turns into a c, and a t into an l."""
    least, found = np.maximum(cv2.convertScaleAbs(peak, alpha=HAIRLINE), FAINTEST_HAIRLINE), np.zeros(dark.shape, bool)
    for across in (np.ones((2 * reach + 1, 1), np.uint8), np.ones((1, 2 * reach + 1), np.uint8)):
        is_crest = dark >= cv2.convertScaleAbs(cv2.dilate(dark, across[:3, :3]), alpha=0.85)
        thin = (is_crest & ~outlined & (cv2.morphologyEx(dark, cv2.MORPH_TOPHAT, across) > least)).view(np.uint8)
        found |= (thin * cv2.filter2D(thin, -1, across[:3, :3].T)) > 1  # a lone pixel is only the tip of a stem
    return found


def _below(light: Plane, mask: Plane, layout: Layout, scale: float) -> Plane:
    """The page without what the mask paints. It is finer if it has pictures, but still smooth around them."""
    bare = ~grown(mask, max(0.08 * layout.letter_px, 1))
    paper = _mean_where(light, bare, max(scale, layout.letter_px / PAPER_DETAIL), 0.5)
    if not layout.toned.any():
        return paper
    pictures = _mean_where(light, bare, max(scale / PICTURE_DETAIL, 1), 0.5)
    where = at_size(grown(layout.toned, 1), pictures.shape)
    below = resize(paper, pictures.shape)
    below[where] = pictures[where]
    return below


def _mean_where(light: Plane, where: Plane, factor: float, enough: float) -> Plane:
    """Reduced by `factor` from these pixels alone. Cells with less than `enough` of them borrow from around."""
    share = reduced(where * np.uint16(255 * 255), factor) / np.float32(255 * 255)
    chosen = cv2.bitwise_and(light, light, mask=where.view(np.uint8))
    total = np.atleast_3d(reduced(chosen * np.uint16(255), factor)) / np.float32(255)
    means = (total / np.maximum(share, 1e-3)[..., None]).reshape(share.shape + light.shape[2:])
    return spread(means, np.minimum(share / enough, 1))
