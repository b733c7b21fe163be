"""The 1-bit shapes of a page's print, for black and white and for the mask of its layers.

A stroke is measured against the ground right beside it, whether that is paper, a tint or a dark panel, and is outlined
at a share of its own depth. So pencil is outlined as truly as print, and light letters as dark ones.
"""

import cv2
import numpy as np

from docsr_cli.finish.maps import at_size, grown, morphed, reduced
from docsr_cli.image.grid import Plane, smooth

WIDEST = 0.7  # letter heights: a wider shape is ground. More takes a highlighter's band for a stroke
HAIRLINE, FAINTEST_HAIRLINE = 0.08, 10  # how far a hairline rises above both its sides: as such a share, and in levels
LETTER = 8  # pixels to a letter height, in the reduced page that tells light print from dark
SURROUNDINGS = 3  # letter heights over which the ground outweighs the print on it


def find_ground(grey: Plane, letter_px: float) -> Plane:
    """The page without its strokes: lighter than dark ones, and darker than light ones."""
    side = int(WIDEST * letter_px) | 1
    ground = morphed(grey, cv2.MORPH_CLOSE, side)
    if (is_reversed := _reversed(grey, letter_px)).any():
        np.copyto(ground, morphed(grey, cv2.MORPH_OPEN, side), where=at_size(is_reversed, grey.shape))
    return ground


def _reversed(grey: Plane, letter_px: float) -> Plane:
    """Where the print is the lighter. The gaps between dark strokes are thin too, but they are the commoner tone."""
    small = reduced(grey, letter_px / LETTER)
    usual = cv2.medianBlur(small, SURROUNDINGS * LETTER | 1)
    light, dark = (morphed(small, kind, int(WIDEST * LETTER) | 1) for kind in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    lead = cv2.absdiff(light, usual).astype(np.float32) - cv2.absdiff(dark, usual)
    depth = (light - dark).astype(np.float32)
    return smooth(lead * depth, LETTER) > 0.3 * smooth(depth * depth, LETTER) + 1


def outline(depth: Plane, marks: Plane, letter_px: float, share: float) -> tuple[Plane, Plane]:
    """The strokes of these marks, with and without hairlines, out to this share of their depth below their ground."""
    reach = max(round(0.12 * letter_px), 1)
    peak = smooth(morphed(depth, cv2.MORPH_DILATE, 2 * reach + 1), reach / 2)
    outlined = grown(marks, 1) & (depth > cv2.convertScaleAbs(peak, alpha=share))
    outlined &= depth > morphed(depth, cv2.MORPH_DILATE, int(1.2 * letter_px) | 1) // 4  # or it would get that ink
    return outlined | (grown(outlined, reach) & _hairlines(depth, peak, outlined, reach)), outlined


def _hairlines(depth: Plane, peak: Plane, outlined: Plane, reach: int) -> Plane:
    """The crests of thin strokes beside darker ones. Without them an e turns into a c, and a t into an l."""
    least, found = np.maximum(cv2.convertScaleAbs(peak, alpha=HAIRLINE), FAINTEST_HAIRLINE), np.zeros(depth.shape, bool)
    for across in (np.ones((2 * reach + 1, 1), np.uint8), np.ones((1, 2 * reach + 1), np.uint8)):
        is_crest = depth >= cv2.convertScaleAbs(cv2.dilate(depth, across[:3, :3]), alpha=0.85)
        thin = (is_crest & ~outlined & (cv2.morphologyEx(depth, cv2.MORPH_TOPHAT, across) > least)).view(np.uint8)
        found |= (thin * cv2.filter2D(thin, -1, across[:3, :3].T)) > 1  # a lone pixel is only the tip of a stem
    return found
