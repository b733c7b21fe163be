"""Stretching a page's grey levels: to an ordinary contrast, which the methods expect, or to a database's."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane

DIM, BLACK, SPAN = 128, 30, 195  # a page that spans fewer levels than DIM is taken to BLACK ... BLACK + SPAN
MOST_GRAIN = 10.0  # grey levels to which noise may be amplified; the network has not seen much more
ALIKE = 15  # grey levels; pages of one print differ by this much in their ink or paper
EIGHT_BIT_GAIN, DEEP_GAIN = 4, 256  # the most for whole grey levels, whose steps would show, and for finer ones


@dataclass(frozen=True)
class Levels:
    """The straight line from a page's grey levels to those that it is restored in."""

    gain: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, grey: Plane, most_gain: float = DEEP_GAIN) -> Levels:
        darkest, lightest = float(grey.min()), float(grey.max())
        if not 0 < lightest - darkest < DIM or min(grey.shape) < 3:
            return cls()
        _, grain, most = _sample(grey)
        gain = min(SPAN / (lightest - darkest), MOST_GRAIN / grain, most, most_gain)
        return cls(gain, BLACK + SPAN - gain * lightest) if gain > 1.2 else cls()

    @classmethod
    def between(cls, own: tuple[float, float], wanted: tuple[float, float]) -> Levels:
        """From one page's ink and paper to another's. Pages that are much alike are left as they are."""
        gain = float(np.clip((wanted[1] - wanted[0] + 1) / (own[1] - own[0] + 1), 1 / EIGHT_BIT_GAIN, EIGHT_BIT_GAIN))
        return cls() if np.allclose(own, wanted, atol=ALIKE) else cls(gain, wanted[1] - gain * own[1])

    def stretched(self, levels: Plane) -> Plane:
        return levels if self == Levels() else levels * np.float32(self.gain) + np.float32(self.offset)

    def change(self, levels: Plane, method: Callable[[Plane], Plane]) -> Plane:
        """What a method adds to a page when it sees it stretched, in the page's own levels."""
        seen = np.clip(self.stretched(levels), 0, WHITE)
        return (method(seen) - seen) / np.float32(self.gain)

    def undone(self, levels: Plane) -> Plane:
        return levels if self == Levels() else (levels - np.float32(self.offset)) / np.float32(self.gain)


def _sample(grey: Plane) -> tuple[Plane, float, int]:
    """Some rows of the page, the sigma of their noise, and the most gain that their depth allows."""
    rows = grey[:: len(grey) // 200 + 1]
    grain = 0.6 * float(np.median(np.abs(np.diff(rows, 2)))) + 1e-6
    return rows, grain, DEEP_GAIN if (rows % 1).any() else EIGHT_BIT_GAIN


def find_outliers(grey: Plane) -> Plane | None:
    """The few pixels of a dim page that lie far outside the range of its print, such as a hot pixel or a white rim."""
    if min(grey.shape) < 3:
        return None
    rows, grain, most = _sample(grey)
    edges = np.abs(np.diff(rows)) > max(6 * grain, 12 / most)
    if not edges.any():
        return None
    dark, light = np.percentile([rows[:, 1:][edges], rows[:, :-1][edges]], [2, 98])
    if light - dark > DIM / 2:
        return None
    outliers = np.abs(grey - (dark + light) / 2) > light - dark
    return outliers if 0 < outliers.mean() < 0.1 else None


def ink_and_paper(scan: Plane) -> tuple[float, float]:
    """The dark and the light level on either side of a scan's stronger edges."""
    dark, light = (near(scan, np.ones((5, 5), np.uint8))[::2, ::2] for near in (cv2.erode, cv2.dilate))
    edges = light - dark >= 0.5 * np.percentile(light - dark, 99)
    return float(np.median(dark[edges])), float(np.median(light[edges]))
