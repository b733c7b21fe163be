import numpy as np
import pytest
from pages import mse, sample

from docsr_cli.inverse.variation import difference, directions, variation_gradient
from docsr_cli.multi.omer import dtv_factors, lms_fusion, median_fusion

SHARP = sample("text", "examples")[:90, :90] * 0.8 + 25


def test_lms_weights_fall_for_a_bad_frame():
    rng = np.random.default_rng(0)
    layers = (SHARP + rng.normal(0, 3, (6, 90, 90))).astype(np.float32)
    layers[2] = np.roll(layers[2], 3, 1)
    fused, shares = lms_fusion(layers, 1)
    assert shares[2] < 0.2 * np.delete(shares, 2).mean() and shares.sum() == pytest.approx(90 * 90)
    assert mse(fused, SHARP) < 0.2 * mse(layers.mean(0), SHARP)


def test_the_median_passes_over_missing_frames():
    layers = np.array([[1, np.nan, np.nan], [9, 4, np.nan], [2, 6, np.nan]], np.float32)[:, None]
    assert median_fusion(layers).tolist() == [[2, 5, 0]]


def test_the_dtv_gradient_is_that_of_eq_11_with_its_adaptive_weights():
    fine, fused, shifts = np.random.default_rng(0).normal(200, 30, (6, 6)), np.full((6, 6), 200.0), directions(1)

    def cost(x):
        misfit, rough = np.abs(x - fused).sum(), [np.abs(difference(x, d)).sum() for d in shifts]
        return misfit + sum(2 * misfit / (2 * fused.sum() - c) * c for c in rough)

    factors = dtv_factors(fine, np.abs(fine - fused), fused, shifts, 0)
    gradient = factors.data * np.sign(fine - fused) + variation_gradient(fine, shifts, factors.weights, np.sign)
    measured = [(cost(fine + 1e-5 * unit.reshape(6, 6)) - cost(fine)) / 1e-5 for unit in np.eye(36)]
    assert gradient.ravel() == pytest.approx(measured, abs=1e-3)


@pytest.mark.parametrize("ink", [0, 255])
def test_dtv_weights_stay_within_the_convexity_bound_on_black(ink):
    fine = np.zeros((30, 30), np.float32)
    fine[:, ::4] = ink
    weights = np.array(dtv_factors(fine, np.full_like(fine, 3), fine, directions(2), 11).weights)
    assert weights.min() > 0 and weights.max() < 0.1
