"""What is done to a page around the upscaler: transparency, resampling, grey and black-and-white."""

from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.image.colour import from_levels, luminance, to_levels
from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.image.metrics import bands
from docsr_cli.image.page import Page

PAPER_CELLS = 256  # along the longer side of the map of the paper's brightness
PAPER_WINDOW = 11  # cells; wider follows shadows less closely, narrower hollows out heavy type
DIMMEST_PAPER = 0.35  # of the brightest; anything darker over a wide area is solid ink, not shadow
INK_THRESHOLDS = (0.45, 0.85)  # of the paper; the upper one keeps the grain of a blank page white


def eight_bit(pixels: Plane) -> Plane:
    """1-bit pixels as 8-bit; others as they are."""
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def visible_colour(page: Page) -> Plane:
    """The pixels, with each fully transparent one given the colour of the nearest that shows."""
    if page.alpha is None or page.alpha.all() or not page.alpha.any():
        return np.ascontiguousarray(page.pixels)
    hidden = (page.alpha == 0).astype(np.uint8, order="C")
    _, nearest = cv2.distanceTransformWithLabels(hidden, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return page.pixels[hidden == 0][nearest - 1]


def on_white(page: Page) -> Plane:
    """The page as it looks on white paper."""
    if page.alpha is None:
        return np.ascontiguousarray(page.pixels)
    paper, laid = 0 if page.channels == 4 else WHITE, np.empty(page.pixels.shape, page.pixels.dtype)
    for band in bands(page.pixels):
        share = to_levels(page.alpha[band]) / WHITE
        levels = paper + (to_levels(page.pixels[band]) - paper) * (share if page.channels == 1 else share[..., None])
        laid[band] = from_levels(levels, laid.dtype)
    return laid


def resampled(pixels: Plane, size: tuple[int, int]) -> Plane:
    """At this width and height: by area along an axis that shrinks, and cubic along one that grows."""
    pixels = np.ascontiguousarray(eight_bit(pixels))
    smaller = min(len(pixels), size[1]), min(pixels.shape[1], size[0])
    if smaller != pixels.shape[:2]:
        pixels = resize(pixels, smaller, cv2.INTER_AREA)
    return pixels if smaller == size[::-1] else resize(pixels, size[::-1])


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
