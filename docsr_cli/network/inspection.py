"""What a scan shows of its scanner, its paper and its ink, for `docsr info`."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import Plane
from docsr_cli.image.levels import Levels
from docsr_cli.network.crops import telling_crops
from docsr_cli.network.guide import tune_guide
from docsr_cli.network.runtime import Network
from docsr_cli.settings import Scanner


@dataclass(frozen=True)
class Estimate:
    """What a page shows of its scanner and its paper."""

    blur: float
    noise: float
    jpeg: bool
    paper: tuple[int, int]  # its lowest and highest grey level across the page
    ink: tuple[int, int]
    light_on_dark: bool


def estimate_scanner(pixels: Plane, network: Network) -> Estimate:
    scan = luminance(pixels)
    levels = Levels.of(scan)
    guide = tune_guide(levels.stretched(scan), network, Scanner())
    dark, paper, light = np.percentile(telling_crops(scan).pixels, [1, 50, 99], axis=(1, 2))
    light_on_dark = bool((light - paper).sum() > (paper - dark).sum())
    paper_range, ink_range = ((round(a.min()), round(a.max())) for a in (paper, light if light_on_dark else dark))
    return Estimate(
        guide.model.blur,
        guide.model.noise / levels.gain,
        guide.jpeg_origin is not None,
        paper_range,
        ink_range,
        light_on_dark,
    )
