"""Simulated frames of a sharp page, for tests and measurements: rescans on a flatbed, and hand-held photographs."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, resize, smooth
from docsr_cli.inverse.codecs import through_jpeg
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel

GAMMA = 2.2


def rescan(sharp: Plane, scanner: ScanModel, number: int) -> Plane:
    """The page laid on the glass again: shifted, turned and lit a little differently. Number 0 is not moved."""
    rng, page = np.random.default_rng(number), sharp.astype(np.float32)
    if number:
        matrix = cv2.getRotationMatrix2D((page.shape[1] / 2, len(page) / 2), rng.uniform(-1, 1), 1)
        matrix[:, 2] += rng.uniform(-8, 8, 2)
        moved = cv2.warpAffine(page, matrix, page.shape[1::-1], None, cv2.INTER_LANCZOS4, cv2.BORDER_REPLICATE)
        page = moved * rng.uniform(0.9, 1)
    return next(degrade(page, scanner, seed=number)).round().astype(np.uint8)


@dataclass(frozen=True)
class Shot:
    """A photograph of a page on a desk. The defaults give the page where it is, in even light."""

    zoom: float = 1.0
    degrees: float = 0.0
    tilt: float = 0.0  # by which the far edge is smaller than the middle
    curl: float = 0.0  # the page's bow, as a share of its width
    margin: float = 0.0  # of desk around the page, likewise
    shadow: float = 0.0  # the share of the light that a hand takes away
    glare: float = 0.0  # the light added where the lamp is mirrored, as a share of white
    blur: float = 0.35
    noise: float = 3.0
    sharpening: float = 0.6
    quality: int = 88
    seed: int = 0

    def on_page(self, y: Plane, x: Plane, shape: tuple[int, ...]) -> Plane:
        """Where on the page the picture's points are, given in sharp pixels from its centre."""
        angle, side = math.radians(self.degrees), max(shape[:2])
        depth = self.zoom * (1 + 2 * self.tilt * (y * math.cos(self.seed) + x * math.sin(self.seed)) / side / self.zoom)
        down, right = (y * math.cos(angle) - x * math.sin(angle)), (y * math.sin(angle) + x * math.cos(angle))
        down, right = down / depth, right / depth
        down = down + self.curl * side * np.sin(4 * right / side + self.seed)
        moved = np.random.default_rng(self.seed).uniform(-6, 6, 2) * (self.seed > 0)
        return np.stack([down + (shape[0] - 1) / 2 + moved[0], right + (shape[1] - 1) / 2 + moved[1]]).astype(
            np.float32
        )

    def of(self, sharp: Plane, scale: int) -> Plane:
        """The photograph of a grey or colour page, with `scale` of its pixels to each at a zoom of 1."""
        rng, shape = (
            np.random.default_rng(self.seed),
            [round(n * (1 + 2 * self.margin) / scale) for n in sharp.shape[:2]],
        )
        y, x = (
            at - (len(at if axis == 0 else at.T) - 1) / 2
            for axis, at in enumerate(np.indices([n * scale for n in shape]))
        )
        down, right = self.on_page(y, x, sharp.shape)
        desk = np.float32(70 + 12 * np.sin(down / 5 + 4 * np.sin(right / 90)))
        light = []
        for plane in cv2.split(sharp.astype(np.float32)):
            seen = cv2.remap(plane, right, down, cv2.INTER_CUBIC, desk.copy(), cv2.BORDER_TRANSPARENT)
            light.append((seen.clip(0) / WHITE) ** GAMMA * (rng.uniform(0.6, 0.95) if self.seed else 1))
        u, v = y / len(y) - rng.uniform(-0.3, 0.3), x / x.shape[1] - rng.uniform(-0.3, 0.3)
        shade = 1 - self.shadow / (1 + np.exp((40 * (u + v * rng.normal())).clip(-20, 20)))
        glare = self.glare * np.exp(-((u + 0.1) ** 2 + v**2) / 0.01)
        planes = [
            resize(smooth(np.float32(plane * shade + glare), max(self.blur * scale, 0.1)), shape, cv2.INTER_AREA)
            for plane in light
        ]
        levels = cv2.merge(planes) ** (1 / GAMMA) * WHITE
        levels += rng.normal(0, self.noise, levels.shape)
        return through_jpeg(levels + self.sharpening * (levels - smooth(levels, 1.2)), self.quality).astype(np.uint8)
