"""The last step for one scan: making an estimate of the fine page agree with it."""

import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean
from docsr_cli.inverse.scan import MODEL_ERROR, Scan
from docsr_cli.inverse.solvers import solve_map

PRIOR_VARIANCE = 4.0  # a good estimate's squared error where the scan can see it; more lets the noise back in
STEPS = 3  # of conjugate gradients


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
    scanner = scan.fitted.without_ripples(scan.model) if scan.fitted else scan.model
    return np.clip(estimate + solve_map(miss, scanner, freedom, steps=STEPS), 0, WHITE)
