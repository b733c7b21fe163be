import numpy as np
import pytest
from pages import mse, sample

from docsr_cli.image.grid import inside, mirror
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.variation import directional_weights, directions, huber_step, variation_gradient
from docsr_cli.inverse.warp import sample as sample_at
from docsr_cli.multi import solver
from docsr_cli.multi.frames import FrameStack, Samples, scanner_with
from tools.rescans import rescan
from tools.stages_multi import equal_weights, plain_tv, solved

SHARP = sample("text", "examples")[:240, :420] * 0.8 + 25
SCANNERS = [ScanModel(2, 0.4), ScanModel(3), ScanModel(4, kernel=(1, 4, 2, 1, 1))]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def scattered(first, shape, seed, spread):
    positions = np.indices(shape, np.float32) + 0.4 * noise(2, *shape, seed=seed)
    weight = inside(*positions, shape).astype(np.float32)
    return Samples(noise(*shape), positions, weight, scanner_with(first, spread * first.spread))


@pytest.mark.parametrize("first", SCANNERS)
def test_the_frame_stack_has_its_adjoint(first):
    stack = FrameStack(
        [scattered(first, (9, 12), k, spread) for k, spread in enumerate((1, 1, 0.4, 3))], first, (9, 12)
    )
    fine, rows = noise(*stack.shape), [noise(len(values), seed=1) for values in stack.values]
    assert len(rows) == 3
    forward = sum(np.vdot(scanned, row) for scanned, row in zip(stack.forward(fine), rows, strict=True))
    assert forward == pytest.approx(np.vdot(fine, stack.adjoint(rows)), abs=1e-3)


@pytest.mark.parametrize("first", SCANNERS)
def test_the_frame_stack_scans_as_the_scan_model_does(first):
    frame, fine = scattered(first, (9, 12), 0, 1), noise(9 * first.scale, 12 * first.scale)
    frame.weight[:2] = frame.weight[-2:] = frame.weight[:, :2] = frame.weight[:, -2:] = 0
    stack = FrameStack([frame], first, (9, 12))
    padded = mirror(fine, stack.margin)
    expected = sample_at(np.ascontiguousarray(first.blurred(fine)), *frame.positions * first.scale)[frame.weight > 0]
    assert stack.forward(padded)[0] - stack.interpolation_error(padded)[0] == pytest.approx(expected, abs=1e-4)


def test_cubic_sampling_is_exact_on_a_quadratic():
    y, x = np.random.default_rng(0).uniform(2, 16, (2, 6, 7)).astype(np.float32)
    rows, columns = np.indices((20, 20), np.float32)
    assert sample_at(rows**2 - 3 * columns, y, x) == pytest.approx(y**2 - 3 * x, abs=1e-3)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_ladder_of_blurs_has_a_rung_near_any(scale):
    for spread in np.geomspace(0.03, 2, 12):
        assert scanner_with(ScanModel(scale, 0.4), spread).spread == pytest.approx(spread, rel=0.2, abs=0.015)


def test_the_fast_step_is_the_plain_one():
    current, ahead, gradient = (100 + 20 * noise(7, 9, seed=k) for k in range(3))
    weights, size = directional_weights(ahead, 0.5), np.full_like(ahead, 0.1)
    expected = ahead - size * (gradient + variation_gradient(ahead, directions(1), weights, lambda d: d.clip(-8, 8)))
    following = expected + 0.9 * (expected - current)
    assert huber_step(current, ahead, gradient, weights, size, 8.0, 0.9) == pytest.approx(following, abs=1e-3)
    assert current == pytest.approx(expected, abs=1e-3)


def test_tiles_give_the_whole_page(monkeypatch):
    model = ScanModel(3, 0.4, 4)
    scan = rescan(SHARP, model, 0).astype(np.float32)
    frames = [Samples(scan, np.indices(scan.shape, np.float32), np.ones_like(scan), model)]
    whole = solver.solve(frames, model, model.interpolate(scan), Workers(1), steps=16)
    monkeypatch.setattr(solver, "TILE", 96)
    assert np.abs(solver.solve(frames, model, model.interpolate(scan), Workers(1), steps=16) - whole).max() < 2


def test_lms_weights_beat_equal_ones_on_unequal_frames():
    scanners = [(0.4, 3), (0.4, 10), (0.6, 5), (0.4, 3), (0.5, 12)]
    frames = [rescan(SHARP, ScanModel(3, *scanner), number) for number, scanner in enumerate(scanners)]
    with equal_weights():
        without = mse(solved(frames, ScanModel(3, 0.4, 3)), SHARP)
    assert mse(solved(frames, ScanModel(3, 0.4, 3)), SHARP) < 0.92 * without


def test_directional_weights_beat_plain_tv_at_any_strength():
    """On a drawing, whose long lines have a direction. On small print the two are nearly level."""
    sharp = sample("graph")[:300, :480] * 0.8 + 25
    frames = [rescan(sharp, ScanModel(3, 0.4, 8), number) for number in range(4)]
    directional = mse(solved(frames, ScanModel(3, 0.4, 8)), sharp)
    for strength in (0.5, 1, 1.6):
        with plain_tv(strength):
            assert directional < 0.97 * mse(solved(frames, ScanModel(3, 0.4, 8)), sharp)
