"""The candidate patches of a scan, and the estimates that Datsenko and Elad make from them (sections 2.3 and 3)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import convolve1d

from docsr_cli.image.grid import Plane
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import Votes, solve_map
from docsr_cli.jit import kernel

BINS, BIN_WIDTH = 32, 8  # of the histogram whose peak is `mode`
STOP_SHARE = 0.25  # the paper's C: stop once max / median Delta has fallen to this share of its first value
ROUND_SHARE = 0.6  # a round prunes where Delta is this near its maximum; 1 is the paper's one at a time


@kernel
def _add(examples: Plane, corners: Plane, chosen: Plane, places: Plane, side: int, total: Plane, weight: Plane) -> None:
    """Add the chosen patches to histograms of their values and counts. With one bin, these are the votes."""
    last = total.shape[2] - 1
    for i in range(len(places)):
        for k in range(chosen.shape[1]):
            if chosen[i, k]:
                for r in range(side):
                    for c in range(side):
                        value = examples[corners[i, k, 0] + r, corners[i, k, 1] + c]
                        at = places[i, 0] + r, places[i, 1] + c, min(max(int(value / BIN_WIDTH), 0), last)
                        total[at] += value
                        weight[at] += 1


@kernel
def _residuals(examples: Plane, corners: Plane, chosen: Plane, places: Plane, side: int, fine: Plane) -> Plane:
    squares = np.zeros(chosen.shape, np.float32)
    for i in range(len(places)):
        for k in range(chosen.shape[1]):
            if chosen[i, k]:
                square = np.float32(0)
                for r in range(side):
                    ours, theirs = (
                        fine[places[i, 0] + r, places[i, 1] :],
                        examples[corners[i, k, 0] + r, corners[i, k, 1] :],
                    )
                    for c in range(side):
                        square += (ours[c] - theirs[c]) ** 2
                squares[i, k] = square
    return squares


@dataclass(frozen=True)
class Candidates:
    examples: Plane  # the sharp plane that the patches are cut from
    corners: Plane  # (locations, k, 2): where, nearest first
    active: Plane  # (locations, k): the paper's binary weights w
    places: Plane  # (locations, 2): the top left of each location on the fine page
    side: int
    shape: tuple[int, int]  # of the fine page

    def _histograms(self, chosen: Plane, bins: int) -> Votes:
        total, weight = np.zeros((2, *self.shape, bins), np.float32)
        _add(self.examples, self.corners, chosen, self.places, self.side, total, weight)
        return Votes(total, weight)

    def votes(self, chosen: Plane) -> Votes:
        sums = self._histograms(chosen, 1)
        return Votes(sums.total[..., 0], sums.weight[..., 0])

    def mmse(self) -> Plane:
        """The mean of the values that land on each pixel."""
        return self.votes(self.active).mean()

    def mode(self) -> Plane:
        """The mean of the values near the peak of their smoothed histogram."""
        sums = self._histograms(self.active, BINS)
        total, weight = (convolve1d(a, [1, 2, 3, 2, 1], mode="constant") for a in (sums.total, sums.weight))
        peak = weight.argmax(2)[..., None]
        return Votes(np.take_along_axis(total, peak, 2), np.take_along_axis(weight, peak, 2)).mean()[..., 0]

    def nearest(self, pitch: int) -> Plane:
        """The nearest neighbour alone, in squares of `pitch` fine pixels that do not overlap."""
        chosen, trim = np.zeros_like(self.active), (self.side - pitch) // 2
        chosen[:, 0] = ((self.places - self.places[0]) % pitch == 0).all(1)
        return replace(self, corners=self.corners + trim, places=self.places + trim, side=pitch, active=chosen).mmse()

    def residuals(self, fine: Plane, chosen: Plane) -> Plane:
        """|R f - x|^2 for the chosen candidates, and 0 for the rest."""
        return _residuals(self.examples, self.corners, chosen, self.places, self.side, fine)


@dataclass(frozen=True)
class Round:
    fine: Plane  # the minimiser of eq. 4
    active: Plane
    residuals: Plane
    spread: float  # max / median Delta, as a share of its first value


def pruning_rounds(
    scan: Plane, model: ScanModel, found: Candidates, prior_weight: float, *, share: float = ROUND_SHARE, steps: int = 8
) -> Iterator[Round]:
    """The minimiser of eq. 3, then of eq. 4 after each round of pruning, while any candidate can go.

    Delta, the fall in eq. 4 when one patch goes, is lambda r'(I - lambda R A^-1 R')^-1 r for its residual r.
    A pixel has many votes, so that is close to lambda |r|^2, and removals that lie apart do not interact.
    """
    active, votes, first = found.active.copy(), found.votes(found.active), 0.0
    noise_floor = found.side**2 * (model.noise**2 + 1)  # blank paper would take the median to zero
    while True:
        mean, freedom = votes.mean(), 1 / (np.float32(prior_weight) * np.maximum(votes.weight, 1))
        fine = mean + solve_map(scan - model.forward(mean), model, freedom, steps=steps)
        residuals = found.residuals(fine, active)
        worst = np.where(active.sum(1) > 1, residuals.max(1), 0)  # a location keeps its last candidate
        spread = float(worst.max()) / max(float(np.median(residuals[active])), noise_floor)
        first = first or spread
        yield Round(fine, active.copy(), residuals, spread / first if first else 0.0)
        if worst.max() <= noise_floor:
            return
        gone, locations = np.zeros_like(active), np.flatnonzero(worst >= share * worst.max())
        gone[locations, residuals[locations].argmax(1)] = True
        active &= ~gone
        lost = found.votes(gone)
        votes = Votes(votes.total - lost.total, votes.weight - lost.weight)
