"""What a scan shows of its scanner, its paper and its ink, for `docsr info`."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.colour import luminance
from docsr_cli.examples.builtin import BuiltIn
from docsr_cli.examples.guide import read_page
from docsr_cli.examples.network import telling_crops
from docsr_cli.grid import Plane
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


def estimate_scanner(pixels: Plane, builtin: BuiltIn) -> Estimate:
    scan = luminance(pixels)
    guide = read_page(scan, builtin, Scanner())
    dark, paper, light = np.percentile(telling_crops(scan), [1, 50, 99], axis=(1, 2))
    light_on_dark = bool((light - paper).sum() > (paper - dark).sum())
    paper_range, ink_range = ((round(a.min()), round(a.max())) for a in (paper, light if light_on_dark else dark))
    return Estimate(
        guide.model.blur, guide.model.noise, guide.jpeg_origin is not None, paper_range, ink_range, light_on_dark
    )
