"""A scan together with what is known of how it was made."""

from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.levels import Levels
from docsr_cli.image.tiling import Window
from docsr_cli.inverse.fitted import FittedScanner
from docsr_cli.inverse.model import ScanModel

MODEL_ERROR = 1.5  # grey levels by which even a noise-free scan misses its model: rounding, and a misjudged blur
CODEC_PEAK = 2.5  # a codec's damage beside strokes, over its RMS on the page; less brings JPEG's speckle back
THRESHOLD_MARGIN = 12.0  # how clearly a 1-bit pixel lies on its side of mid-grey; more brings the jaggies back


@dataclass(frozen=True)
class Scan:
    pixels: Plane
    model: ScanModel
    jpeg: bool = False
    bilevel: bool = False
    compression: float = 0.0  # the RMS change that lossy codecs made
    fitted: FittedScanner | None = None  # takes the place of the model's blur

    def part(self, window: Window) -> Scan:
        return replace(self, pixels=self.pixels[window])

    def stretched(self, levels: Levels) -> Scan:
        model = replace(self.model, noise=self.model.noise * levels.gain)
        return replace(
            self, pixels=levels.stretched(self.pixels), model=model, compression=self.compression * levels.gain
        )

    @property
    def variance(self) -> float:
        """The squared disagreement that even the true page would show."""
        known = self.model.noise**2 + MODEL_ERROR**2 + (CODEC_PEAK * self.compression) ** 2
        return max(known, self.fitted.squared_miss) if self.fitted else known

    def disagreement(self, fine: Plane) -> Plane:
        """The scan, less the fine page scanned again. A 1-bit pixel only says which side of mid-grey it is on."""
        fine = np.clip(fine, 0, WHITE)
        predicted = self.fitted.scan(fine) if self.fitted else self.model.forward(fine)
        if not self.bilevel:
            return self.pixels - np.clip(predicted, 0, WHITE)
        too_dark = np.maximum(WHITE / 2 + THRESHOLD_MARGIN - predicted, 0)
        too_light = np.minimum(WHITE / 2 - THRESHOLD_MARGIN - predicted, 0)
        return np.where(self.pixels > WHITE / 2, too_dark, too_light)
