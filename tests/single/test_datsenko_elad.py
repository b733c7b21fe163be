import itertools
from dataclasses import replace

import numpy as np
import pytest
from pages import mse, sample

from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.single.datsenko_elad import (
    Candidates,
    Pairs,
    PatchSettings,
    find_candidates,
    pruning_rounds,
    published,
    threshold_search,
)

PAPER = ScanModel(2, noise=8, kernel=(0.25, 0.5, 0.25))


@pytest.fixture(scope="module")
def pairs():
    return Pairs(sample("text", "examples")[None, :400], PAPER, PatchSettings())


def observed(sharp):
    return PAPER.observe(sharp.astype(np.float32), np.random.default_rng(0))


def literal_pruning(scan, found, prior_weight, removals):
    """Section 3.2 word for word: solve eq. 4 without each patch in turn, and drop the one that lowers it most."""
    size = found.shape[0] * found.shape[1]
    scanner = np.stack([PAPER.forward(unit.reshape(found.shape)).ravel() for unit in np.eye(size)], 1)
    pixels, side = np.arange(size).reshape(found.shape), found.side

    def minimum(active):
        matrix, target, constant = scanner.T @ scanner, scanner.T @ scan.ravel(), 0.0
        for location, k in np.argwhere(active):
            (top, left), (y, x) = found.places[location], found.corners[location, k]
            at, patch = pixels[top : top + side, left : left + side].ravel(), found.examples[y : y + side, x : x + side]
            matrix[at, at] += prior_weight
            target[at] += prior_weight * patch.ravel()
            constant += prior_weight * (patch.astype(float) ** 2).sum()
        fine = np.linalg.solve(matrix, target)
        return constant - target @ fine, fine.reshape(found.shape)

    active, everything = found.active.copy(), np.arange(found.active.size).reshape(found.active.shape)
    for _ in range(removals):
        removable = everything[active & (active.sum(1, keepdims=True) > 1)]
        active &= everything != min(removable, key=lambda number: minimum(active & (everything != number))[0])
    return active, minimum(active)[1]


def test_fast_pruning_follows_the_literal_procedure():
    rng = np.random.default_rng(3)
    sharp = sample("text")[40:50, 80:90].astype(np.float32)
    examples = np.vstack([sharp + rng.normal(0, spread, sharp.shape) for spread in np.geomspace(4, 60, 10)])
    places = np.array(list(itertools.product((0, 2, 4), repeat=2)), np.int32)
    corners = (places[:, None] + np.arange(10)[:, None] * [10, 0]).astype(np.int32)
    found = Candidates(examples.astype(np.float32), corners, np.ones((9, 10), bool), places, 6, (10, 10))
    scan = observed(sharp)
    rounds = pruning_rounds(scan, PAPER, found, 0.02, steps=30)
    fast = next(step for step in rounds if (~step.active).sum() >= 8)
    active, fine = literal_pruning(scan, found, 0.02, (~fast.active).sum())
    assert (fast.active == active).all()
    assert fast.fine == pytest.approx(fine, abs=0.05)


def test_pruning_never_takes_a_locations_last_candidate(pairs):
    scan = observed(sample("text")[20:60, 30:70])
    first, *_, last = pruning_rounds(scan, PAPER, find_candidates(scan, pairs), 0.01)
    assert last.active.sum(1).min() == 1 and last.active.sum() < first.active.sum()


def test_the_search_keeps_what_eq_2_admits_and_always_the_nearest(pairs):
    scan = observed(sample("text")[20:60, 30:90])
    scan[:6] = np.random.default_rng(0).uniform(0, 255, scan[:6].shape)
    corners, active = threshold_search(scan, pairs)
    blurred, wanted = (
        PAPER.blurred(pairs.fine),
        np.lib.stride_tricks.sliding_window_view(scan, (5, 5)).reshape(-1, 5, 5),
    )
    distances = np.array(
        [
            [((blurred[y : y + 9 : 2, x : x + 9 : 2] - g) ** 2).sum() for y, x in row]
            for row, g in zip(corners, wanted, strict=True)
        ]
    )
    assert pairs.side == 9 and active[:, 0].all() and distances[:, 0].max() > 6400
    assert (active[:, 1:] == (distances[:, 1:] <= 6400)).all()


@pytest.mark.parametrize(("name", "scale", "share"), [("equations", 3, 0.9), ("graph", 3, 1), ("text", 2, 1.05)])
def test_the_methods_rank_as_in_the_paper(name, scale, share):
    """The text's examples are in exactly its type. Few are outliers, and there pruning gains nothing."""
    model, sharp = replace(PAPER, scale=scale), sample(name)[:210, 60:660].astype(np.float32)
    scan, pairs = (
        model.observe(sharp, np.random.default_rng(0)),
        Pairs([sample(name, "examples")], model, PatchSettings()),
    )
    error = {
        method: mse(published(scan, pairs, method, Workers()).clip(0, 255), sharp)
        for method in ("pruned", "map", "mmse", "nearest")
    }
    assert error["pruned"] < share * error["map"] and error["map"] <= 1.01 * error["mmse"] < error["nearest"]
