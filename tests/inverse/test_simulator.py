import numpy as np
import pytest
from scipy import ndimage

from docsr_cli.inverse.simulator import bilevel_scan, simulate


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_no_chain_moves_the_page(scale):
    y, x = np.indices((40 * scale, 48 * scale)) + 0.5
    sharp = np.where(np.hypot(y - 20 * scale, x - 24 * scale) < 9 * scale, 40, 220).astype(np.float32)
    centres = []
    for seed in range(80):
        scan = simulate(np.random.default_rng(seed), sharp, scale).pixels
        centres.append(ndimage.center_of_mass(np.clip(np.median(scan) - 30 - scan, 0, 60)))
    assert np.abs(np.array(centres) - (19.5, 23.5)).max() < 0.15
    assert np.mean(centres, 0) == pytest.approx((19.5, 23.5), abs=0.02)


def test_scans_are_whole_grey_levels_and_follow_from_the_seed():
    sharp = np.random.default_rng(0).uniform(0, 255, (48, 60, 3)).astype(np.float32)
    for seed in range(60):
        scan, again = (simulate(np.random.default_rng(seed), sharp, 2).pixels for _ in range(2))
        assert scan.shape == (24, 30, 3) and (scan == again.astype(np.uint8)).all()
        assert set(bilevel_scan(np.random.default_rng(seed), sharp[..., 0], 2).pixels.ravel()) <= {0, 255}
