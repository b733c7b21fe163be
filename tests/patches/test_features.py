"""A database's blender depends on the order and units of its inputs."""

import numpy as np
import pytest

from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import Scan
from docsr_cli.inverse.solvers import Votes
from docsr_cli.patches.features import Features


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_row_holds_what_format_1_was_trained_on(scale):
    rng, model, (y, x) = np.random.default_rng(0), ScanModel(scale, 0.3, 6), (5, 7)
    estimate, voted, weight = rng.uniform(1, 200, (3, 12 * scale, 14 * scale)).astype(np.float32)
    scan = Scan(rng.uniform(0, 255, (12, 14)).astype(np.float32), model, jpeg=True)
    misses = [scan.pixels - model.forward(fine) for fine in (estimate, voted)]
    block = np.s_[y * scale - 2 : (y + 1) * scale + 2, x * scale - 2 : (x + 1) * scale + 2]
    energies = [np.mean(miss[y - r : y + r + 1, x - r : x + r + 1] ** 2) for miss in misses for r in (1, 3)]
    expected = np.r_[
        estimate[block].ravel() / 96 - 1.7,
        (voted - estimate)[block].ravel() / 16,
        misses[0][y - 1 : y + 2, x - 1 : x + 2].ravel() / 8,
        np.log1p(energies) / 2 - 1,
        np.log(weight[y * scale + scale // 2, x * scale + scale // 2] + 0.2) / 2,
        [6 / 4 - 1, True],
    ]
    rows = Features(scan, estimate, Votes(voted * weight, weight)).at(np.array([0, y]), np.array([0, x]))
    assert rows[1] == pytest.approx(expected, abs=1e-4)
