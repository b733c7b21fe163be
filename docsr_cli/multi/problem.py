"""Restoring a page against all its frames at their exact positions, under adaptive DTV."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.tiling import Tile, Workers, extent, scaled, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.solvers import descend
from docsr_cli.inverse.variation import adapted_weights, directions, variation_gradient
from docsr_cli.multi.views import Stack, View
from docsr_cli.settings import PATCH_SIZE

TILE, HALO = 600, 8  # fine pixels; coarse pixels
STAGES = (6, 6, 18)  # solver steps before, between and after the two realignments
SMOOTHING = 1.5  # the weight of DTV; it is low because the network that follows removes noise better
HUBER = 8.0  # grey levels below which a difference is squared, so that DTV has a gradient


@dataclass(frozen=True)
class Problem:
    """The weighted views of one section of the page."""

    views: Sequence[View]
    shape: tuple[int, ...]
    model: ScanModel

    @property
    def depth(self) -> float:
        """How many frames saw an average pixel."""
        return max(sum(float(view.weight.sum()) for view in self.views) / math.prod(self.shape), 0.5)

    def solve(
        self, start: Plane, workers: Workers, *, steps: int, smoothing: float = SMOOTHING, pull: float = 0
    ) -> Plane:
        """Minimise sum w (scanned - seen)^2 / 2 + smoothing x DTV + pull x |f - start|^2 / 2, tile by tile.

        DTV's weights are Omer's, taken from `start`, with the noise in place of the misfit.
        """
        scale, shifts, noise = self.model.scale, directions(1), self.model.noise + 1

        def restore(tile: Tile) -> Plane:
            stack = Stack([view.within(tile.outer) for view in self.views], self.model, extent(tile.outer))
            first = np.ascontiguousarray(start[scaled(tile.outer, scale)])
            misfit, level = np.full_like(first, smoothing * noise), np.full_like(first, WHITE)
            adapted = adapted_weights(first, misfit, level, shifts, PATCH_SIZE).weights
            weights = [w * (noise / HUBER / math.hypot(*d)) for w, d in zip(adapted, shifts, strict=True)]

            def gradient(fine: Plane) -> Plane:
                total = variation_gradient(fine, shifts, weights, lambda d: np.clip(d, -HUBER, HUBER, out=d))
                total += stack.adjoint(stack.weight * (stack.forward(fine) - stack.values))
                return total + pull * (fine - first) if pull else total

            data_curvature = 1.1 * cv2.dilate(stack.adjoint(stack.weight), np.ones((3, 3), np.uint8))
            size = 1 / np.maximum(data_curvature + pull + 3 * sum(weights), 0.02)
            return descend(gradient, first, [size] * steps, momentum=True)

        return workers.assemble(restore, tiles(self.shape, TILE // scale, HALO), scale)
