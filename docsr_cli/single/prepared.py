"""A page as the methods see it: grey, of ordinary contrast, and at a scale that they can draw."""

from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.image.colour import checked, luminance, to_levels
from docsr_cli.image.grid import Plane
from docsr_cli.image.levels import Levels
from docsr_cli.settings import DEFAULT_SCALE, MAX_NOISE, SCALES, Scanner


@dataclass(frozen=True)
class Prepared:
    pixels: Plane  # as given
    scale: int  # as asked
    levels: Levels
    grey: Plane  # the luminance, stretched by `levels`
    scanner: Scanner  # for `grey`. Scale 1 is drawn at the next scale, and then averaged


def _levels(pixels: Plane, grey: Plane) -> Levels:
    return Levels() if pixels.shape[2:] == (4,) else Levels.of(grey)  # CMYK's inks do not add up in a line


def stretched(pixels: Plane) -> Plane:
    """The page itself, or if it is dim its stretched levels."""
    pixels = checked(pixels)
    levels = _levels(pixels, luminance(pixels))
    return pixels if levels == Levels() else levels.stretched(to_levels(pixels))


def prepare(pixels: Plane, scanner: Scanner) -> Prepared:
    pixels, scale = checked(pixels), scanner.scale or DEFAULT_SCALE
    grey = luminance(pixels)
    levels = _levels(pixels, grey)
    if scanner.noise:
        scanner = replace(scanner, noise=min(scanner.noise * levels.gain, MAX_NOISE))
    if scale == 1:
        taps = scanner.kernel and tuple(np.repeat([*scanner.kernel, *[0] * (1 - len(scanner.kernel) % 2)], SCALES[0]))
        scanner = replace(scanner, scale=SCALES[0], kernel=taps)
    return Prepared(pixels, scale, levels, levels.stretched(grey), scanner)
