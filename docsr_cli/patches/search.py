"""Finding example patches that look like the patches of a first estimate.

Patches are taken around landmarks: the darkest points of strokes and the lightest points between
them. Landmarks move with the letter, so a few per letter stand in for a patch at every pixel.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pykdtree.kdtree import KDTree

from docsr_cli.image.grid import Plane, smooth

SAMPLES = 8  # a side, at which patches are compared
MARGIN = 8  # fine pixels around a patch that aligning and interpolating it may read
FAINTEST = 1.5  # grey levels by which a landmark stands out; lower searches paper grain, higher skips pencil
COMPONENTS, SLACK = 14, 2.0  # of the tree's search: fewer and more are faster, and find worse neighbours


@dataclass(frozen=True)
class PatchShape:
    """How patches are cut and compared."""

    stride: int  # fine pixels between the samples
    softness: float  # sigma of the blur before comparing, which hides the detail that a scan cannot vouch for

    @property
    def side(self) -> int:
        return SAMPLES * self.stride

    @property
    def window(self) -> Plane:
        """The weight of each pixel of a patch."""
        bell = np.sin(np.pi * (np.arange(self.side) + 0.5) / self.side) ** 1.5
        return np.outer(bell, bell).astype(np.float32)

    @property
    def sample_weights(self) -> Plane:
        """The window at the samples, flat and summing to one."""
        weights = self.window[self.stride // 2 :: self.stride, self.stride // 2 :: self.stride].ravel()
        return weights / weights.sum()


@dataclass(frozen=True)
class Patches:
    """The patches of one plane."""

    soft: Plane  # the plane, blurred for comparing
    corners: Plane  # (n, 2): the top left pixel of each patch
    looks: Plane  # (n, SAMPLES^2): its weighted samples, less their mean


def find_patches(fine: Plane, shape: PatchShape, *, spacing: int) -> Patches:
    """The patches around those landmarks that are the strongest within `spacing` pixels."""
    soft = smooth(fine, shape.softness)
    near = smooth(soft, 1.0)
    strength = cv2.absdiff(near, smooth(near, 1.8))
    peak = (strength >= cv2.dilate(strength, np.ones((2 * spacing + 1,) * 2, np.uint8))) & (strength > FAINTEST)
    edge = shape.side // 2 + MARGIN
    inside = peak[edge:-edge, edge:-edge]
    if not inside.any():
        return Patches(soft, np.zeros((0, 2), np.int32), np.zeros((0, SAMPLES**2), np.float32))
    corners = np.stack(np.divmod(np.flatnonzero(inside), inside.shape[1]), 1).astype(np.int32) + MARGIN
    sampled = slice(shape.stride // 2, None, shape.stride)
    windows = sliding_window_view(soft, (shape.side, shape.side))[:, :, sampled, sampled]
    looks = windows[corners[:, 0], corners[:, 1]].reshape(len(corners), -1)
    looks -= (looks @ shape.sample_weights)[:, None]
    return Patches(soft, corners, looks * np.sqrt(shape.sample_weights))


class Index:
    """Approximate nearest neighbours among vectors, searched on their principal components."""

    def __init__(self, vectors: Plane, components: int = COMPONENTS) -> None:
        sample = vectors[:: len(vectors) // 8000 + 1].astype(np.float64)
        self._axes = np.linalg.eigh(sample.T @ sample)[1][:, -components:].astype(np.float32)
        points = vectors @ self._axes
        # Equal points, or ones that differ by round-off, make pykdtree recurse until it crashes.
        points += np.random.default_rng(0).random(points.shape, np.float32) * np.float32(0.05)
        self._cell = float(points[:: len(points) // 8000 + 1, -4:].std(0).min()) + 1
        self._order = self._by_cell(points)
        self._tree = KDTree(np.take(points, self._order, 0), leafsize=24)

    def _by_cell(self, points: Plane) -> Plane:
        """An order in which near points come together. It halves the time of a search, which waits on memory."""
        cells = np.floor(points[:, -9:] / self._cell).astype(np.int64) & 127
        return np.argsort(cells @ 128 ** np.arange(cells.shape[1]), kind="stable").astype(np.uint32)

    def nearest(self, vectors: Plane, count: int, slack: float = SLACK) -> Plane:
        """Indices of up to `count` neighbours of each vector, nearest first."""
        points, found = vectors @ self._axes, np.empty((len(vectors), min(count, len(self._order))), np.uint32)
        order = self._by_cell(points)
        found[order] = self._order[self._tree.query(points[order], k=found.shape[1], eps=slack)[1].reshape(found.shape)]
        return found


class Library:
    """A sharp plane whose patches can be looked up."""

    def __init__(self, fine: Plane, shape: PatchShape) -> None:
        patches = find_patches(fine, shape, spacing=1)
        self.fine, self.shape, self.soft, self._corners = fine, shape, patches.soft, patches.corners
        self._index = Index(patches.looks) if len(patches.corners) else None

    def candidates(self, wanted: Patches, count: int) -> Plane:
        """(n, up to count, 2): the corners of the patches most like each wanted one."""
        if self._index is None or not len(wanted.corners):
            return np.zeros((len(wanted.corners), 0, 2), np.int32)
        return self._corners[self._index.nearest(wanted.looks, count)]


def own_library(estimate: Plane, scale: int) -> Library:
    """The estimate as its own example page. Coarser scans need larger patches to tell letters apart."""
    return Library(estimate, PatchShape(stride=2 if scale == 2 else 3, softness=0.4 * scale))


def example_library(pages: Plane, scale: int) -> Library:
    """A stack of sharp 8-bit pages as one tall example page."""
    return Library(np.concatenate(pages).astype(np.float32), PatchShape(stride=2, softness=0.3 * scale))
