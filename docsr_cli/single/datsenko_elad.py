"""Datsenko and Elad's methods as published, run over a page tile by tile."""

import numpy as np

from docsr_cli.image.grid import Plane, mirror, smooth
from docsr_cli.image.result import PruningStep
from docsr_cli.image.tiling import Tile, Workers, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.single.candidates import STOP_SHARE, Candidates, pruning_rounds
from docsr_cli.single.guided import Restored
from docsr_cli.single.pairs import Pairs

TILE, HALO = 192, 8  # coarse pixels. The stopping rule runs on each tile, as the paper runs it on each small image
NEAREST_PITCH = 4  # coarse pixels between the patches of `nearest`


def prior_weight(model: ScanModel) -> float:
    """Lambda of eq. 3. The noisier the scan, the more the examples count."""
    return (model.noise**2 + 4) / 36_000


def find_candidates(scan: Plane, pairs: Pairs) -> Candidates:
    """Candidates at every location of `scan` whose fine patch lies inside the fine page."""
    scale, n = pairs.model.scale, pairs.recipe.coarse_side
    corners, active = pairs.search(scan)
    places = np.indices([side - n + 1 for side in scan.shape], np.int32).reshape(2, -1).T * scale + pairs.inset
    shape = scan.shape[0] * scale, scan.shape[1] * scale
    inside = ((places >= 0) & (places + pairs.side <= shape)).all(1)
    return Candidates(pairs.fine, corners[inside], active[inside], places[inside].astype(np.int32), pairs.side, shape)


def _estimate(scan: Plane, pairs: Pairs, method: str) -> Restored:
    found, model = find_candidates(scan, pairs), pairs.model
    if method == "nearest":
        return found.nearest(NEAREST_PITCH * model.scale), ()
    if method in ("mmse", "mode"):
        return found.mmse() if method == "mmse" else found.mode(), ()
    curve = []
    for step in pruning_rounds(scan, model, found, prior_weight(model)):
        disagreement = np.sqrt(step.residuals[step.active].mean()) / found.side
        curve.append(PruningStep(float(step.active.sum() / found.active.sum()), float(disagreement)))
        if method == "map" or step.spread <= STOP_SHARE:
            break
    return step.fine, tuple(curve) if method == "pruned" else ()


def published(pixels: Plane, pairs: Pairs, method: str, workers: Workers) -> Restored:
    """The page by `pruned`, `map`, `mmse`, `mode` or `nearest`, and the pruning curve of its most pruned tile."""
    model, curves = pairs.model, {}
    low = smooth(pixels, 1.5) if pairs.recipe.high_pass else np.zeros_like(pixels)
    padded = mirror(pixels - low, HALO)

    def restore(tile: Tile) -> Plane:
        rows, columns = tile.core
        part = padded[rows.start : rows.stop + 2 * HALO, columns.start : columns.stop + 2 * HALO]
        fine, curves[rows.start, columns.start] = _estimate(part, pairs, method)
        return fine[HALO * model.scale :, HALO * model.scale :]

    fine = workers.assemble(restore, tiles(pixels.shape, TILE, 0), model.scale)
    fine += model.interpolate(low)
    return fine, max((curves[corner] for corner in sorted(curves)), key=len)
