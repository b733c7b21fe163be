"""Telling paper that lies in a shadow from a printed tint or a picture.

A shadow keeps about the paper's colour, has no texture, and is entered from the light without crossing an edge as
sharp as print. Unless its outline is soft all round, it also reaches the sheet's edge, as the thing that casts it does.
The maps are in the cells of `layout.survey`, and brightness is logarithmic.
"""

import cv2
import numpy as np

from docsr_cli.finish.maps import grown, labelled, local_share, morphed, spread, strongest, weakest
from docsr_cli.image.grid import Plane, smooth

FAINTEST_STEP, CREASE = 0.035, 0.3  # a fold has a sharp edge too, but darkens no more than the second
SHARP = 0.55  # of an edge's rise within three letters: a printed edge has so much within one
SOFT = (0.3, 0.8)  # the share of its outline that is soft, if it reaches the sheet's edge and if not
TEXTURE = 0.3  # of the cells around, with a sharp edge in them
MOTTLE = 0.025  # most of a picture differs by more from its surroundings, and of a shadow only the outline
DEEPEST = 1.4  # a darker ground is printed
CAST = (0.08, 0.25)  # by how much the channels may differ in a shadow: this, and this share of its depth
UNEVEN = 0.06  # paper that varies more is not flat on a scanner's glass, so it may be creased


def find_shadows(log_ground: Plane, is_paper: Plane) -> Plane:
    """The other cells that are paper too. The ground is the page without its print."""
    if is_paper.all() or not is_paper.any():
        return np.zeros_like(is_paper)
    step, rise = (strongest(morphed(log_ground, cv2.MORPH_GRADIENT, side)) for side in (3, 9))
    is_sharp = (step > FAINTEST_STEP) & (step > SHARP * rise)
    depths = spread(log_ground, is_paper) - log_ground
    depth = strongest(depths)
    may_be = (depth < DEEPEST) & (depth - weakest(depths) < CAST[0] + CAST[1] * np.abs(depth))
    is_creased = np.ptp(np.percentile(weakest(log_ground)[is_paper], (3, 97))) > UNEVEN
    count, ways = labelled(is_paper | may_be & ~(is_sharp & (step > CREASE * is_creased)), connectivity=4)
    reached = (np.bincount(ways[is_paper], minlength=count) > 0.05 * is_paper.sum())[ways]
    plain = reached & ~is_paper & ~is_sharp & (local_share(is_sharp, 15) < TEXTURE)
    count, parts = labelled(plain, connectivity=4)
    outline = plain & grown(~plain, 1)
    softness = np.bincount(parts[outline], ~grown(~(plain | is_paper) | is_sharp, 2)[outline], count)
    softness = softness / np.maximum(np.bincount(parts[outline], minlength=count), 1)
    runs_off = np.bincount(parts[_margin(is_paper | plain)], minlength=count) > 0
    is_mottled = strongest(np.abs(log_ground - smooth(log_ground, 2))) > MOTTLE
    is_smooth = np.bincount(parts[plain], 0.5 - is_mottled[plain], count) > 0
    paper = (
        is_paper | plain & (is_smooth & (softness >= np.where(runs_off, 0 if is_creased else SOFT[0], SOFT[1])))[parts]
    )
    return (paper | morphed(paper, cv2.MORPH_CLOSE, 7) & may_be) & ~is_paper


def _margin(sheet: Plane) -> Plane:
    """The outermost letter's width of the sheet's convex hull."""
    hull = cv2.fillConvexPoly(np.zeros(sheet.shape, np.uint8), cv2.convexHull(cv2.findNonZero(sheet.view(np.uint8))), 1)
    return grown(np.pad(hull == 0, 1, constant_values=True), 3)[1:-1, 1:-1]
