"""A scan together with what is known of how it was made."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, enlarge, local_mean
from docsr_cli.image.levels import Levels
from docsr_cli.image.tiling import Window
from docsr_cli.inverse.fitted import FittedScanner
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import solve_map
from docsr_cli.settings import SCALES

MODEL_ERROR = 1.5  # grey levels by which even a noise-free scan misses its model: rounding, and a misjudged blur
CODEC_PEAK = 2.5  # a codec's damage beside strokes, over its RMS on the page; less brings JPEG's speckle back
THRESHOLD_MARGIN = 12.0  # how clearly a 1-bit pixel lies on its side of mid-grey; more brings the jaggies back
PRIOR_VARIANCE = 4.0  # a good estimate's squared error where the scan can see it; more lets the noise back in
FAINTEST, GRAIN = 0.2, 0.22  # marks with an RMS under these grey levels plus this share of the noise are paper
FAINT = 12.0  # the steepest step between neighbours of a faint mark; one twice as steep is print
FAINT_SIDE, MOST_GAIN = 9, 1.6  # the coarse pixels over which that is judged; more gain would raise the paper's grain
STEPS = 3  # of conjugate gradients


@dataclass(frozen=True)
class Scan:
    pixels: Plane
    model: ScanModel
    jpeg: bool = False
    bilevel: bool = False
    compression: float = 0.0  # the RMS change that lossy codecs made
    fitted: FittedScanner | None = None  # takes the place of the model's blur
    hedge: float = 0.0  # the share of the result that is only interpolated, in case the scanner was misread

    def part(self, window: Window) -> "Scan":
        return replace(self, pixels=self.pixels[window])

    def stretched(self, levels: Levels) -> "Scan":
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

    def reconcile(self, estimate: Plane) -> Plane:
        """The MAP page with `estimate` as the prior's mean.

        The prior's variance is `PRIOR_VARIANCE`, plus whatever the local disagreement shows beyond the noise.
        So a good estimate is barely moved, and one that has lost or invented a mark gives way to the scan.
        """
        miss, scale = self.disagreement(estimate), self.model.scale
        variance = MODEL_ERROR**2 if self.bilevel else self.variance
        excess = np.maximum(local_mean(miss * miss, 3) - 2 * variance, 0)
        freedom = np.minimum((PRIOR_VARIANCE + excess) / variance, 8) * scale**2
        freedom = np.repeat(np.repeat(freedom, scale, 0), scale, 1)
        fine = estimate + solve_map(miss, self.fitted or self.model, freedom, steps=STEPS)
        if not self.bilevel:
            fine += self._faint_contrast(estimate, miss)
        if self.hedge:
            fine += self.hedge * (enlarge(self.pixels - miss, scale).clip(0, WHITE) - fine)
        return np.clip(fine, 0, WHITE)

    def _faint_contrast(self, estimate: Plane, miss: Plane) -> Plane:
        """What gives faint marks the contrast that the scan shows of them.

        An estimate that minimises the squared error fades whatever it is unsure of. The marks that it kept are
        scaled up until they fit the scan, so no noise that it removed comes back.
        """
        seen, scale = self.pixels - miss, self.model.scale
        steps = cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        faint = np.clip(2 - steps / FAINT, 0, 1)
        weight = faint + np.float32(1e-3)
        share = local_mean(weight, FAINT_SIDE)
        paper = local_mean(seen * weight, FAINT_SIDE) / share
        marks = (seen - paper) * faint
        energy = np.maximum(local_mean(marks * marks, FAINT_SIDE) / share, 0) + np.float32(1e-3)
        gain = np.clip(local_mean(marks * miss * faint, FAINT_SIDE) / share / energy, 0, MOST_GAIN) * faint
        if scale == SCALES[-1]:  # the fit falls short where strokes are much finer than pixels; match the RMS instead
            shown = local_mean((marks + miss * faint) ** 2, FAINT_SIDE) / share - 2 * self.model.noise**2
            gain = np.clip(np.sqrt(np.maximum(shown, 0) / energy) - 1, gain, 2 * gain)
        gain *= np.clip(2 * np.sqrt(energy) / (FAINTEST + GRAIN * self.model.noise) - 2, 0, 1)
        return enlarge(gain, scale, cv2.INTER_LINEAR) * (estimate - enlarge(paper, scale, cv2.INTER_LINEAR))
