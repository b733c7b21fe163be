"""Giving a page that came with a palette one again, since full colour would take several times the bytes."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from docsr_cli.files.encoded import Compression
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Page

SIZES = (256, 128, 64, 32, 16, 8)  # entries; fewer give smaller files, and fewer shades on the edges of letters
MOST_GREYS = 16  # with more, a grey page gains little from a palette
MOST_SHEER = 16  # entries for pixels that are not opaque
RUN_SLACK = 2  # levels that a pixel may move to lengthen a run, if the file is too large otherwise
SAMPLE_PIXELS = 1 << 17  # from which the shades between the page's own colours are chosen


def colours_in(page: Page) -> Plane | None:
    """The opaque colours that the page uses, if they are few."""
    if page.bits != 8 or page.channels == 4:
        return None
    solid = page.pixels if page.alpha is None else page.pixels[page.alpha == 255][None]
    found = Image.fromarray(solid).convert("RGB").getcolors(SIZES[0] if page.channels == 3 else MOST_GREYS)
    return np.array(sorted(colour for _, colour in found), np.uint8) if found else None


def indexed(
    page: Page, compression: Compression, compress: Callable[[Plane], bytes], *, holds_alpha: bool = False
) -> tuple[bytes, bytes] | None:
    """The compressed indices and the RGBA palette, for a page that should have one.

    Every colour of the source's palette stays, so that no rare ink is lost. Shades fill the entries that are left.
    """
    own = page.palette
    if own is None or page.bits != 8:
        return None
    if page.channels == 1 and (page.icc or np.ptp(own, axis=1).any()):  # --mode gray has left the palette behind
        return None
    from pykdtree.kdtree import KDTree

    rgb = np.asarray(Image.fromarray(page.pixels).convert("RGBX"))
    codes = rgb.view("<u4")[..., 0] & 0xFFFFFF
    index_of = np.zeros(1 << 24, np.uint8)
    index_of[codes] = 1
    present = np.flatnonzero(index_of).astype("<u4")
    colours = present.view(np.uint8).reshape(-1, 4)[:, :3].astype(np.float32)
    sample = Image.fromarray(rgb.reshape(1, -1, 4)[:, :: codes.size // SAMPLE_PIXELS | 1, :3])
    sheer = np.nonzero(page.alpha < 255) if holds_alpha and page.alpha is not None else None
    if sheer is None or page.alpha is None or not len(sheer[0]):
        sheer_indices, sheer_palette = None, np.empty((0, 4), np.uint8)
    elif len(own) == SIZES[0]:
        return None
    else:
        sheer_indices, sheer_palette = _sheer(rgb[sheer], page.alpha[sheer], min(SIZES[0] - len(own), MOST_SHEER))
    for size in (size for size in SIZES if size >= min(2 * len(own), SIZES[0])):
        room = min(size, SIZES[0] - len(sheer_palette)) - len(own)
        shades = np.array(sample.quantize(room).getpalette() if room else [], np.uint8).reshape(-1, 3)[:room]
        palette = np.unique(np.vstack([own, shades]), axis=0)
        index_of[present] = KDTree(palette.astype(np.float32)).query(colours)[1] + len(sheer_palette)
        indices = index_of[codes]
        if sheer_indices is not None:
            indices[sheer] = sheer_indices
        if len(data := compress(indices)) <= compression.budget:
            break
    else:
        data = compress(_in_runs(indices, rgb[..., :3], palette, len(sheer_palette)))
    return data, np.vstack([sheer_palette, np.pad(palette, ((0, 0), (0, 1)), constant_values=255)]).tobytes()


def _in_runs(indices: Plane, rgb: Plane, palette: Plane, first: int) -> Plane:
    """The indices, with each repeating its left neighbour if that colour is nearly as good.

    The opaque entries start at `first`.
    """
    colours = np.pad(palette, ((first, 0), (0, 0))).astype(np.int16)
    for column in range(1, indices.shape[1]):
        left, own = indices[:, column - 1], indices[:, column]
        left_miss, own_miss = (np.abs(colours[entry] - rgb[:, column]).max(1) for entry in (left, own))
        np.copyto(own, left, where=(left_miss <= own_miss + RUN_SLACK) & (np.minimum(left, own) >= first))
    return indices


def _sheer(colours: Plane, alpha: Plane, entries: int) -> tuple[Plane, Plane]:
    """Indices and RGBA entries for the pixels that are not opaque. The first entry is wholly transparent."""
    indices, palette, shows = np.zeros(len(alpha), np.uint8), [255, 255, 255, 0], alpha > 0
    if entries > 1 and shows.any():
        found = Image.fromarray(np.dstack([colours[None, shows, :3], alpha[None, shows]])).quantize(entries - 1)
        indices[shows] = np.asarray(found)[0] + 1
        palette += (found.getpalette("RGBA") or [])[: 4 * (entries - 1)]
    return indices, np.array(palette, np.uint8).reshape(-1, 4)
