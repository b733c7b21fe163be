"""Grey and black-and-white output."""

from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.finish.transparency import on_white
from docsr_cli.image.colour import from_levels, luminance
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.image.page import Page

PAPER_CELLS = 256  # along the longer side of the map of the paper's brightness
PAPER_WINDOW = 11  # cells; wider follows shadows less closely, narrower hollows out heavy type
DIMMEST_PAPER = 0.35  # of the brightest; anything darker over a wide area is solid ink, not shadow
INK_THRESHOLDS = (0.45, 0.85)  # of the paper; the upper one keeps the grain of a blank page white


def greyed(page: Page, mode: str | None) -> Page:
    """The page without what `mode` discards. A bilevel page is thresholded after upscaling, not here."""
    if mode is None:
        return page
    if mode == "bilevel":
        page = replace(page, pixels=on_white(page), alpha=None)
    if page.channels == 1:
        return page
    return replace(page, pixels=from_levels(luminance(page.pixels), page.pixels.dtype), icc=None)


def thresholded(grey: Plane) -> Plane:
    """True for paper. Otsu's threshold, on the page divided by the brightness of the paper around each point."""
    grey = grey if grey.dtype == np.uint8 else cv2.convertScaleAbs(grey, alpha=1 / 257)
    step = max(max(grey.shape) / PAPER_CELLS, 4)
    cells = resize(grey, tuple(max(round(side / step), 1) for side in grey.shape), cv2.INTER_AREA)
    paper = smooth(cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((PAPER_WINDOW, PAPER_WINDOW), np.uint8)), 1)
    paper = np.maximum(paper, np.uint8(DIMMEST_PAPER * max(int(paper.max()), 200)))
    even = cv2.divide(grey, resize(paper, grey.shape, cv2.INTER_LINEAR), scale=WHITE)
    threshold, _ = cv2.threshold(np.ascontiguousarray(even[::2, ::2]), 0, 255, cv2.THRESH_OTSU)
    return even > round(WHITE * float(np.clip(threshold / WHITE, *INK_THRESHOLDS)))
