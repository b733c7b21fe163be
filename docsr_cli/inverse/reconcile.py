"""The last step for one scan: making an estimate of the fine page agree with it."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, WHITE, Plane, enlarge, local_mean
from docsr_cli.inverse.scan import MODEL_ERROR, Scan
from docsr_cli.inverse.solvers import Operator, solve_map
from docsr_cli.settings import SCALES

PRIOR_VARIANCE = 4.0  # a good estimate's squared error where the scan can see it; more lets the noise back in
FAINTEST, GRAIN = 0.2, 0.22  # marks with an RMS under these grey levels plus this share of the noise are paper
FAINT = 12.0  # the steepest step between neighbours of a faint mark; one twice as steep is print
FAINT_SIDE, MOST_GAIN = 9, 1.6  # the coarse pixels over which that is judged; more gain would raise the paper's grain
STEPS = 3  # of conjugate gradients
SOFTENING = np.array([1, 2, 1], np.float32) / 4  # passes no checkerboard


def _soften(fine: Plane) -> Plane:
    """S f. With mirrored edges, S is its own transpose."""
    return cv2.sepFilter2D(fine, -1, SOFTENING, SOFTENING, borderType=BORDER)


@dataclass(frozen=True)
class _Softened:
    """D S. A scan says nothing of the finest ripples, where a fitted D is noise, so a correction has the form S u."""

    scanner: Operator

    def forward(self, fine: Plane) -> Plane:
        return self.scanner.forward(_soften(fine))

    def adjoint(self, coarse: Plane) -> Plane:
        return _soften(self.scanner.adjoint(coarse))


def reconcile(scan: Scan, estimate: Plane) -> Plane:
    """The MAP page with `estimate` as the prior's mean.

    The prior's variance is `PRIOR_VARIANCE`, plus whatever the local disagreement shows beyond the noise.
    So a good estimate is barely moved, and one that has lost or invented a mark gives way to the scan.
    """
    miss, scale = scan.disagreement(estimate), scan.model.scale
    variance = MODEL_ERROR**2 if scan.bilevel else scan.variance
    excess = np.maximum(local_mean(miss * miss, 3) - 2 * variance, 0)
    freedom = np.minimum((PRIOR_VARIANCE + excess) / variance, 8) * scale**2
    freedom = np.repeat(np.repeat(freedom, scale, 0), scale, 1)
    fine = estimate + _soften(solve_map(miss, _Softened(scan.fitted or scan.model), freedom, steps=STEPS))
    if not scan.bilevel:
        fine += _faint_contrast(scan, estimate, miss)
    if scan.hedge:
        fine += scan.hedge * (enlarge(scan.pixels - miss, scale).clip(0, WHITE) - fine)
    return np.clip(fine, 0, WHITE)


def _faint_contrast(scan: Scan, estimate: Plane, miss: Plane) -> Plane:
    """What gives faint marks the contrast that the scan shows of them.

    An estimate that minimises the squared error fades whatever it is unsure of. The marks that it kept are
    scaled up until they fit the scan, so no noise that it removed comes back.
    """
    seen, scale = scan.pixels - miss, scan.model.scale
    steps = cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    faint = np.clip(2 - steps / FAINT, 0, 1)
    weight = faint + np.float32(1e-3)
    share = local_mean(weight, FAINT_SIDE)
    paper = local_mean(seen * weight, FAINT_SIDE) / share
    marks = (seen - paper) * faint
    energy = np.maximum(local_mean(marks * marks, FAINT_SIDE) / share, 0) + np.float32(1e-3)
    gain = np.clip(local_mean(marks * miss * faint, FAINT_SIDE) / share / energy, 0, MOST_GAIN) * faint
    if scale == SCALES[-1]:  # the fit falls short where strokes are much finer than pixels; match the RMS instead
        shown = local_mean((marks + miss * faint) ** 2, FAINT_SIDE) / share - 2 * scan.model.noise**2
        gain = np.clip(np.sqrt(np.maximum(shown, 0) / energy) - 1, gain, 2 * gain)
    gain *= np.clip(2 * np.sqrt(energy) / (FAINTEST + GRAIN * scan.model.noise) - 2, 0, 1)
    return enlarge(gain, scale, cv2.INTER_LINEAR) * (estimate - enlarge(paper, scale, cv2.INTER_LINEAR))
