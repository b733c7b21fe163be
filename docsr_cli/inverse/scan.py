"""A scan together with what is known of how it was made."""

from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean
from docsr_cli.image.tiling import Window
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import solve_map

MODEL_ERROR = 1.5  # grey levels by which even a noise-free scan misses its model: rounding, and a misjudged blur
JPEG_ERROR = 12.0  # the same for JPEG's damage beside strokes
THRESHOLD_MARGIN = 12.0  # how clearly a 1-bit pixel lies on its side of mid-grey; more brings the jaggies back
DOUBT = 4.0  # a good estimate's squared error where the scan can see it; more lets the noise back in
STEPS = 3  # of conjugate gradients


@dataclass(frozen=True)
class Scan:
    pixels: Plane
    model: ScanModel
    jpeg: bool = False
    bilevel: bool = False

    def part(self, window: Window) -> "Scan":
        return replace(self, pixels=self.pixels[window])

    @property
    def variance(self) -> float:
        """The squared disagreement that even the true page would show."""
        return self.model.noise**2 + MODEL_ERROR**2 + self.jpeg * JPEG_ERROR**2

    def disagreement(self, fine: Plane) -> Plane:
        """The scan, less the fine page scanned again. A 1-bit pixel only says which side of mid-grey it is on."""
        predicted = self.model.forward(np.clip(fine, 0, WHITE))
        if not self.bilevel:
            return self.pixels - predicted
        too_dark = np.maximum(WHITE / 2 + THRESHOLD_MARGIN - predicted, 0)
        too_light = np.minimum(WHITE / 2 - THRESHOLD_MARGIN - predicted, 0)
        return np.where(self.pixels > WHITE / 2, too_dark, too_light)

    def reconcile(self, estimate: Plane) -> Plane:
        """The MAP page with `estimate` as the prior's mean.

        The prior's variance is `DOUBT`, plus whatever the local disagreement shows beyond the noise.
        So a good estimate is barely moved, and one that has lost or invented a mark gives way to the scan.
        """
        miss, scale = self.disagreement(estimate), self.model.scale
        variance = MODEL_ERROR**2 if self.bilevel else self.variance
        excess = np.maximum(local_mean(miss * miss, 3) - 2 * variance, 0)
        freedom = np.minimum((DOUBT + excess) / variance, 8) * scale**2
        freedom = np.repeat(np.repeat(freedom, scale, 0), scale, 1)
        return np.clip(estimate + solve_map(miss, self.model, freedom, steps=STEPS), 0, WHITE)
