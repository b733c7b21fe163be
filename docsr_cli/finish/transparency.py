"""What to make of a page's transparent pixels."""

import cv2
import numpy as np

from docsr_cli.image.colour import from_levels, to_levels
from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.metrics import bands
from docsr_cli.image.page import Page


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
