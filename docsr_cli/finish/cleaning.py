"""`--clean`: even white paper, without show-through, specks or dark borders."""

from dataclasses import replace

import numpy as np

from docsr_cli.finish.layout import Layout, evened, survey
from docsr_cli.finish.losses import Checked
from docsr_cli.finish.maps import as_light, at_size, grown, spread
from docsr_cli.finish.marks import darkness, find_fills, find_marks, without_specks
from docsr_cli.image.colour import from_levels, output_dtype, to_levels
from docsr_cli.image.grid import WHITE, Plane, smooth
from docsr_cli.image.metrics import bands

FRINGE = 0.15  # letter heights around a mark's core that stay with it; more leaves a halo of dirty paper
GRAIN = (0.04, 0.2)  # of the paper's brightness, on clean and on dirty paper: so much is white in that fringe too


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
    grain = _grain(dark, stays | border, marks, letter_px)
    page = _divided(pixels, layout, stays, whole, grain)
    meant = grown(check.cells(specks | border), 1)
    kept = np.where(meant, np.inf, check.kept(as_light(page)))
    if (lost := kept < 1).any():
        back = check.pixels(grown(lost, 2))
        layout = replace(layout, paper=spread(layout.paper, ~grown(at_size(back, layout.text.shape), 2)))
        page = _divided(pixels, layout, stays | back, whole | check.pixels(lost), grain)
        kept = np.where(meant, np.inf, check.kept(as_light(page)))
    return Checked(page, check.losses(kept))


def _divided(pixels: Plane, layout: Layout, stays: Plane, whole: Plane, grain: np.float32) -> Plane:
    """White but for what `stays`, and of that only what is `whole` keeps its palest tones."""
    opacity = smooth(stays * np.uint8(255), 0.7)
    paper = layout.paper_at(stays.shape)
    inverted = layout.light_on_dark != (pixels.shape[2:] == (4,))
    page = np.empty(pixels.shape, output_dtype(pixels))
    for band in bands(pixels):
        levels = to_levels(pixels[band])
        ink = np.atleast_3d(1 - (WHITE - levels if inverted else levels) / paper[band])
        ink = np.minimum(ink, 2 * (ink - grain * ~whole[band, :, None])).clip(0) * opacity[band, :, None]
        page[band] = from_levels(ink if inverted else WHITE - ink, page.dtype).reshape(levels.shape)
    return page


def _grain(dark: Plane, taken: Plane, marks: Plane, letter_px: float) -> np.float32:
    """How dark the bare paper between the marks gets. Anything twice as dark is left as it is."""
    step = 3
    between = dark[::step, ::step][grown(marks[::step, ::step].copy(), letter_px / step) & ~taken[::step, ::step]]
    return np.float32(np.clip(np.percentile(between, 70) / WHITE if between.size else 0, *GRAIN))
