"""How far two pages are apart, in grey levels of 255."""

import math

import numpy as np

from docsr_cli.colour import luminance
from docsr_cli.grid import WHITE, Plane

BAND_ROWS = 256  # pages are compared a band at a time, so that no float copy of a whole one is made


def rmse(pixels: Plane, reference: Plane) -> float:
    """Root mean squared difference in luminance between two pages of one size."""
    bands = (slice(top, top + BAND_ROWS) for top in range(0, len(pixels), BAND_ROWS))
    total = sum(np.square(luminance(pixels[band]) - luminance(reference[band])).sum(dtype=float) for band in bands)
    return math.sqrt(total / (pixels.shape[0] * pixels.shape[1]))


def psnr(error: float) -> float:
    """Peak signal-to-noise ratio in dB for an RMSE; infinite for equal pages."""
    return 20 * math.log10(WHITE / error) if error else math.inf
