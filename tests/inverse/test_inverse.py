import io

import numpy as np
import pytest
from pages import sample, scan_of
from PIL import Image

from docsr_cli.image.grid import shifted
from docsr_cli.inverse.jpeg import block_origin
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.reconcile import reconcile
from docsr_cli.inverse.scan import Scan
from docsr_cli.inverse.solvers import solve_map
from docsr_cli.network.crops import telling_crops

MODELS = [
    ScanModel(2),
    ScanModel(3, 0.4),
    ScanModel(4, 1.5),
    ScanModel(2, kernel=(0.25, 0.5, 0.25)),
    ScanModel(3, kernel=(5, 2, 1, 0)),
    ScanModel(4, kernel=(1,)),
]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (13, 9)])
def test_the_adjoint_is_the_transpose(model, shape):
    fine, coarse = noise(shape[0] * model.scale, shape[1] * model.scale), noise(*shape, seed=1)
    assert np.vdot(model.forward(fine), coarse) == pytest.approx(np.vdot(fine, model.adjoint(coarse)), abs=1e-4)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_a_coarse_pixel_is_centred_on_its_block(scale):
    ramp = np.tile(np.arange(12.0 * scale, dtype=np.float32), (scale, 1))
    assert ScanModel(scale, 0.4).forward(ramp)[0, 5] == pytest.approx(5 * scale + (scale - 1) / 2)


def test_the_papers_kernel_sits_on_the_first_pixel_of_its_block():
    point, model = np.zeros((8, 8), np.float32), ScanModel(2, kernel=(0.25, 0.5, 0.25))
    point[4, 3] = 16
    assert model.forward(point)[2].tolist() == [0, 2, 2, 0]
    assert (model.offset_px, model.gaussian_blur) == (-0.5, 0.25)


def test_shifted_moves_down_and_right():
    y, x = np.indices((30, 30), np.float32)
    assert shifted(10 * y + x, 1.5, -2)[15, 15] == pytest.approx(135 + 17, abs=0.01)


def test_the_map_solver_matches_a_dense_solve():
    model, freedom, miss = ScanModel(2, 0.4), np.abs(noise(8, 6)) * 5 + 0.5, noise(4, 3, seed=1)
    dense = np.stack([model.forward(unit.reshape(8, 6)).ravel() for unit in np.eye(48, dtype=np.float32)], 1)
    expected = np.linalg.solve(dense.T @ dense + np.diag(1 / freedom.ravel()), dense.T @ miss.ravel())
    assert solve_map(miss, model, freedom, steps=20).ravel() == pytest.approx(expected, abs=1e-4)
    assert not solve_map(0 * miss, model, freedom, steps=5).any()


def test_map_restores_a_dot_that_the_estimate_lost():
    sharp, model = np.full((40, 40), 220, np.float32), ScanModel(2, 0.3, 3)
    sharp[19:22, 19:22] = 30
    assert reconcile(Scan(model.forward(sharp), model), np.full_like(sharp, 220))[20, 20] < 100


@pytest.mark.parametrize("quality", [30, 60, 90])
def test_jpeg_blocks_are_found_wherever_they_start(quality):
    file = io.BytesIO()
    Image.fromarray(scan_of(sample("text"))).save(file, "jpeg", quality=quality)
    assert block_origin(telling_crops(np.asarray(Image.open(file), np.float32)[3:, 6:]).pixels) == (5, 2)


@pytest.mark.parametrize("name", ["text", "graph"])
def test_a_lossless_page_shows_no_jpeg_blocks(name):
    assert block_origin(telling_crops(scan_of(sample(name), blur=0, noise=0).astype(np.float32)).pixels) is None
