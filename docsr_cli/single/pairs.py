"""Datsenko and Elad's database of coarse and fine patch pairs, and its threshold search (sections 2.1 and 2.2)."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from docsr_cli.image.grid import Plane, local_mean, shifted, smooth
from docsr_cli.inverse.model import ScanModel
from docsr_cli.patches.search import Index

NEIGHBOURS = 16  # the most candidates at a location
MOST_PAIRS = 1_500_000  # more cover the patch space better, and slow the search
BLANK_VARIANCE, BLANK_SHARE = 16.0, 0.01  # plain paper is most of a page, and a sample of it serves
COMPONENTS, SLACK = 16, 4.0  # of the tree's search


@dataclass(frozen=True)
class Recipe:
    """The choices that the paper experiments with."""

    coarse_side: int = 5  # n
    fine_side: int | None = None  # m; by default the footprint of the coarse patch, centred
    high_pass: bool = False  # match and copy only what a blur of sigma 1.5 removes (its figures 15 and 16)


class Pairs:
    """Examples from all sampling phases of some sharp pages. A pair is stored as its place on those pages."""

    def __init__(self, pages: Plane, model: ScanModel, recipe: Recipe) -> None:
        n, scale = recipe.coarse_side, model.scale
        self.model, self.recipe = model, recipe
        self.side = recipe.fine_side or n * scale - round(abs(2 * model.offset_px)) % 2
        self.inset = round((n * scale - self.side) / 2 + model.offset_px)  # of a fine patch in its coarse patch
        self.fine = np.concatenate(pages).astype(np.float32)
        blurred = model.blurred(self.fine)
        places = _worthwhile_places(blurred, n * scale, max(self.side - n * scale, 0) + abs(self.inset))
        if recipe.high_pass:
            low = smooth(blurred, 1.5 * scale)
            blurred, self.fine = blurred - low, self.fine - shifted(low, *[(scale - 1) / 2 + model.offset_px] * 2)
        windows = sliding_window_view(blurred, ((n - 1) * scale + 1,) * 2)[:, :, ::scale, ::scale]
        self._coarse = windows[places[:, 0], places[:, 1]].reshape(len(places), -1)
        self._corners = places + self.inset
        self._index = Index(self._coarse, min(COMPONENTS, n * n))

    def search(self, scan: Plane) -> tuple[Plane, Plane]:
        """For every n x n patch of the scan: its candidates' corners on `fine`, and which of them satisfy eq. 2.

        The threshold is T = 4 n^2 sigma^2. The nearest always counts, since T may admit none.
        """
        n = self.recipe.coarse_side
        wanted = sliding_window_view(scan, (n, n)).reshape(-1, n * n)
        found = self._index.nearest(wanted, NEIGHBOURS, SLACK)
        gaps = self._coarse[found] - wanted[:, None]
        distances = np.einsum("lkn,lkn->lk", gaps, gaps)
        order = distances.argsort(1)
        active = np.take_along_axis(distances, order, 1) <= 4 * n * n * self.model.noise**2
        active[:, 0] = True
        return self._corners[np.take_along_axis(found, order, 1)], active


def _worthwhile_places(blurred: Plane, footprint: int, margin: int) -> Plane:
    """Top left corners of the patches to store: those with print, and a sample of the blank ones."""
    variance = local_mean(blurred * blurred, footprint) - local_mean(blurred, footprint) ** 2
    start, stop = margin + footprint // 2, -margin - footprint
    odds = np.where(variance[start:stop, start:stop] > BLANK_VARIANCE, np.float32(1), np.float32(BLANK_SHARE))
    odds *= min(1, MOST_PAIRS / odds.sum())
    return np.argwhere(np.random.default_rng(0).random(odds.shape, np.float32) < odds).astype(np.int32) + margin
