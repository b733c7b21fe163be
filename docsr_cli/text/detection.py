"""Finding the lines of text on a page, each as a band along a curve (Liao and others' DBNet, as PP-OCR trains it)."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Tile, Workers, tiles
from docsr_cli.text.models import load_detector, run

STRIDE = 32  # the detector's input has sides that are multiples of this
TILE_PX, HALO_PX = 1408, 48  # larger tiles take more memory; the halo holds a line of large print
BLANK_LEVELS = 8  # paper whose neighbouring pixels differ by no more holds no print
CORE_LIKELIHOOD, LINE_LIKELIHOOD = 0.3, 0.5  # PP-OCR's own thresholds, for a pixel and for a core's mean
UNSHRINK = 1.6  # the detector marks only a line's core, which grows by this times its area over its perimeter
SHORT = 2.5  # a core that is less long than this, for its thickness, shows no direction of its own
BEND_SPAN = 14  # a curve gains a degree for each so many thicknesses of length; fewer follow tall letters


@dataclass(frozen=True)
class Band:
    """Where a line lies. Points are (across, down), in pixels from the corner of the picture that it was found in."""

    spine: Plane  # points at even steps along its middle, from where reading starts
    height: float

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.spine, axis=0), axis=1).sum())

    @property
    def direction(self) -> Plane:
        chord = self.spine[-1] - self.spine[0]
        return chord / np.linalg.norm(chord)

    def reverse(self) -> Band:
        return replace(self, spine=self.spine[::-1])

    def locate(self, along: Plane, below: Plane) -> Plane:
        """The points at these shares of its length, and these shares of its height below the spine."""
        knots, tangents = np.linspace(0, 1, len(self.spine)), np.gradient(self.spine, axis=0)
        normals = tangents[:, ::-1] * (-1, 1) / np.linalg.norm(tangents, axis=1, keepdims=True)
        middle, normal = (
            np.stack([np.interp(along, knots, axis) for axis in values.T], -1) for values in (self.spine, normals)
        )
        return middle + self.height * np.asarray(below)[..., None] * normal


def map_cores(levels: Plane, workers: Workers) -> Plane:
    """For each pixel of a grey or RGB picture, the likelihood that it is in the core of a line."""

    def detect(tile: Tile) -> Plane:
        part = np.ascontiguousarray(levels[tile.outer])
        likelihood = np.zeros(part.shape[:2], np.float32)
        edges = cv2.morphologyEx(part, cv2.MORPH_GRADIENT, np.ones((3, 3))) > BLANK_LEVELS
        left, top, width, height = cv2.boundingRect(np.atleast_3d(edges).any(2).view(np.uint8))
        if width:  # blank paper takes time, and much of it makes the detector overlook small print
            window = np.s_[
                max(top - HALO_PX, 0) : top + height + HALO_PX, max(left - HALO_PX, 0) : left + width + HALO_PX
            ]
            rows, columns = likelihood[window].shape
            padded = cv2.copyMakeBorder(part[window], 0, -rows % STRIDE, 0, -columns % STRIDE, cv2.BORDER_REPLICATE)
            likelihood[window] = run(load_detector(), padded)[0, :rows, :columns]
        return likelihood

    return workers.assemble(detect, tiles(levels.shape, TILE_PX, HALO_PX), 1)


def trace_bands(likelihood: Plane) -> list[Band]:
    """A band for each core. They run roughly one way, which may be against the reading."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((likelihood > CORE_LIKELIHOOD).view(np.uint8))
    cores = []
    for label, (left, top, width, height, _) in enumerate(boxes[1:], 1):
        window = np.s_[top : top + height, left : left + width]
        inside = labels[window] == label
        if min(width, height) > 1 and likelihood[window][inside].mean() > LINE_LIKELIHOOD:
            cores.append(np.argwhere(inside)[:, ::-1] + (left + 0.5, top + 0.5))
    if not cores:
        return []
    angles, elongations = np.transpose([_find_axis(core) for core in cores])
    middles = np.array([core.mean(0) for core in cores])
    votes = (elongations >= SHORT) * elongations * np.exp(2j * angles)  # doubled, so that opposite ways agree
    usual = np.angle(votes.sum()) / 2
    turns = (angles - usual + np.pi / 2) % np.pi - np.pi / 2
    weights = (abs(turns) < np.pi / 4) * (elongations >= SHORT) * elongations**2
    bands = []
    for core, middle, turn, elongation in zip(cores, middles, turns, elongations, strict=True):
        if elongation < SHORT:  # it takes the direction of its neighbours
            nearness = weights / (1 + np.square(middles - middle).sum(1))
            turn = nearness @ turns / (nearness.sum() or 1)
        bands.append(_fit_band(core, usual + turn))
    return bands


def _find_axis(core: Plane) -> tuple[float, float]:
    """The angle of its longer axis, and how many times longer that is than the other."""
    variances, axes = np.linalg.eigh(np.cov(core.T, bias=True) + np.eye(2) / 12)
    return float(np.arctan2(axes[1, 1], axes[0, 1])), float(np.sqrt(variances[1] / variances[0]))


def _fit_band(core: Plane, angle: float) -> Band:
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    along, below = axes @ core.T
    length = np.ptp(along) + 1
    degree = min(int(length**2 / len(core) / BEND_SPAN), 5)
    curve = np.polynomial.Polynomial.fit(along, below, degree, domain=(along.min() - 1, along.max() + 1))
    thickness = np.sqrt(12 * np.var(below - curve(along)) + 1) + 1
    margin = UNSHRINK * length * thickness / (2 * (length + thickness))
    steps = np.linspace(along.min() - 0.5 - margin, along.max() + 0.5 + margin, 2 + 6 * degree)
    return Band(np.stack([steps, curve(steps)], 1) @ axes, float(thickness + 2 * margin))
