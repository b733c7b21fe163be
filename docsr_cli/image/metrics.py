"""How far two pages are apart, in grey levels of 255."""

import math

import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import WHITE, Plane

BAND_ROWS = 256


def bands(pixels: Plane) -> list[slice]:
    """The rows a few at a time, so that no float copy of a whole page is made."""
    return [slice(top, top + BAND_ROWS) for top in range(0, len(pixels), BAND_ROWS)]


def rmse(pixels: Plane, reference: Plane) -> float:
    """Root mean squared difference in luminance between two pages of one size."""
    differences = (luminance(pixels[band]) - luminance(reference[band]) for band in bands(pixels))
    total = sum(np.square(difference).sum(dtype=float) for difference in differences)
    return math.sqrt(total / (pixels.shape[0] * pixels.shape[1]))


def psnr(error: float) -> float:
    """Peak signal-to-noise ratio in dB for an RMSE; infinite for equal pages."""
    return 20 * math.log10(WHITE / error) if error else math.inf
