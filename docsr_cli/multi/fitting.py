"""Fitting the frames of a section to the first, in turns with the solver: motion, light, agreement and weights.

Frames are compared by their residuals against the solver's estimate. That takes out each one's aliasing,
which is most of the difference between two frames of the same print.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, enlarge, local_mean, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.multi.agreement import Difference, FirstFrame
from docsr_cli.multi.lighting import Lit, PrintModel
from docsr_cli.multi.motion import axes_of, whole
from docsr_cli.multi.planes import expanded, narrowed, reduced, slopes_of, widened
from docsr_cli.multi.registration import robust_weights
from docsr_cli.multi.section import Layer, Section
from docsr_cli.multi.solver import ROUNDS, fused, solve
from docsr_cli.multi.weighing import lms_weights

EARLY_SLACK, BILEVEL_SLACK = 3.0, 2.0  # on the error allowed at edges: while the estimate is rough, and for 1-bit scans
OVERSHOOT = 1.4  # the estimate has bent towards a misplaced frame, so the residual shows only part of its shift
LEAST_WEIGHT = 0.02  # of the first frame, which has to fill what no other frame may


def joined(section: Section, workers: Workers, rounds: Sequence[int] = ROUNDS) -> tuple[Plane, Section]:
    """The section restored from the frames alone, and the frames as they were fitted to it on the way."""
    fine = fused(section.samples, section.model, section.shape)
    for number, (steps, share) in enumerate(workers.split(rounds)):
        if number:
            before, section = section, fitted(section, fine, share.during(0, 0.5), last=number == len(rounds) - 1)
            fine = _without_traces(fine, before, section)
        fine = solve(section.samples, section.model, fine, share.during(0.5, 1), steps=steps)
    return fine, section


def _without_traces(fine: Plane, before: Section, after: Section) -> Plane:
    """The estimate, started afresh wherever a frame has just been left out: no later step could undo its marks."""
    dropped = np.zeros(after.shape, bool)
    for old, new in zip(before.layers, after.layers, strict=True):
        dropped |= (new.weight == 0) & (old.weight > 0) & narrowed(new.valid, 5)
    if not dropped.any():
        return fine
    share = enlarge(local_mean(dropped.astype(np.float32), 3), after.model.scale, cv2.INTER_LINEAR)
    return fine + (fused(after.samples, after.model, after.shape) - fine) * share


@dataclass(frozen=True)
class _Fit:
    """What one round found of a frame, on the section's grid."""

    layer: Layer
    tone: Plane
    focus: Plane
    rest: Plane  # its difference from the first frame that those do not explain, smoothed
    kept: Plane  # False where it shows nothing, or other marks than the first frame


def fitted(section: Section, fine: Plane, workers: Workers, *, last: bool) -> Section:
    """The frames with better motion, light and weights, and left out wherever they differ from the first."""
    first, letters, residuals = section.layers[0], section.letters, section.residuals(fine)
    page, sigma = first.samples.values - residuals[0], letters.compare_px
    model, slopes, ours = (
        PrintModel(page, sigma, letters.cell),
        slopes_of(smooth(page, sigma)),
        smooth(residuals[0], sigma),
    )
    slack = (1 if last else EARLY_SLACK) * (BILEVEL_SLACK if section.cameras.bilevel else 1)
    record = FirstFrame.of(first.samples.values, letters, slack)

    def fit(k: int) -> _Fit:
        layer = section.layers[k]
        valid, softer = ~widened(~layer.valid, 3), layer.samples.scanner.spread - first.samples.scanner.spread
        theirs = smooth(layer.on_section(residuals[k]), math.sqrt(sigma**2 + max(-softer, 0)))
        rendering, rest = model.fit(theirs - (smooth(ours, math.sqrt(softer)) if softer > 0.1 else ours), valid)
        marks, differences = record.against(rest, valid, layer.lit if last else None)
        axes, counted = axes_of(whole(rest.shape)), robust_weights(rest, valid)
        motion = layer.motion.stepped(axes, slopes, -OVERSHOOT * rest, counted, None)
        light = layer.light * np.clip(1.1 * rendering.contrast, 0.1, 1) ** 2
        layer = replace(layer.moved(motion), light=light, differences=record.allowing_for(motion, differences))
        return _Fit(layer, rendering.tone, rendering.focus, rest, valid & ~marks)

    fits = _pooled(list(workers.during(0, 0.8).map(fit, range(1, len(section.layers)))), record, describe=last)
    nothing = np.zeros_like(page)
    fits.insert(0, _Fit(first, nothing, nothing, nothing, np.ones(page.shape, bool)))
    return replace(section, layers=_applied(fits, residuals, section, workers.during(0.8, 1)))


def _count(fits: list[_Fit]) -> Plane:
    return np.asarray(np.sum([fit.kept for fit in fits], 0, np.float32))


def _pooled(fits: list[_Fit], record: FirstFrame, *, describe: bool) -> list[_Fit]:
    """A change too slight to show in any one frame could still outvote the first, so their mean is judged too."""
    if len(fits) < 2:
        return fits
    count = _count(fits)
    lit = Lit(np.all([f.layer.lit.even for f in fits], 0), np.any([f.layer.lit.glare for f in fits], 0))
    mean = sum(fit.rest * fit.kept for fit in fits) / np.maximum(count, 1)
    marks, differences = record.against(mean, count > 0, lit if describe else None)

    def without(fit: _Fit) -> _Fit:
        more = tuple(Difference(d.box) for d in differences if fit.kept[d.box].mean() > 0.5)
        return replace(fit, kept=fit.kept & ~marks, layer=replace(fit.layer, differences=fit.layer.differences + more))

    return [without(fit) for fit in fits]


def _applied(fits: list[_Fit], residuals: list[Plane], section: Section, workers: Workers) -> list[Layer]:
    """The layers with the first frame's tones, the frames' mean focus, and their weights.

    Frames fall on different sub-pixel phases, so any shading that they do not share would print as a grid.
    """

    def broad(plane: Plane) -> Plane:
        return smooth(reduced(plane.astype(np.float32, copy=False), 2), 2)

    def correction(fit: _Fit) -> Plane:
        return fit.focus + expanded(broad(fit.rest * fit.kept) / (broad(fit.kept) + 0.05), section.shape, 2)

    corrections = list(workers.during(0, 0.5).map(correction, fits))
    says = [fit.kept * fit.layer.light for fit in fits]
    shared = sum(c * say for c, say in zip(corrections, says, strict=True)) / sum(says)

    def correct(k: int) -> tuple[Layer, Plane]:
        layer, change = fits[k].layer, fits[k].tone + corrections[k] - shared
        noise = np.where(fits[k].kept, layer.on_section(residuals[k], cv2.INTER_NEAREST) - change, np.float32(np.nan))
        return layer.with_values(layer.samples.values - layer.at_samples(change, cv2.INTER_CUBIC)), noise

    layers, noises = zip(*workers.during(0.5, 1).map(correct, range(len(fits))), strict=True)
    weights = lms_weights(noises, section.shape)
    if len(fits) < 4:  # too few to be sure of a clean majority, which the LMS rule needs
        sigmas = np.array([section.cameras.noises.get(layer.frame.number, 0) + 1 for layer in layers])
        weights = [
            np.minimum(w, float(most)) for w, most in zip(weights, (1.2 * sigmas.min() / sigmas) ** 2, strict=True)
        ]
    weights[0] = np.maximum(weights[0], LEAST_WEIGHT)
    return [
        layer.weighted(
            weight * layer.light * np.maximum(2 * local_mean(fit.kept.astype(np.float32), 3) - 1, 0) * fit.kept
        )
        for layer, weight, fit in zip(layers, weights, fits, strict=True)
    ]
