"""Step 4, restore: from the fused page to the finished one, by the solver wherever the frames bear it out.

Restoring each frame alone throws away its aliasing, which only a solver over all their pixels can turn into detail.
But the solver assumes a linear camera, so its page counts only as far as it explains the frames.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, enlarge, local_mean, resize, smooth
from docsr_cli.image.tiling import Workers, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import MODEL_ERROR
from docsr_cli.multi.frames import Samples, as_one_scanner, residuals_of
from docsr_cli.multi.fusion import Fusion, Layer
from docsr_cli.multi.motion import axes_of, whole
from docsr_cli.multi.omer import lms_fusion
from docsr_cli.multi.planes import broad_mean, expanded, narrowed, read_at, slopes_of, widened
from docsr_cli.multi.solver import ROUNDS, fused, solve
from docsr_cli.network.joined import restore_joined
from docsr_cli.network.runtime import Network
from docsr_cli.patches.database import Database
from docsr_cli.patches.matching import match_database
from docsr_cli.patches.refine import follow_votes
from docsr_cli.patches.search import own_library
from docsr_cli.settings import DEFAULT_SCALE

LMS_TILE, LMS_POINTS = 160, 2000  # coarse pixels a side that share a weight, and how many of them it is learned from
WANDER = 0.75  # of the best frame's weight; equal frames stray this far by chance
NEW_PHASE_PX = 0.15  # samples nearer than this to the first frame's own say little that those do not
OWN_SHARE, DATABASE_SHARE = 0.65, 0.7  # how far to follow the votes of the page's own letters, and of a database
PRIOR_VARIANCE = 50.0  # the examples' squared error; more leans on the frames and lets their noise back in
GAINS = (0.35, 1.35)  # the others' evidence over the first frame's, between which the solver's share rises to all
LINEAR = (0.15, 0.24)  # likewise for its squared miss on paper over that on print; noise alone would make them equal
PROBE = 160  # coarse pixels a side on which that is measured
HALFWAY = 0.5  # its share where it cannot be trusted alone, but adds detail that the fused page lacks
NEARER = (1.25, 1.45)  # the zooms between which a nearer frame earns it that share, however much it misses
SHARPENED = 0.1  # a JPEG's blur below which firmware has sharpened it, so that the solver earns no more than that


def lms_weights(residuals: Sequence[Plane]) -> list[Plane]:
    """A plane of weights up to 1 for each frame by Omer's LMS rule, from its residuals; NaN is where it has none.

    The rule minimises absolute differences, so a frame's share goes inversely as its error's sigma. Least
    squares wants the inverse of the variance, which is the square of that.
    """
    parts = tiles(residuals[0].shape, LMS_TILE, 0)
    weights = np.ones((len(residuals), len(parts)), np.float32)
    for k, tile in enumerate(parts):
        rows, columns = (
            np.random.default_rng(axis).integers(span.start, span.stop, LMS_POINTS)
            for axis, span in enumerate(tile.core)
        )
        layers = np.stack([residual[rows, columns] for residual in residuals])[:, None]
        present = ~np.isnan(layers)
        even = (present / np.maximum(present.sum(0), 1)).sum((1, 2))
        share = (lms_fusion(layers, 1)[1] + 5) / (even + 5)
        weights[:, k] = np.minimum(share / share.max() / WANDER**0.5, 1) ** 2
    down = len({tile.core[0].start for tile in parts})
    return [resize(weight.reshape(down, -1), residuals[0].shape, cv2.INTER_LINEAR) for weight in weights]


def restore(
    fusion: Fusion, model: ScanModel, network: Network, db: Database | None, workers: Workers
) -> tuple[Plane, Plane]:
    """The finished section, and each frame's share of it."""
    guide, scale, fine = fusion.layers[0].frame.guide, model.scale, fusion.fine
    weights, linearity, most = [layer.weight * fusion.own_share for layer in fusion.layers], 0.0, 0.0
    if _gain(fusion.layers, [layer.usable for layer in fusion.layers]).max() > GAINS[0]:
        on_print, on_paper = measure_misfit(fusion, model)
        linearity = float(np.interp((on_paper + 1) / (on_print + 1), LINEAR, (0, 1)))
        if guide.jpeg_origin is not None and not guide.blur_told and model.blur < SHARPENED:
            linearity = min(linearity, HALFWAY)
        most = max(linearity, float(np.interp(max(layer.frame.zoom for layer in fusion.layers), NEARER, (0, HALFWAY))))
    if most:
        model = replace(model, noise=max(model.noise, math.sqrt(on_paper)))
        joined, frames, learned = join(fusion.layers, model, workers)
        share = np.interp(_gain(fusion.layers, learned), GAINS, (0, most)).astype(np.float32)
        assumed, depth = as_one_scanner(frames, model, share.shape)
        drawn = restore_joined(joined, assumed, depth, network, workers, blur_told=guide.blur_told)[0]
        learned = [weight * layer.frame.zoom**2 for weight, layer in zip(learned, fusion.layers, strict=True)]
        fine, total = _mix(fine, drawn, share, scale), sum(learned)
        weights = [old + (new / total - old) * share for old, new in zip(weights, learned, strict=True)]
    if not guide.bilevel:  # thresholding leaves too little evidence to tell a letter from a similar one
        fine = _mix(fine, vote(fine, model, db, workers), np.minimum(4 * (1 - fusion.own_share), 1), scale)
    if linearity:  # the MAP page against all frames, with this one as the prior's mean
        pull = (model.noise**2 + MODEL_ERROR**2) / PRIOR_VARIANCE
        fine = _mix(fine, solve(frames, model, fine, workers, steps=3, smoothing=0.1, pull=pull), share, scale)
    return fine, np.array([weight.sum() for weight in weights], float)


def measure_misfit(fusion: Fusion, model: ScanModel) -> tuple[float, float]:
    """The solver's mean squared residual on print and on paper, where the frames share most print.

    Noise is alike on both. Sharpening, a tone curve, shake and JPEG show only on print.
    """
    shared = fusion.printed * (1 - fusion.own_share)
    window = max((tile.core for tile in tiles(shared.shape, PROBE, 0)), key=lambda part: float(shared[part].sum()))
    frames, printed = [layer.samples.within(window) for layer in fusion.layers], fusion.printed[window]
    sigmas = np.array([layer.frame.guide.model.noise + 1 for layer in fusion.layers], np.float32)
    trust = np.minimum(np.square(1.2 * np.median(sigmas) / sigmas), 1)  # or one noisy frame would pass for all
    frames = [replace(frame, weight=frame.weight * share) for frame, share in zip(frames, trust, strict=True)]
    joined = fused(frames, model, printed.shape)
    for steps in ROUNDS[:-1]:
        joined = solve(frames, model, joined, Workers(1), steps=steps)
    residuals, within = residuals_of(frames, joined, model), narrowed(np.ones_like(printed), 5)

    def mean_square(where: Plane) -> float:
        weights = [frame.weight * read_at((where & within).astype(np.float32), frame.positions) for frame in frames]
        total = sum(float(np.vdot(r * w, r)) for r, w in zip(residuals, weights, strict=True))
        return total / max(sum(float(weight.sum()) for weight in weights), 1)

    return mean_square(printed), mean_square(~widened(printed, 5))


def join(layers: list[Layer], model: ScanModel, workers: Workers) -> tuple[Plane, list[Samples], list[Plane]]:
    """The solver's page, and the frames and their weights as they were fitted to its residuals on the way."""
    frames = [layer.samples for layer in layers]
    joined = solve(frames, model, fused(frames, model, layers[0].usable.shape), workers, steps=ROUNDS[0])
    for steps in ROUNDS[1:]:
        residuals = residuals_of(frames, joined, model)
        weights = lms_weights(
            [
                np.where(layer.usable > 0, read_at(residual, layer.positions, cv2.INTER_NEAREST), np.float32(np.nan))
                for layer, residual in zip(layers, residuals, strict=True)
            ]
        )
        if len(layers) < 4:  # too few to be sure of a clean majority, which the LMS rule needs
            sigmas = np.array([layer.frame.guide.model.noise + 1 for layer in layers], np.float32)
            weights = list(np.minimum(weights, np.square(1.2 * sigmas.min() / sigmas)[:, None, None]))
        weights[0] = np.maximum(weights[0], 0.02)  # it has to fill what no other frame may
        layers = _refit(layers, residuals, workers)
        frames = [
            replace(layer.samples, weight=layer.samples.weight * read_at(weight, layer.samples.positions))
            for layer, weight in zip(layers, weights, strict=True)
        ]
        joined = solve(frames, model, joined, workers, steps=steps)
    return joined, frames, [weight * layer.usable for layer, weight in zip(layers, weights, strict=True)]


def _refit(layers: Sequence[Layer], residuals: Sequence[Plane], workers: Workers) -> list[Layer]:
    """The layers with better motion and light.

    Frames fall on different sub-pixel phases, so any shading or contrast that they do not share would print as a grid.
    """
    page = smooth(layers[0].samples.values - residuals[0], 0.7)
    slopes, marks = slopes_of(page), page - smooth(page, 3)
    power = broad_mean(marks * marks, 12)

    def refit(k: int) -> Layer:
        layer = layers[k]
        residual = smooth(read_at(residuals[k], layer.positions, cv2.INTER_CUBIC), 0.7) * layer.usable
        contrast = broad_mean(residual * marks, 12) / (power + 0.1 * power.mean() + 1)
        excess = read_at(broad_mean(residual, 4) + contrast * marks, layer.samples.positions)
        layer = replace(layer, samples=replace(layer.samples, values=layer.samples.values - excess))
        if not k:
            return layer
        miss = smooth(residuals[0], 0.7) - residual
        return layer.move(layer.motion.stepped(axes_of(whole(miss.shape)), slopes, miss, layer.usable**4, None))

    return list(workers.map(refit, range(len(layers))))


def _gain(layers: Sequence[Layer], weights: Sequence[Plane]) -> Plane:
    """How many times the first frame's evidence on fine detail the others add, at each pixel."""
    total, anyone = np.zeros((2, *weights[0].shape), np.float32)
    for layer, weight in zip(layers[1:], weights[1:], strict=True):
        novelty = local_mean(1 - np.exp(layer.off_grid / (-2 * NEW_PHASE_PX**2)), 3)
        total += weight * expanded(novelty * layer.frame.worth(layers[0].frame), total.shape, 4)
        anyone += layer.usable
    return total / weights[0] * np.minimum(anyone, 1)


def vote(fine: Plane, model: ScanModel, db: Database | None, workers: Workers) -> Plane:
    """The page, moved towards its own repeated letters and then towards a database's."""
    fine = follow_votes(fine, own_library(fine, DEFAULT_SCALE), OWN_SHARE, workers)
    if db is None:
        return fine
    levels, trust = match_database(fine, model, db)
    return fine + levels.change(fine, lambda f: follow_votes(f, db.library, trust * DATABASE_SHARE, workers))


def _mix(fine: Plane, other: Plane, share: Plane, scale: int) -> Plane:
    return fine + (other - fine) * enlarge(share, scale, cv2.INTER_LINEAR)
