"""Registering the frames again, against the estimate: unlike another frame, it has no aliasing to mislead them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.multi.motion import Motion
from docsr_cli.multi.problem import Problem
from docsr_cli.multi.registration import FLEXIBLE, Exposure, slopes_of, softening
from docsr_cli.multi.views import Frame, View


@dataclass(frozen=True)
class _Fit:
    """A frame against the estimate: where it lies, and the line that takes the estimate's levels to its own."""

    motion: Motion
    gain: float
    offset: float


def _fit(frame: Frame, view: View, blurred: Plane, slopes_px: Plane, scale: int) -> _Fit:
    weight, expected = view.weight / frame.trust, view.expected(blurred, scale)
    ours, theirs = smooth(view.values, 1.5), smooth(expected, 1.5)
    clear = cv2.erode(weight, np.ones((7, 7), np.uint8), borderValue=0) + np.float32(1e-9)
    terms = [theirs, softening(theirs), np.ones_like(theirs)]
    design = np.stack([term[::2, ::2].ravel() for term in terms]).astype(float)
    weighted = design * (clear[::2, ::2].ravel() / clear[::2, ::2].sum())
    ridge = np.diag([1.0, 0.1, 0])  # towards no change, for blank paper
    gain, _, offset = np.linalg.solve(
        weighted @ design.T + ridge, weighted @ ours[::2, ::2].ravel() + ridge[0]
    ).tolist()
    gain = max(gain, 0.2)
    slopes = np.stack([view.expected(slope, scale) for slope in slopes_px]) * scale
    axes = np.r_[view.crop[0]], np.r_[view.crop[1]]
    miss = (view.values - offset) / gain - expected
    return _Fit(frame.match.motion.stepped(axes, slopes, miss, weight, FLEXIBLE), gain, offset)


def realigned(frames: Sequence[Frame], problem: Problem, fine: Plane, workers: Workers) -> list[Frame]:
    """The frames with better motions and exposures. The first keeps its own, and the rest move to meet it."""
    blurred = np.ascontiguousarray(problem.model.blurred(fine))
    slopes_px = slopes_of(blurred)
    pairs = list(zip(frames, problem.views, strict=True))
    first, *fits = workers.map(lambda pair: _fit(*pair, blurred, slopes_px, problem.model.scale), pairs)
    drift = Motion(first.motion.shape, first.motion.nodes - frames[0].match.motion.nodes)
    result = [frames[0]]
    for frame, fit in zip(frames[1:], fits, strict=True):
        motion = Motion(fit.motion.shape, fit.motion.nodes - drift.at_points(fit.motion.nodes))
        old, gain = frame.match.exposure, first.gain / fit.gain
        exposure = Exposure(old.gains * np.float32(gain), (old.offset - fit.offset) * gain + first.offset)
        result.append(replace(frame, match=replace(frame.match, motion=motion, exposure=exposure)))
    return result
