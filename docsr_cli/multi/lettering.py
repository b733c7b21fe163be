"""The size and strength of the first frame's print, which set the scale of every comparison, and its paper."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean, smooth
from docsr_cli.multi.planes import expanded, reduced


@dataclass(frozen=True)
class Lettering:
    """The size and strength of the first frame's print."""

    height_px: float
    contrast: float
    sign: int = -1  # 1 for light print on dark paper

    @property
    def compare_px(self) -> float:
        """The blur under which frames are compared: enough to quell noise, too little to hide a stroke."""
        return max(0.7, self.height_px / 14)

    @property
    def cell(self) -> int:
        """Half a letter, the grain of all that is fitted locally."""
        return 2 * max(round(self.height_px / 4), 2)

    def ink_in(self, piece: Plane) -> Plane:
        """How far each pixel of a small piece of the page is from its paper, towards the ink."""
        return np.maximum(self.sign * piece - np.percentile(self.sign * piece, 30), 0)


def lettering(grey: Plane, noise: float) -> Lettering:
    """From the page's connected marks. At a low resolution those are words, so the shorter side is the height."""
    step = math.ceil(math.sqrt(grey.size / 3e6))
    page = smooth(reduced(grey, step), 0.6)
    marks = page - cv2.medianBlur(page.clip(0, WHITE).astype(np.uint8), 25)
    sign = 1 if (marks[::2, ::2] ** 3).sum() > 0 else -1
    marks *= sign
    inked = marks[::2, ::2][marks[::2, ::2] > 2 * noise + 4]
    contrast = max(float(np.percentile(inked, 90)) if inked.size else 0, 4 * noise + 20)
    sides = np.min(cv2.connectedComponentsWithStats((marks > 0.4 * contrast).view(np.uint8))[2][1:, 2:4], 1)
    heights = step * sides[(sides >= 3) & (sides < min(page.shape) / 4)]
    return Lettering(float(np.clip(np.percentile(heights, 70), 6, 48)) if heights.size else 8.0, contrast, sign)


def on_paper(first: Plane, inked: Plane, letters: Lettering) -> Plane:
    """The sheet that the print is on, as opposed to the desk around it."""
    cell = letters.cell
    level = cv2.medianBlur(cv2.medianBlur(reduced(first, cell), 5), 5)
    printed = reduced(inked.astype(np.float32), cell) > 0.5
    if not printed.any():
        return np.ones(first.shape, bool)
    usual = float(np.median(level[printed]))
    like = (np.abs(level - usual) < 0.35 * max(usual, letters.contrast)).astype(np.float32)
    return expanded(local_mean(like, 5), first.shape, cell) > 0.8
