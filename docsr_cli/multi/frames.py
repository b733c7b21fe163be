"""A frame's model, its samples of a section of the page, and the scan operator of several frames together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, correlated, inside
from docsr_cli.image.tiling import ALIGNMENT, Window, extent
from docsr_cli.inverse.model import BOX, ScanModel
from docsr_cli.inverse.warp import cells, sample, sample_linear, spread_linear
from docsr_cli.multi.motion import Motion
from docsr_cli.network.guide import Guide

BLUR_STEP = 1.1  # frames whose blur is within half this ratio share a filter; finer is slower, and no better
SAME_BLUR = 0.08  # pixels; the network's readings of one scanner's blur differ by up to this
DETAIL = 2.3  # radians a pixel at which kernels are weighed
LEAST_GRAIN = 3.0  # grey levels
BILEVEL_BLUR, BILEVEL_NOISE = 0.3, 20.0  # a grey scanner that errs about as much as thresholding does


def scanner_with(usual: ScanModel, variance: float) -> ScanModel:
    """The scanner on a ladder of blurs through `usual` whose whole blur has about this variance."""
    rung = round(math.log(max(variance, 1e-3) / usual.spread) / (2 * math.log(BLUR_STEP)))
    if not rung:
        return usual
    variance = usual.spread * BLUR_STEP ** (2 * rung)
    if variance >= BOX + 0.25 / usual.scale**2:
        return ScanModel(usual.scale, math.sqrt(variance - BOX), usual.noise)
    side = min(max(variance * usual.scale**2 - BOX, 0) / 2, 0.25)  # finer than the first frame's own pixel
    taps = np.array([side, 1 - 2 * side, side])
    if (rest := variance * usual.scale**2 - BOX - 2 * side) > 0.01:
        taps = np.convolve(taps, cv2.getGaussianKernel(7, math.sqrt(rest) + 0.15)[:, 0])
    return ScanModel(usual.scale, 0, usual.noise, tuple(taps.tolist()))


@dataclass(frozen=True)
class Frame:
    """An input and its model. `Layer` refines the motion, and adds the light and the weight, section by section."""

    number: int  # its place among the inputs
    pixels: Plane
    motion: Motion
    zoom: float  # its pixels for each of the first frame's, along a side
    guide: Guide  # the restoring network, as tuned to it
    scanner: ScanModel  # its kernel, on the first frame's fine grid

    @property
    def grain(self) -> float:
        """The sigma of its noise and its codecs' damage, with the least that any restoration errs by."""
        return math.hypot(self.guide.model.noise, self.guide.compression, LEAST_GRAIN)

    def worth(self, first: Frame) -> float:
        """Its evidence on fine detail over the first frame's, but for noise: its samples, and its kernel's power."""
        return self.zoom**2 * math.exp((first.scanner.spread - self.scanner.spread) * DETAIL**2)

    def crop_for(self, window: Window) -> Window:
        """The part of it that shows this window of the first frame, with a margin."""
        if not self.number:
            return window
        axes = [np.linspace(span.start, span.stop, 17) for span in window]
        rows, columns = (
            slice(
                start := int(np.clip(at.min() - 8, 0, side - 1)) // ALIGNMENT * ALIGNMENT,
                int(np.clip(at.max() + 9, start + 1, side)),
            )
            for at, side in zip(self.motion.to_frame((axes[0], axes[1])), self.pixels.shape, strict=False)
        )
        return rows, columns


def calibrate(frames: Sequence[Frame]) -> tuple[list[Frame], ScanModel]:
    """The frames with their kernels, from the blur that the network reads in each, and the usual frame's scanner.

    Readings near the usual one are of one camera, whose blur on the page grows with its distance.
    """
    read = [
        ScanModel(frame.scanner.scale, BILEVEL_BLUR, BILEVEL_NOISE) if frame.guide.bilevel else frame.guide.model
        for frame in frames
    ]
    usual = replace(
        read[0],
        blur=float(np.percentile([model.blur for model in read], 70)),
        noise=float(np.percentile([model.noise for model in read], 30, method="lower")),
    )

    def scanner_of(frame: Frame, model: ScanModel) -> ScanModel:
        spread = (usual if abs(model.blur - usual.blur) < SAME_BLUR else model).spread
        return scanner_with(usual, spread / frame.zoom**2)

    return [replace(f, scanner=scanner_of(f, model)) for f, model in zip(frames, read, strict=True)], usual


def unclipped(grey: Plane, noise: float) -> Plane:
    """Pixels at black or white, moved beyond by the mean of the noise that was cut off, so that they average right."""
    return grey + np.float32(0.8 * noise) * ((grey >= WHITE).astype(np.float32) - (grey <= 0))


def _corner(window: Window) -> Plane:
    return np.array([[[window[0].start]], [[window[1].start]]], np.float32)


def bounds(mask: Plane) -> Window:
    """The smallest window that holds the mask; one pixel if it is empty."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + max(height, 1)), slice(left, left + max(width, 1))


@dataclass(frozen=True)
class Samples:
    """A frame's pixels as measurements of a part of the page."""

    values: Plane  # in the first frame's grey levels
    positions: Plane  # (2, rows, columns), on the first frame's grid from the part's corner
    weight: Plane
    scanner: ScanModel  # its own blur, on the fine grid

    def within(self, window: Window) -> Samples:
        """Those that fall in a smaller part."""
        step = 8
        rough = self.positions[:, ::step, ::step] - _corner(window)
        near = bounds(inside(rough[0], rough[1], extent(window), -3 * step))
        box = slice(step * near[0].start, step * near[0].stop), slice(step * near[1].start, step * near[1].stop)
        positions = self.positions[:, *box] - _corner(window)
        weight = self.weight[box] * inside(positions[0], positions[1], extent(window))
        return replace(self, values=self.values[box], positions=positions, weight=weight)

    def evenly(self) -> Samples:
        """With the same weight for all that count."""
        return replace(self, weight=(self.weight > 0).astype(np.float32))

    def on_fine_grid(self, first: ScanModel) -> Plane:
        """The positions at which to read `scanner.blurred` of a page that has the geometry of the scanner `first`."""
        return self.positions * np.float32(first.scale) + np.float32(first.offset_px - self.scanner.offset_px)

    def laid_on(self, shape: tuple[int, ...]) -> tuple[Plane, Plane]:
        """The sums of weight x value and of weight, on the first frame's grid."""
        total, weight = np.zeros((2, shape[0] + 2, shape[1] + 2), np.float32)
        at = cells(self.positions[0].ravel() + 1, self.positions[1].ravel() + 1, total.shape)
        spread_linear((self.values * self.weight).ravel(), *at, total)
        spread_linear(self.weight.ravel(), *at, weight)
        return total[1:-1, 1:-1], weight[1:-1, 1:-1]


def as_one_scanner(frames: Sequence[Samples], usual: ScanModel, shape: tuple[int, ...]) -> tuple[ScanModel, float]:
    """The scanner that stands for the frames', and how many of its scans they amount to."""
    weights = np.array([frame.weight.sum() for frame in frames], float)
    depth = max(float(weights.sum()) / math.prod(shape), 0.5)
    if all(frame.scanner == usual for frame in frames):
        return usual, depth
    spreads = np.array([frame.scanner.spread for frame in frames])
    spread = np.average(spreads, weights=weights / spreads + 1e-9)  # the sharper ones set how sharp their join is
    return ScanModel(usual.scale, math.sqrt(max(spread - BOX, 0)), usual.noise), depth


def residuals_of(frames: Sequence[Samples], fine: Plane, first: ScanModel) -> list[Plane]:
    """Each frame's samples, less the fine page scanned as that frame was."""
    found = {}
    for scanner in {frame.scanner for frame in frames}:
        blurred = np.ascontiguousarray(scanner.blurred(fine))
        for k, frame in enumerate(frames):
            if frame.scanner == scanner:
                found[k] = frame.values - sample(blurred, *frame.on_fine_grid(first))
    return [found[k] for k in range(len(frames))]


class FrameStack:
    """The scan operator of several frames, A f = (S_k H_k f)_k: blur as each frame does, then read at its positions.

    It acts on a fine part of the page with `margin` more pixels all round, which the outermost samples see.
    Frames that share a blur share its filtering, so measurements come as one row for each blur.
    """

    def __init__(self, frames: Sequence[Samples], first: ScanModel, shape: tuple[int, ...]) -> None:
        groups: dict[ScanModel, list[list[Plane]]] = {}
        for frame in frames:
            counted = frame.weight > 0
            parts = frame.values, frame.weight, *frame.on_fine_grid(first)
            groups.setdefault(frame.scanner, []).append([part[counted] for part in parts])
        self.margin = max(len(scanner.taps) for scanner in groups) // 2 + 2
        self.shape = shape[0] * first.scale + 2 * self.margin, shape[1] * first.scale + 2 * self.margin
        self._taps = [scanner.taps for scanner in groups]
        rows = [[np.concatenate(parts) for parts in zip(*group, strict=True)] for group in groups.values()]
        self.values, self.weights = [row[0] for row in rows], [row[1] for row in rows]
        starts = [np.float32(self.margin + scanner.first_tap + len(scanner.taps) // 2) for scanner in groups]
        self._positions = [(row[2] + start, row[3] + start) for row, start in zip(rows, starts, strict=True)]
        self._cells = [cells(y, x, self.shape) for y, x in self._positions]

    def forward(self, fine: Plane) -> list[Plane]:
        """With linear interpolation, which is fast."""
        return [sample_linear(correlated(fine, taps), *at) for taps, at in zip(self._taps, self._cells, strict=True)]

    def adjoint(self, measurements: Sequence[Plane]) -> Plane:
        parts = []
        for values, taps, at in zip(measurements, self._taps, self._cells, strict=True):
            spread_linear(values, *at, plane := np.zeros(self.shape, np.float32))
            parts.append(correlated(plane, taps[::-1].copy(), (len(taps) - 1) // 2))
        return reduce(iadd, parts)

    def interpolation_error(self, fine: Plane) -> list[Plane]:
        """What `forward` reads beyond the truth, as cubic interpolation gives that. It is alike for like pages."""
        return [
            sample_linear(blurred := correlated(fine, taps), *at) - sample(blurred, y[None], x[None])[0]
            for taps, at, (y, x) in zip(self._taps, self._cells, self._positions, strict=True)
        ]
