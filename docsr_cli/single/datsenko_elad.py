"""Datsenko and Elad (2007) as published, with a function for each equation. docs/single.md says how it is read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from docsr_cli.image.grid import Plane, local_mean, mirror, shifted, smooth
from docsr_cli.image.tiling import Tile, Workers, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import Votes, solve_map
from docsr_cli.patches.search import Index
from docsr_cli.patches.sums import add_patches, measure_patches, measure_vectors

TILE, HALO = 192, 8  # coarse pixels. The stopping rule runs on each tile, as the paper runs it on each small image
NEIGHBOURS = 16  # the most candidates at a location
MOST_PAIRS = 1_500_000  # more cover the patch space better, and slow the search
BLANK_VARIANCE, BLANK_SHARE = 16.0, 0.01  # plain paper is most of a page, and a sample of it serves
COMPONENTS, SLACK = 14, 9.0  # of the tree's search: fewer and more are faster, and find worse neighbours
NEAREST_PITCH = 4  # coarse pixels between the patches of `nearest`
BINS = 32  # of the histogram whose peak is `mode`
STOP_SHARE = 0.25  # the paper's C: stop once max / median Delta has fallen to this share of its first value
MEDIAN_OF = 5000  # locations, evenly spread, that stand for all in that median
UNMOVED = 0.5  # grey levels; where a round moves the page by less, the residuals are not measured again
ROUND_SHARE = 0.6  # a round prunes where Delta is this near its maximum; 1 is the paper's one at a time


@dataclass(frozen=True)
class PatchSettings:
    """The choices that the paper experiments with."""

    coarse_side: int = 5  # n
    fine_side: int | None = None  # m; by default the footprint of the coarse patch, centred
    high_pass: bool = False  # match and copy only what a blur of sigma 1.5 removes (its figures 15 and 16)


class Pairs:
    """Section 2.1: coarse and fine patches from all sampling phases of some sharp pages, stored as places on them."""

    def __init__(self, pages: Plane, model: ScanModel, settings: PatchSettings) -> None:
        n, scale = settings.coarse_side, model.scale
        self.model, self.settings = model, settings
        self.side = settings.fine_side or n * scale - round(abs(2 * model.offset_px)) % 2
        self.inset = round((n * scale - self.side) / 2 + model.offset_px)  # of a fine patch in its coarse patch
        self.fine = np.concatenate(pages).astype(np.float32)
        blurred = model.blurred(self.fine)
        places = _worthwhile_places(blurred, n * scale, max(self.side - n * scale, 0) + abs(self.inset))
        if settings.high_pass:
            low = smooth(blurred, 1.5 * scale)
            blurred, self.fine = blurred - low, self.fine - shifted(low, *[(scale - 1) / 2 + model.offset_px] * 2)
        windows = sliding_window_view(blurred, ((n - 1) * scale + 1,) * 2)[:, :, ::scale, ::scale]
        self.coarse = windows[places[:, 0], places[:, 1]].reshape(len(places), -1)
        self.corners = places + self.inset
        self.index = Index(self.coarse, min(COMPONENTS, n * n))


def _worthwhile_places(blurred: Plane, footprint: int, margin: int) -> Plane:
    """Top left corners of the patches to store: those with print, and a sample of the blank ones."""
    variance = local_mean(blurred * blurred, footprint) - local_mean(blurred, footprint) ** 2
    start, stop = margin + footprint // 2, -margin - footprint
    odds = np.where(variance[start:stop, start:stop] > BLANK_VARIANCE, np.float32(1), np.float32(BLANK_SHARE))
    odds *= min(1, MOST_PAIRS / odds.sum())
    return np.argwhere(np.random.default_rng(0).random(odds.shape, np.float32) < odds).astype(np.int32) + margin


@dataclass(frozen=True)
class Candidates:
    """The fine patches that may stand at each location of a page."""

    examples: Plane  # the sharp plane that the patches are cut from
    corners: Plane  # (locations, k, 2): where, nearest first
    active: Plane  # (locations, k): the paper's binary weights w
    places: Plane  # (locations, 2): the top left of each location on the fine page
    side: int
    shape: tuple[int, int]  # of the fine page

    def histograms(self, chosen: Plane, bins: int) -> Votes:
        total, weight = np.zeros((2, *self.shape, bins), np.float32)
        add_patches(self.examples, self.corners, chosen, self.places, self.side, total, weight)
        return Votes(total, weight)

    def votes(self, chosen: Plane) -> Votes:
        sums = self.histograms(chosen, 1)
        return Votes(sums.total[..., 0], sums.weight[..., 0])

    def residuals(self, fine: Plane, chosen: Plane) -> Plane:
        """|R f - x|^2 for the chosen candidates, and 0 for the rest."""
        squares = np.zeros(chosen.shape, np.float32)
        measure_patches(self.examples, self.corners, chosen, fine, self.places, self.side, squares)
        return squares


def threshold_search(scan: Plane, pairs: Pairs) -> tuple[Plane, Plane]:
    """Eq. 2: the corners of the neighbours of each n x n patch, and which lie within T = 4 n^2 sigma^2 of it.

    The nearest always counts, since T may admit none.
    """
    n = pairs.settings.coarse_side
    wanted = sliding_window_view(scan, (n, n)).reshape(-1, n * n)
    found = pairs.index.nearest(wanted, NEIGHBOURS, SLACK)
    distances = np.empty(found.shape, np.float32)
    measure_vectors(pairs.coarse, found, wanted, distances)
    order = distances.argsort(1)
    active = np.take_along_axis(distances, order, 1) <= 4 * n * n * pairs.model.noise**2
    active[:, 0] = True
    return np.take(pairs.corners, np.take_along_axis(found, order, 1), 0), active


def find_candidates(scan: Plane, pairs: Pairs) -> Candidates:
    """Candidates at every location of `scan` whose fine patch lies inside the fine page."""
    scale, n = pairs.model.scale, pairs.settings.coarse_side
    corners, active = threshold_search(scan, pairs)
    places = np.indices([side - n + 1 for side in scan.shape], np.int32).reshape(2, -1).T * scale + pairs.inset
    shape = scan.shape[0] * scale, scan.shape[1] * scale
    inside = ((places >= 0) & (places + pairs.side <= shape)).all(1)
    return Candidates(pairs.fine, corners[inside], active[inside], places[inside].astype(np.int32), pairs.side, shape)


def mmse_estimate(found: Candidates) -> Plane:
    """Section 2.3: the mean of the values that land on each pixel."""
    return found.votes(found.active).mean()


def mode_estimate(found: Candidates) -> Plane:
    """Section 2.3: the mean of the values near the peak of their smoothed histogram."""
    sums, bell = found.histograms(found.active, BINS), np.array([[1, 2, 3, 2, 1]], np.float32)
    total, weight = (
        cv2.filter2D(bins.reshape(-1, BINS), -1, bell, borderType=cv2.BORDER_CONSTANT)
        for bins in (sums.total, sums.weight)
    )
    peak = np.arange(len(weight)), weight.argmax(1)
    return Votes(total[peak], weight[peak]).mean().reshape(found.shape)


def nearest_estimate(found: Candidates, pitch: int) -> Plane:
    """Section 2.3: the nearest neighbour alone, in squares of `pitch` fine pixels that do not overlap."""
    chosen, trim = np.zeros_like(found.active), (found.side - pitch) // 2
    chosen[:, 0] = ((found.places - found.places[0]) % pitch == 0).all(1)
    return mmse_estimate(
        replace(found, corners=found.corners + trim, places=found.places + trim, side=pitch, active=chosen)
    )


def prior_weight(model: ScanModel) -> float:
    """Lambda of eq. 3. The noisier the scan, the more the examples count."""
    return (model.noise**2 + 4) / 36_000


def map_estimate(scan: Plane, model: ScanModel, votes: Votes, weight: float, *, steps: int = 8) -> Plane:
    """Eqs. 3 and 4: minimise |D f - scan|^2 + weight * sum w |R f - x|^2 over the candidates that `votes` sums."""
    mean, freedom = votes.mean(), 1 / (np.float32(weight) * np.maximum(votes.weight, 1))
    return mean + solve_map(scan - model.forward(mean), model, freedom, steps=steps)


@dataclass(frozen=True)
class Round:
    fine: Plane  # the minimiser of eq. 4
    active: Plane
    spread: float  # max / median Delta, as a share of its first value


def pruning_rounds(
    scan: Plane, model: ScanModel, found: Candidates, weight: float, *, steps: int = 8
) -> Iterator[Round]:
    """Section 3.2: the minimiser of eq. 3, then of eq. 4 after each round of pruning, while any candidate can go.

    Delta, the fall in eq. 4 when one patch goes, is lambda r'(I - lambda R A^-1 R')^-1 r for its residual r.
    A pixel has many votes, so that is close to lambda |r|^2, and removals that lie apart do not interact.
    """
    active, votes, first = found.active.copy(), found.votes(found.active), 0.0
    noise_floor = found.side**2 * (model.noise**2 + 1)  # blank paper would take the median to zero
    counts, residuals = active.sum(1), np.zeros(active.shape, np.float32)
    measured = np.full(found.shape, np.inf, np.float32)  # the page that the residuals are from
    culprits, pruned, sampled = np.zeros_like(counts), np.zeros(0, int), slice(None, None, len(counts) // MEDIAN_OF + 1)
    while True:
        fine = map_estimate(scan, model, votes, weight, steps=steps)
        moved = np.abs(fine - measured) > UNMOVED
        measured[moved] = fine[moved]
        stale = (
            cv2.dilate(moved.view(np.uint8), np.ones((found.side,) * 2, np.uint8), anchor=(0, 0))[*found.places.T] > 0
        )
        residuals[stale] = found.residuals(fine, active & stale[:, None])[stale]
        stale[pruned] = True
        culprits[stale] = residuals[stale].argmax(1)
        worst = residuals[np.arange(len(counts)), culprits] * (counts > 1)  # a location keeps its last candidate
        spread = float(worst.max()) / max(float(np.median(residuals[sampled][active[sampled]])), noise_floor)
        first = first or spread
        yield Round(fine, active.copy(), spread / first if first else 0.0)
        if worst.max() <= noise_floor:
            return
        gone, pruned = np.zeros_like(active), np.flatnonzero(worst >= ROUND_SHARE * worst.max())
        gone[pruned, culprits[pruned]] = True
        active[gone], residuals[gone] = False, 0
        counts[pruned] -= 1
        lost = found.votes(gone)
        votes = Votes(votes.total - lost.total, votes.weight - lost.weight)


def _estimate(scan: Plane, pairs: Pairs, method: str) -> Plane:
    found, model = find_candidates(scan, pairs), pairs.model
    if method == "nearest":
        return nearest_estimate(found, NEAREST_PITCH * model.scale)
    if method in ("mmse", "mode"):
        return mmse_estimate(found) if method == "mmse" else mode_estimate(found)
    if method == "map":
        return map_estimate(scan, model, found.votes(found.active), prior_weight(model))
    for step in pruning_rounds(scan, model, found, prior_weight(model)):
        if step.spread <= STOP_SHARE:
            break
    return step.fine


def published(pixels: Plane, pairs: Pairs, method: str, workers: Workers) -> Plane:
    """The page by `pruned`, `map`, `mmse`, `mode` or `nearest`, tile by tile."""
    model = pairs.model
    low = smooth(pixels, 1.5) if pairs.settings.high_pass else np.zeros_like(pixels)
    padded = mirror(pixels - low, HALO)

    def restore(tile: Tile) -> Plane:
        rows, columns = tile.core
        part = padded[rows.start : rows.stop + 2 * HALO, columns.start : columns.stop + 2 * HALO]
        return _estimate(part, pairs, method)[HALO * model.scale :, HALO * model.scale :]

    return workers.assemble(restore, tiles(pixels.shape, TILE, 0), model.scale) + model.interpolate(low)
