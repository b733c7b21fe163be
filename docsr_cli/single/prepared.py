"""A page as the methods see it: grey, of ordinary contrast, and at a scale that they can draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.image.colour import checked, luminance, to_levels
from docsr_cli.image.grid import Plane
from docsr_cli.image.levels import DEEP_GAIN, Levels
from docsr_cli.settings import DEFAULT_SCALE, MAX_NOISE, SCALES, Scanner


@dataclass(frozen=True)
class Prepared:
    pixels: Plane  # as given
    scale: int  # as asked
    levels: Levels
    grey: Plane  # the luminance, stretched by `levels`
    scanner: Scanner  # for `grey`. Scale 1 is drawn at the next scale, and then averaged


def _levels(pixels: Plane, grey: Plane, most_gain: float = DEEP_GAIN) -> Levels:
    return Levels() if pixels.shape[2:] == (4,) else Levels.of(grey, most_gain)  # CMYK's inks do not add up in a line


def prepare_frames(pages: Sequence[Plane], scanner: Scanner) -> tuple[Prepared, list[Plane]]:
    """The first frame prepared, and every frame's pixels, stretched if all are dim.

    A frame may be dim only because it is blurred, so none is stretched further than the crispest can be.
    """
    pages = [checked(page) for page in pages]
    gain: float = DEEP_GAIN
    for page in pages:
        if gain > 1:
            gain = _levels(page, luminance(page), gain).gain
    first = prepare(pages[0], scanner, gain)
    if gain == 1:
        return first, list(pages)
    return first, [_levels(page, luminance(page), gain).stretched(to_levels(page)) for page in pages]


def prepare(pixels: Plane, scanner: Scanner, most_gain: float = DEEP_GAIN) -> Prepared:
    pixels, scale = checked(pixels), scanner.scale or DEFAULT_SCALE
    grey = luminance(pixels)
    levels = _levels(pixels, grey, most_gain)
    if scanner.noise:
        scanner = replace(scanner, noise=min(scanner.noise * levels.gain, MAX_NOISE))
    if scale == 1:
        taps = scanner.kernel and tuple(np.repeat([*scanner.kernel, *[0] * (1 - len(scanner.kernel) % 2)], SCALES[0]))
        scanner = replace(scanner, scale=SCALES[0], kernel=taps)
    return Prepared(pixels, scale, levels, levels.stretched(grey), scanner)
