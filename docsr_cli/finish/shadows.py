"""Telling paper that lies in a shadow from a printed tint or a picture.

The page is cut along its sharp edges into plain parts of about the paper's colour. A part is in shadow if its outline
is soft all round, or if it reaches the sheet's edge, as the thing that casts a shadow does, and the scene network sees
bare paper there. The network alone is too coarse to outline anything, and takes pale pictures for paper.
The maps are in the cells of `layout.survey`, and brightness is logarithmic.
"""

import cv2
import numpy as np

from docsr_cli.finish.maps import grown, labelled, local_share, morphed, spread, strongest, weakest
from docsr_cli.image.grid import Plane

FAINTEST_STEP = 0.035
SHARP = 0.5  # of an edge's rise within three letters: a printed edge has so much within one
TEXTURE = 0.3  # of the cells around, with a sharp edge in them
CAST = (0.08, 0.25)  # by how much the channels may differ in a shadow: this, and this share of its depth
SOFT = 0.8  # of an outline
PRINTED = 0.7  # the network's probability of a picture or a tint, above which a cell is no shadow
BARE = 0.4  # the network's mean probability of paper without a picture; it is unsure near the sheet's edge


def find_shadows(log_ground: Plane, is_paper: Plane, sheet: Plane, pictures: Plane) -> Plane:
    """The other cells that are paper too. The ground is the page without its print; the last two are the network's."""
    step, rise = (strongest(morphed(log_ground, cv2.MORPH_GRADIENT, side)) for side in (3, 9))
    is_sharp = (step > FAINTEST_STEP) & (step > SHARP * rise)
    depths = spread(log_ground, is_paper) - log_ground
    depth = strongest(depths)
    is_neutral = depth - weakest(depths) < CAST[0] + CAST[1] * np.abs(depth)
    plain = is_neutral & ~is_paper & ~is_sharp & (local_share(is_sharp, 15) < TEXTURE)
    if not plain.any():
        return plain
    plain &= pictures < PRINTED
    count, parts = labelled(plain, connectivity=4)

    def mean(values: Plane, where: Plane = plain) -> Plane:
        return np.bincount(parts[where], values[where], count) / np.bincount(parts[where], minlength=count).clip(1)

    is_shadow = mean(~grown(~(plain | is_paper) | is_sharp, 2), plain & grown(~plain, 1)) > SOFT
    is_shadow |= (mean(_margin(is_paper | plain)) > 0) & (mean(sheet * (1 - pictures)) > BARE)
    paper = is_paper | plain & is_shadow[parts]
    return (paper | morphed(paper, cv2.MORPH_CLOSE, 7) & is_neutral & (pictures < PRINTED)) & ~is_paper


def _margin(sheet: Plane) -> Plane:
    """The outermost letter's width of the sheet's convex hull."""
    hull = cv2.fillConvexPoly(np.zeros(sheet.shape, np.uint8), cv2.convexHull(cv2.findNonZero(sheet.view(np.uint8))), 1)
    return grown(np.pad(hull == 0, 1, constant_values=True), 3)[1:-1, 1:-1]
