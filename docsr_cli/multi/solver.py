"""Restoring a page against all its frames at their exact positions, under directional total variation (DTV)."""

from collections.abc import Sequence

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, mirror
from docsr_cli.image.tiling import Tile, Workers, extent, scaled, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.variation import directional_weights, huber_step
from docsr_cli.multi.frames import FrameStack, Samples

TILE, HALO = 600, 16  # fine pixels
ROUNDS = (6, 6, 16)  # steps before, between and after the two times that the frames are fitted to the estimate
FITTING_ROUNDS = (*ROUNDS[:-1], 0)  # where only the fitted frames are wanted
SMOOTHING = 0.8  # the weight of DTV; it is low because the network that follows removes noise better
MOMENTUM = 0.9  # Nesterov's; fine detail converges slowly, and lower leaves it soft
HUBER = 8.0  # grey levels below which a difference is squared, so that DTV has a gradient


def fused(frames: Sequence[Samples], first: ScanModel, shape: tuple[int, ...]) -> Plane:
    """The frames' weighted mean, interpolated: where the solver starts."""
    total, weight = np.zeros((2, *shape), np.float32)
    for frame in frames:
        part, share = frame.laid_on(shape)
        total, weight = total + part, weight + share
    return first.interpolate(total / np.maximum(weight, 1e-6))


def solve(
    frames: Sequence[Samples],
    first: ScanModel,
    start: Plane,
    workers: Workers,
    *,
    steps: int,
    smoothing: float = SMOOTHING,
    pull: float = 0,
) -> Plane:
    """Minimise sum w (A f - frames)^2 / 2 + smoothing x DTV(f) + pull |f - start|^2 / 2, tile by tile.

    The steps are Nesterov's, each pixel's sized by a bound on its curvature. DTV takes its directions from `start`.
    """
    scale = first.scale

    def restore(tile: Tile) -> Plane:
        stack = FrameStack([frame.within(tile.outer) for frame in frames], first, extent(tile.outer))
        origin = mirror(start[scaled(tile.outer, scale)], stack.margin)
        targets = [seen + error for seen, error in zip(stack.values, stack.interpolation_error(origin), strict=True)]
        weights = directional_weights(origin, smoothing * (first.noise + 1) ** 2 / (WHITE * HUBER))
        curvature = 1.1 * cv2.dilate(stack.adjoint(stack.weights), np.ones((3, 3), np.uint8))
        size = 1 / np.maximum(curvature + pull + 3 * weights.sum(0), 0.02)
        current, ahead = origin.copy(), origin
        for _ in range(steps):
            rows = zip(stack.forward(ahead), targets, stack.weights, strict=True)
            gradient = stack.adjoint([(scanned - seen) * weight for scanned, seen, weight in rows])
            if pull:
                gradient += pull * (ahead - origin)
            ahead = huber_step(current, ahead, gradient, weights, size, HUBER, MOMENTUM)
        return current[stack.margin :, stack.margin :]

    shape = start.shape[0] // scale, start.shape[1] // scale
    return workers.assemble(restore, tiles(shape, TILE // scale, HALO // scale), scale)
