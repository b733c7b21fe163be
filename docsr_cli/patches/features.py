"""What a blender sees of each coarse pixel: the estimate, the votes, and how each fits the scan.

A database holds a blender that was trained on these, so their order and units are part of its format.
"""

import numpy as np

from docsr_cli.image.grid import Plane, local_mean, mirror
from docsr_cli.inverse.scan import Scan
from docsr_cli.inverse.solvers import Votes
from docsr_cli.jit import kernel
from docsr_cli.patches.blender import CONTEXT, UNIT, feature_count


class Features:
    def __init__(self, scan: Scan, estimate: Plane, votes: Votes) -> None:
        self._scale = scale = scan.model.scale
        voted = votes.mean()
        own_miss, voted_miss = scan.disagreement(estimate), scan.disagreement(voted)
        self._fine = np.stack([mirror(plane, CONTEXT) for plane in (estimate / 96 - 1.7, (voted - estimate) / UNIT)])
        self._miss = mirror(own_miss / UNIT * 2, 1)
        energies = (local_mean(miss * miss, side) for miss in (own_miss, voted_miss) for side in (3, 7))
        summary = [np.log(np.abs(energy) + 1) / 2 - 1 for energy in energies]
        summary.append(np.log(votes.weight[scale // 2 :: scale, scale // 2 :: scale] + 0.2) / 2)
        summary += [np.full_like(own_miss, value) for value in (min(scan.model.noise, 16) / 4 - 1, scan.jpeg)]
        self._summary = np.stack(summary)

    def at(self, rows: Plane, columns: Plane) -> Plane:
        """One row of features for each of these coarse pixels."""
        features = np.empty((len(rows), feature_count(self._scale)), np.float32)
        _gather(self._fine, self._miss, self._summary, self._scale, np.stack([rows, columns], 1), features)
        return features


@kernel
def _gather(fine: Plane, miss: Plane, summary: Plane, scale: int, places: Plane, features: Plane) -> None:
    side, one = scale + 2 * CONTEXT, np.uint32(1)  # unsigned indices spare the test for negative ones
    for n in range(len(places)):
        y, x, k = places[n, 0], places[n, 1], np.uint32(0)
        for layer in range(len(fine)):
            for r in range(side):
                for c in range(side):
                    features[n, k] = fine[layer, np.uint32(y * scale + r), np.uint32(x * scale + c)]
                    k += one
        for r in range(3):
            for c in range(3):
                features[n, k] = miss[np.uint32(y + r), np.uint32(x + c)]
                k += one
        for layer in range(len(summary)):
            features[n, k] = summary[layer, y, x]
            k += one
