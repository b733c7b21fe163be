"""What each frame saw of a part of the page: its pixels, each with a position and a weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import WHITE, Plane, inside, smooth
from docsr_cli.image.tiling import Window, extent
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.warp import sample, spread
from docsr_cli.multi.registration import Match

SHADING_PX = 4.0  # the sigma, in coarse pixels, from which a frame's own shading is evened out


@dataclass(frozen=True)
class Frame:
    number: int  # its place among the inputs
    pixels: Plane
    match: Match
    trust: float = 1.0

    def view(self, window: Window, noise: float) -> "View":
        """Its pixels that fall on this window of the first frame, in that frame's grey levels."""
        motion, shape = self.match.motion, self.pixels.shape[:2]
        probes = np.arange(0, shape[0], 4), np.arange(0, shape[1], 4)
        corner = np.array([[[window[0].start]], [[window[1].start]]], np.float32)
        y, x = motion.at(probes) - corner
        near = _bounds(inside(y, x, extent(window), margin=-8))
        crop = (
            slice(4 * near[0].start, min(4 * near[0].stop, shape[0])),
            slice(4 * near[1].start, min(4 * near[1].stop, shape[1])),
        )
        axes = np.r_[crop[0]], np.r_[crop[1]]
        y, x = motion.at(axes) - corner
        values = (
            unclipped(luminance(self.pixels[crop]), noise) * self.match.exposure.gain(shape, axes)
            + self.match.exposure.offset
        )
        return View(values, y, x, inside(y, x, extent(window)) * np.float32(self.trust), crop)


@dataclass(frozen=True)
class View:
    values: Plane
    y: Plane  # positions on the coarse grid of the part being restored
    x: Plane
    weight: Plane
    crop: Window  # of the frame

    def within(self, window: Window) -> "View":
        """The same for a smaller part."""
        y, x = self.y - window[0].start, self.x - window[1].start
        covered = inside(y, x, extent(window))
        box = _bounds(covered)
        return replace(
            self,
            values=self.values[box].copy(),
            y=y[box].copy(),
            x=x[box].copy(),
            weight=(self.weight * covered)[box].copy(),
        )

    def expected(self, blurred: Plane, scale: int) -> Plane:
        """What it would have seen of a page, given `ScanModel.blurred` of that page."""
        return sample(blurred, self.y * scale, self.x * scale)

    def laid_on(self, shape: tuple[int, ...], values: Plane) -> Plane:
        """Values at its pixels, moved to the coarse grid. NaN where it saw nothing."""
        total, weight = np.zeros((2, *shape), np.float32)
        seen = (self.weight > 0).astype(np.float32)
        spread(values * seen, self.y, self.x, total)
        spread(seen, self.y, self.x, weight)
        return np.where(weight > 0.6, total / np.maximum(weight, 0.6), np.nan)

    def levelled_to(self, coarse: Plane) -> "View":
        """Without its broad departures from a plane on the coarse grid.

        Frames fall on different sub-pixel phases, so any shading that they do not share would print as a grid.
        """
        departure = smooth((self.values - sample(coarse, self.y, self.x)) * self.weight, SHADING_PX)
        return replace(self, values=self.values - departure / (smooth(self.weight, SHADING_PX) + 1e-6))

    def weighted_by(self, factor: Plane) -> "View":
        """With its weights times a plane on the coarse grid."""
        return replace(
            self,
            weight=self.weight * cv2.remap(factor, self.x, self.y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
        )


def unclipped(grey: Plane, noise: float) -> Plane:
    """Pixels at black or white, moved beyond by the mean of the noise that was cut off, so that they average right."""
    return grey + np.float32(0.8 * noise) * ((grey >= WHITE).astype(np.float32) - (grey <= 0))


def _bounds(mask: Plane) -> Window:
    """The smallest window that holds the mask; one pixel if it is empty."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + max(height, 1)), slice(left, left + max(width, 1))


class Stack:
    """The scan operator of several frames: blur, then read at each view's positions."""

    def __init__(self, views: Sequence[View], model: ScanModel, shape: tuple[int, ...]) -> None:
        self.model, self.fine_shape = model, (shape[0] * model.scale, shape[1] * model.scale)
        counted = [view.weight > 0 for view in views]
        self.values, y, x, self.weight = (
            np.concatenate([getattr(view, field)[mask] for view, mask in zip(views, counted, strict=True)])[None]
            for field in ("values", "y", "x", "weight")
        )
        self.y, self.x = y * model.scale, x * model.scale

    def forward(self, fine: Plane) -> Plane:
        return sample(np.ascontiguousarray(self.model.blurred(fine)), self.y, self.x)

    def scatter(self, values: Plane) -> Plane:
        """The transpose of reading at the positions."""
        plane = np.zeros(self.fine_shape, np.float32)
        spread(values, self.y, self.x, plane)
        return plane

    def adjoint(self, values: Plane) -> Plane:
        return self.model.blurred_adjoint(self.scatter(values))
