"""`--compact`: a page as sharp 1-bit letters over coarse paper and ink colour (mixed raster content).

The layers are decoded and checked. Where they have lost marks, a picture of the page itself is laid over them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import imagecodecs
import numpy as np

from docsr_cli.finish.layout import Layout, evened, survey
from docsr_cli.finish.losses import Checked
from docsr_cli.finish.maps import as_light, at_size, grey_of, grown, local_share, morphed, reduced, spread
from docsr_cli.finish.marks import darkness, find_fills, find_marks
from docsr_cli.finish.strokes import find_ground, outline
from docsr_cli.image.grid import WHITE, Plane, resize

PAPER_QUALITY, INK_QUALITY = 50, 65  # JPEG, unless --quality is given
OUTLINE = 0.42  # of a stroke's depth: where the mask ends. Lower fills small counters
PAPER_DETAIL, INK_DETAIL = 7, 1.5  # pixels to a letter height, at most, in the two coarse layers
PICTURE_DETAIL = 1.5  # pixels to one of the scan's
# Each patch: where the check's figure is below this, at so many pixels to one of the scan's, and at least this quality.
PATCHES = ((0.96, 1.5, 50), (0.85, np.inf, 85))
MOSTLY = 0.5  # of the page: with more of it in patches, it is one picture
PLAIN = 3  # levels: a layer that varies less is one colour
TINTED, PRINTED = 25, 50  # levels by which a tint is darker than the paper, and print on it differs from the tint
BLOCK = 8  # JPEG's


@dataclass(frozen=True)
class Layer:
    """Pixels and mask may have any size; each is stretched over the whole page."""

    light: Plane  # as `as_light` gives it, and as a viewer decodes it
    jpeg: bytes | None = None  # a layer of one colour has none
    mask: Plane | None = None  # true where the layer is painted


def split_layers(pixels: Plane, quality: int | None = None, scale: float = 1) -> Checked[list[Layer]]:
    """The layers, lowest first, of a page that was enlarged `scale` times."""
    light = as_light(pixels)
    layout = survey(light)
    mask, cores = _letters(light, layout)
    layers = [_coded(_below(light, mask, layout, scale), quality or PAPER_QUALITY)]
    if mask.any():
        inks = _mean_where(light, cores, layout.letter_px / INK_DETAIL, 0.03)
        layers.append(_coded(inks, quality or INK_QUALITY, mask))
    check, shown = layout.check, composite(layers, light.shape)
    kept = check.kept(shown, exact=True)
    for enough, detail, least_quality in PATCHES:
        if kept.min() >= enough:
            break
        lost = morphed(kept < enough, cv2.MORPH_CLOSE, 3)
        where = None if lost.mean() > MOSTLY else check.pixels(lost)
        patch = _patch(reduced(light, max(scale / detail, 1)), max(quality or 0, least_quality), where)
        layers = [patch] if where is None else [*layers, patch]
        shown = composite([Layer(shown), patch], light.shape)
        kept = check.kept(shown, exact=True)
    return Checked(layers, check.losses(kept))


def composite(layers: Sequence[Layer], shape: tuple[int, ...]) -> Plane:
    """What a viewer shows."""
    page = resize(layers[0].light, shape, cv2.INTER_LINEAR)
    for layer in layers[1:]:
        mask = np.ones(shape[:2], bool) if layer.mask is None else at_size(layer.mask, shape)
        cv2.copyTo(resize(layer.light, shape, cv2.INTER_LINEAR), mask.view(np.uint8), page)
    return page


def _coded(levels: Plane, quality: int, mask: Plane | None = None, *, full_chroma: bool = False) -> Layer:
    light = levels if levels.dtype == np.uint8 else cv2.convertScaleAbs(np.maximum(levels, 0))
    if max(np.ptp(channel) for channel in cv2.split(light)) <= PLAIN:
        return Layer(reduced(light, max(light.shape)), None, mask)
    chroma = "444" if full_chroma or mask is not None else "420"  # inks change from word to word
    space = "CMYK" if light.shape[2:] == (4,) else None
    data = bytes(imagecodecs.jpeg8_encode(light, quality, colorspace=space, subsampling=chroma, optimize=True))
    return Layer(imagecodecs.jpeg8_decode(data), data, mask)


def _patch(light: Plane, quality: int, where: Plane | None) -> Layer:
    """The page's own pixels there. Its other blocks are blank, which costs next to nothing."""
    if where is None:
        return _coded(light, quality, full_chroma=True)
    where = at_size(where, light.shape)
    blocks = cv2.dilate(where.view(np.uint8), np.ones((BLOCK + 2, BLOCK + 2), np.uint8), anchor=(1, 1))[
        ::BLOCK, ::BLOCK
    ]
    drawn = blocks.repeat(BLOCK, 1).repeat(BLOCK, 0)[: len(light), : light.shape[1]]
    return _coded(cv2.copyTo(light, drawn, np.full_like(light, WHITE)), quality, where)


def _letters(light: Plane, layout: Layout) -> tuple[Plane, Plane]:
    """The mask, with and without hairlines: all that stands on paper, and the lines of text in pictures."""
    even, letter_px = evened(light, layout), layout.letter_px
    dark = darkness(even)
    on_paper = ~at_size(layout.toned | layout.border, dark.shape)
    marks = find_marks(dark, letter_px, on_paper)
    marks = (marks | find_fills(dark, letter_px) & (dark > TINTED)) & on_paper
    if (lettered := layout.toned & layout.text).any():
        grey, where = grey_of(even), at_size(lettered, dark.shape)
        np.copyto(dark, cv2.absdiff(find_ground(grey, letter_px), grey), where=where)
        on_tint = dark > PRINTED
        marks |= where & on_tint & (local_share(on_tint, 2 * letter_px) < 0.45)
    strokes, cores = outline(dark, marks, letter_px, OUTLINE)
    return cores | (strokes & on_paper), cores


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
