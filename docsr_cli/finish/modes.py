"""Grey and black-and-white output."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from docsr_cli.finish.layout import evened, survey
from docsr_cli.finish.maps import as_light, at_size
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.colour import from_levels, luminance
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.image.page import Page

PAPER_CELLS = 256  # along the longer side of the map of the paper's brightness
PAPER_WINDOW = 11  # cells; wider follows shadows less closely, narrower hollows out heavy type
DIMMEST_PAPER = 0.35  # of the brightest; anything darker over a wide area is solid ink, not shadow
INK_THRESHOLDS = (0.45, 0.85)  # of the paper; the upper one keeps the grain of a blank page white
SOLID = 0.08  # tones so near to black or white get no dots, so that heavy type and margins stay plain


def greyed(page: Page, mode: str | None) -> Page:
    """The page without what `mode` discards. A bilevel page is thresholded after upscaling, not here."""
    if mode is None:
        return page
    if mode == "bilevel":
        page = replace(page, pixels=on_white(page), alpha=None)
    if page.channels == 1:
        return page
    return replace(page, pixels=from_levels(luminance(page.pixels), page.pixels.dtype), icc=None)


def black_and_white(grey: Plane) -> Plane:
    """True for white. Print is thresholded, and pictures are halftoned by error diffusion."""
    grey = as_light(grey)
    layout, white = survey(grey), thresholded(grey)
    toned = layout.toned & ~layout.text
    if not toned.any():
        return white
    even = grey if layout.light_on_dark else evened(grey, layout)
    black = min(np.percentile(even[::4, ::4], 0.5), WHITE / 3) + SOLID * WHITE
    tones = np.interp(np.arange(256), (black, (1 - SOLID / 2) * WHITE), (0, WHITE)).astype(np.uint8)
    np.copyto(white, np.asarray(Image.fromarray(cv2.LUT(even, tones)).convert("1")), where=at_size(toned, grey.shape))
    return white


def thresholded(grey: Plane) -> Plane:
    """True for paper. Otsu's threshold, on the page divided by the brightness of the paper around each point."""
    grey = as_light(grey)
    step = max(max(grey.shape) / PAPER_CELLS, 4)
    cells = resize(grey, tuple(max(round(side / step), 1) for side in grey.shape), cv2.INTER_AREA)
    paper = smooth(cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((PAPER_WINDOW, PAPER_WINDOW), np.uint8)), 1)
    paper = np.maximum(paper, np.uint8(DIMMEST_PAPER * max(int(paper.max()), 200)))
    even = cv2.divide(grey, resize(paper, grey.shape, cv2.INTER_LINEAR), scale=WHITE)
    threshold, _ = cv2.threshold(np.ascontiguousarray(even[::2, ::2]), 0, 255, cv2.THRESH_OTSU)
    return even > round(WHITE * float(np.clip(threshold / WHITE, *INK_THRESHOLDS)))
