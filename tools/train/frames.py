"""Training input for several frames: a sharp page scanned or photographed several times, and joined by the solver."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, inside
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.codecs import through_jpeg
from docsr_cli.inverse.model import BOX, ScanModel
from docsr_cli.inverse.simulator import Random, Simulated, log_uniform, noisy, saved, sharpened
from docsr_cli.inverse.warp import sample
from docsr_cli.multi.frames import Samples, as_one_scanner, scanner_with, unclipped
from docsr_cli.multi.solver import ROUNDS, fused, solve


@dataclass(frozen=True)
class Camera:
    """What the frames of one set share."""

    scanner: ScanModel
    hand_held: bool
    gamma: float  # of the light in which it averages
    sharpens: bool
    lossy: float
    seed: int  # of its firmware's settings

    @classmethod
    def random(cls, rng: Random, scale: int) -> Camera:
        roll, hand_held, noise = rng.random(), rng.random() < 0.45, log_uniform(rng, 1.2, 10)
        blur = rng.normal(0.39, 0.08) if roll < 0.62 else rng.uniform(0, 0.3) if roll < 0.85 else rng.uniform(0.4, 1)
        scanner = ScanModel(scale, max(blur, 0), noise)
        if not hand_held and rng.random() < 0.25:  # it samples points, not whole pixels
            taps = cv2.getGaussianKernel(2 * (scale // 2) + 1 + 2 * (scale == 3), rng.uniform(0.2, 0.32) * scale)
            scanner = ScanModel(scale, 0, noise, tuple(taps[:, 0].tolist()))
        real = not scanner.kernel and rng.random() < (0.5 if hand_held else 0.2)
        gamma = rng.uniform(1.7, 2.4) if real and rng.random() < 0.7 else 1.0
        lossy = float(rng.random() < (0.7 if hand_held else 0.12))
        return cls(scanner, hand_held, gamma, real and rng.random() < 0.7, lossy, int(rng.integers(2**32)))

    def developed(self, rng: Random, pixels: Plane, noise: float) -> Simulated:
        page = noisy(rng, Simulated(pixels, pixels), noise)
        if self.sharpens:
            page = sharpened(np.random.default_rng(self.seed), page)
        if self.lossy and self.seed % 3:
            return replace(page, pixels=through_jpeg(page.pixels, 80 + self.seed % 17))
        return saved(np.random.default_rng(self.seed), page, lossy=self.lossy, only_jpeg=True)


def _positions(rng: Random, side: int, zoom: float, turn: float, moved: bool) -> Plane:
    """Where the pixels of a frame that covers the first one lie on it."""
    cos, sin = math.cos(turn), math.sin(turn)
    count = math.ceil(side * zoom * (abs(cos) + abs(sin)))
    y, x = (np.indices((count, count)) - (count - 1) / 2) / zoom
    centre = (side - 1) / 2 + moved * rng.uniform(-0.5, 0.5, 2)
    return np.stack([cos * y - sin * x + centre[0], sin * y + cos * x + centre[1]]).astype(np.float32)


@dataclass(frozen=True)
class Sitting:
    """How one set of frames was taken, and what the solver believes of it."""

    camera: Camera
    assumed: ScanModel
    reach: float  # the sigma of the log of the frames' zooms
    jitter_px: float  # the sigma of their errors in registration
    turns: bool

    def frame(self, rng: Random, light: Plane, moved: bool) -> Samples:
        """One frame of a page that is given as light from 0 to 1."""
        camera, true, side = self.camera, self.camera.scanner, len(light) // self.assumed.scale
        free = camera.hand_held and moved
        zoom, shake = (math.exp(rng.normal(0, self.reach)), max(rng.normal(0, 0.04), 0)) if free else (1.0, 0.0)
        zoom, turn = float(np.clip(zoom, 0.5, 2)), rng.normal(0, 0.1 if free else 0.012) * (self.turns and moved)
        own, positions = scanner_with(true, true.spread / zoom**2 + shake), _positions(rng, side, zoom, turn, moved)
        seen = sample(
            np.ascontiguousarray(own.blurred(light)), *Samples(light, positions, light, own).on_fine_grid(true)
        )
        pixels = WHITE * cv2.pow(np.maximum(seen, 1e-6), 1 / camera.gamma)
        noisier = log_uniform(rng, 1, 1.5) if free else 1.0
        values = unclipped(camera.developed(rng, pixels, true.noise * noisier).pixels, self.assumed.noise)
        weight = inside(*positions, (side, side)) * np.float32(min(rng.uniform(1, 1.3) / noisier**2, 1))
        if moved and rng.random() < 0.15:  # left out in a part
            top, left = rng.integers(-20, len(weight), 2)
            weight[max(top, 0) : top + rng.integers(21, 60), max(left, 0) : left + rng.integers(21, 60)] = 0
        misplaced = positions + moved * rng.normal(0, self.jitter_px, (2, 1, 1)).astype(np.float32)
        spread = self.assumed.spread / zoom**2 + shake + free * rng.normal(0, 0.008)
        return Samples(values, misplaced, weight, scanner_with(self.assumed, max(spread, BOX / zoom**2 / 2)))


def joined_page(rng: Random, sharp: Plane, scale: int) -> tuple[Plane, ScanModel, float, bool, float]:
    """The solver's page, what the network is told of it (scanner, depth, whether the blur is known), and the true blur.

    The frames are slightly misregistered, and joined under a blur that is often misjudged.
    """
    camera, shape = Camera.random(rng, scale), (len(sharp) // scale,) * 2
    true, light = camera.scanner, cv2.pow(np.maximum(sharp, 0.01) / WHITE, camera.gamma)
    count = round(log_uniform(rng, 2, 12) if camera.hand_held or rng.random() < 0.3 else log_uniform(rng, 3, 40))
    count = round(log_uniform(rng, 6, 40)) if true.kernel else count
    told = bool(true.kernel) or rng.random() < (0.15 if camera.sharpens else 0.35)
    reach, jitter = rng.uniform(0, 0.2) * (1 + camera.hand_held * rng.random()), log_uniform(rng, 0.004, 0.035)
    turns = camera.hand_held or (not true.kernel and rng.random() < 0.5)
    firmware = camera.developed(rng, sharp[:8, :8], 1)
    variance = max(true.blur**2 + firmware.variance, 0)
    blur = max(math.sqrt(variance) + rng.normal(0, 0.015 * camera.hand_held if told else rng.choice([0.07, 0.16])), 0)
    assumed = replace(true, blur=blur, noise=true.noise * firmware.noise * log_uniform(rng, 0.8, 1.25))
    sitting = Sitting(camera, assumed, reach, jitter, turns)
    frames = [sitting.frame(rng, light, moved=number > 0) for number in range(count)]
    joined = fused(frames, assumed, shape)
    for steps in ROUNDS:
        joined = solve(frames, assumed, joined, Workers(1), steps=steps)
    model, depth = as_one_scanner(frames, assumed, shape)
    actual = (model.gaussian_blur**2 + BOX) * (variance + BOX) / (blur**2 + BOX) - BOX
    return joined, model, depth, told, math.sqrt(max(actual, 0))
