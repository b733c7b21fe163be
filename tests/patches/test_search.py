import numpy as np
import pytest
from pages import mse, sample

from docsr_cli.image.grid import shifted, smooth
from docsr_cli.image.tiling import Workers, tiles
from docsr_cli.patches.search import Index, example_library
from docsr_cli.patches.voting import poll, prune


def test_the_tree_agrees_with_brute_force():
    points, wanted = np.random.default_rng(0).normal(0, 50, (2, 300, 6)).astype(np.float32)
    exact = np.linalg.norm(wanted[:, None] - points, axis=2).argmin(1)
    assert (Index(points, 6).nearest(wanted, 3, slack=0)[:, 0] == exact).all()


def test_the_tree_survives_duplicates_and_too_few_points():
    points = np.full((50_000, 25), 255, np.float32)
    points[7] = 0
    assert Index(points).nearest(points[7:8], 1).tolist() == [[7]]
    assert sorted(Index(points[6:9]).nearest(points[:1], 16)[0]) == [0, 1, 2]


def test_pruning_drops_the_outlier_and_never_the_last():
    misses = np.array([[[2, 0], [-2, 0], [0, 1], [0, 30]], [[50, 0], [90, 0], [99, 0], [70, 0]]], np.float32)
    weights = prune(misses @ misses.transpose(0, 2, 1), np.ones(2, np.float32), np.ones((2, 4), bool), 20)
    assert weights[0, 0] == pytest.approx(weights[0, 1], rel=0.01) and weights[0, 3] == 0
    assert weights[1].argmax() == 0 and weights[1, 0] > 0


def test_votes_from_a_shifted_copy_put_back_what_blur_took():
    sharp = sample("text").astype(np.float32)
    moved = shifted(sharp, 3.4, -1.3).clip(0, 255)
    votes = poll(smooth(moved, 0.6), example_library([sharp], 2), 2, origin=None).votes
    assert mse(votes.mean(), moved) < 0.5 * mse(smooth(moved, 0.6), moved)


@pytest.mark.parametrize("shape", [(1, 1), (17, 300), (64, 65)])
def test_tiles_cover_each_pixel_once(shape):
    plane, parts = np.random.default_rng(0).random(shape, np.float32), tiles(shape, 32, 5)
    assert sum(plane[tile.core].size for tile in parts) == plane.size
    whole = Workers(2).assemble(lambda tile: np.kron(plane[tile.outer], np.ones((2, 2))), parts, 2)
    assert (whole == np.kron(plane, np.ones((2, 2)))).all()
