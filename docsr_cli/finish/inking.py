"""Colouring the restored letters of a layered page.

Its letters are a 1-bit shape over coarse colour. Restored as a picture, the steps in their outlines would pass for
detail; restored as the 1-bit page that they are, they come out smooth.
"""

from dataclasses import replace

import numpy as np

from docsr_cli.finish.resampling import resampled
from docsr_cli.finish.transparency import visible_colour
from docsr_cli.image.colour import from_levels, to_levels
from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.metrics import bands
from docsr_cli.image.page import Page

STEEPNESS = 4  # of the outlines; lower pales the ink of thin strokes, higher brings steps back


def inked(page: Page, letters: Plane, restored: Plane) -> Plane:
    """The page's ink and paper, at the size of `restored`, mixed as it says: black is ink."""
    size = restored.shape[1], len(restored)
    ink, paper = (resampled(visible_colour(replace(page, alpha=part)), size) for part in (letters, ~letters))
    for band in bands(paper):
        share = np.clip(0.5 + STEEPNESS * (to_levels(restored[band]) / WHITE - 0.5), 0, 1)
        share = share if page.channels == 1 else share[..., None]
        paper[band] = from_levels(
            ink[band] + share * np.subtract(paper[band], ink[band], dtype=np.float32), paper.dtype
        )
    return paper
