"""The last step for one scan: making an estimate of the fine page agree with it."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, WHITE, Plane, local_mean
from docsr_cli.inverse.scan import MODEL_ERROR, Scan
from docsr_cli.inverse.solvers import Operator, solve_map

PRIOR_VARIANCE = 4.0  # a good estimate's squared error where the scan can see it; more lets the noise back in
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
    return np.clip(fine, 0, WHITE)
