"""How a frame lies on the first: a homography for the camera, and a smooth field for a page that is not flat."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.linalg import solveh_banded

from docsr_cli.image.grid import Plane, resize
from docsr_cli.image.tiling import Window, extent

NODE_PITCH, SECTION_PITCH = 32, 16  # pixels at least between the field's nodes, on a whole frame and on a section
MOST_NODES = 41  # a side; the time to solve for them grows as the fourth power
LATTICE = 8  # pixels between the points at which a dense map is computed exactly; it is linear in between
CAUTION, STIFFNESSES = 2.0, (0.003, 300)  # about how many pixels share their noise; the bounds of a learned stiffness
FLEXIBLE = 0.05  # the stiffness at which a field follows a fold
PLATE = 0.05  # the weight of curvature beside that of its change; more flattens a curl at the page's edge
# A field is taken for affine if it bends by less than this, or than this share of the shift that would explain
# the whole misfit. Noise and aliasing bend it about so far.
FLAT_PX, FLAT_SHARE = 0.07, 0.55
type Axes = tuple[Plane, Plane]  # the rows and the columns of a grid of points


def axes_of(window: Window, step: int = 1) -> Axes:
    rows, columns = (np.arange(span.start, span.stop, step, dtype=np.float32) for span in window)
    return rows, columns


def whole(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def project(homography: Plane, points: Plane) -> Plane:
    """Points (2, ...) through a 3 x 3 matrix on (y, x, 1). Those beyond the horizon land far away."""
    moved = homography[:, :2] @ points.reshape(2, -1)
    moved += homography[:, 2:]
    moved[:2] /= np.maximum(moved[2], 1e-3)
    return moved[:2].reshape(points.shape)


@dataclass(frozen=True)
class Motion:
    """The first frame's point p is at homography(p + field(p)) in this frame."""

    shape: tuple[int, ...]  # of the first frame
    homography: Plane
    nodes: Plane  # (2, rows, columns): the field's cubic B-spline coefficients, down and right

    @classmethod
    def flat(cls, shape: tuple[int, ...], homography: Plane, pitch: int = NODE_PITCH) -> Motion:
        counts = np.clip(np.array(shape) // pitch + 1, 3, MOST_NODES)
        return cls(shape, homography, np.zeros((2, *counts)))

    def between(self, window: Window, crop: Window) -> Motion:
        """The same motion from a window of the first frame to a crop of this one, with nodes of its own."""
        into, out_of = np.eye(3), np.eye(3)
        into[:2, 2], out_of[:2, 2] = [span.start for span in window], [-span.start for span in crop]
        part, axes = Motion.flat(extent(window), out_of @ self.homography @ into, SECTION_PITCH), axes_of(window, 2)
        rows, columns = (
            np.linalg.pinv(new, 1e-4) @ old
            for new, old in zip(
                part._splines((axes[0] - axes[0][0], axes[1] - axes[1][0])), self._splines(axes), strict=True
            )
        )
        return replace(part, nodes=rows @ self.nodes @ columns.T)

    def to_frame(self, axes: Axes) -> Plane:
        """(2, rows, columns): where a grid of the first frame's points lies in this frame."""
        rows, columns = self._splines(axes)
        moved = rows @ self.nodes.astype(np.float32) @ columns.T
        moved[0] += axes[0][:, None]
        moved[1] += axes[1]
        return project(self.homography.astype(np.float32), moved)

    def to_first(self, shape: tuple[int, ...]) -> Plane:
        """(2, rows, columns): where each pixel of this frame, which has that shape, lies in the first."""
        axes = (np.arange(-LATTICE, side + LATTICE, LATTICE) + (LATTICE - 1) / 2 for side in shape)
        points = moved = project(np.linalg.inv(self.homography), np.stack(np.meshgrid(*axes, indexing="ij")))
        for _ in range(4 if self.nodes.any() else 0):
            points = moved - self.field_at(points)
        dense = np.stack([cv2.resize(at.astype(np.float32), None, fx=LATTICE, fy=LATTICE) for at in points])
        return dense[:, LATTICE : LATTICE + shape[0], LATTICE : LATTICE + shape[1]]

    def field_at(self, points: Plane) -> Plane:
        """The field at any of the first frame's points, given as (2, ...). Beyond the frame, its edge holds."""
        at = [self._in_nodes(points[axis], axis) + 1 for axis in (0, 1)]
        padded = np.pad(self.nodes, ((0, 0), (1, 1), (1, 1)), "reflect", reflect_type="odd")
        return np.stack([ndimage.map_coordinates(part, at, prefilter=False) for part in padded])

    def stepped(self, axes: Axes, slopes: Plane, miss: Plane, weight: Plane, stiffness: float | None) -> Motion:
        """One Lucas-Kanade step u on sum weight (miss - slopes . u)^2 + stiffness x the field's bending.

        With no stiffness given, it is the ratio of the noise to the bending found so far. So a flat page
        grows stiff, and ignores the noise, while a curled one stays free.
        """
        rows, columns = self._splines(axes)
        gy, gx = slopes * weight
        products = (gy, slopes[0]), (gy, slopes[1]), (gx, slopes[1]), (gy, miss), (gx, miss)
        sums = np.array([rows.T @ (a * b) @ columns for a, b in products], float)
        if stiffness is None:
            stiffness = self._learned_stiffness(float(np.vdot(miss * weight, miss)), weight, sums[0] + sums[2])
        return self._solved(sums, stiffness)

    def bent_px(self, where: Plane) -> float:
        """How far the field strays, within a mask on the first frame, from the quadratic of a gentle curl."""
        y, x = np.nonzero(resize(where.astype(np.float32), self.nodes.shape[1:], cv2.INTER_AREA) > 0.2)
        terms, field = np.c_[y * y, y * x, x * x, y, x, np.ones(len(y))], self.nodes[:, y, x].T
        return float(np.abs(field - terms @ np.linalg.lstsq(terms, field)[0]).max()) if len(y) else 0.0

    def _learned_stiffness(self, misfit: float, counted: Plane, evidence: Plane) -> float:
        noise, flat_px = misfit / (float(counted.sum()) + 1), FLAT_SHARE * math.sqrt(misfit / (evidence.sum() + 1e-9))
        field, weight = self.nodes.reshape(2, -1).T, np.sqrt(evidence.reshape(-1, 1) / (evidence.sum() + 1e-9))
        affine = np.c_[np.indices(evidence.shape).reshape(2, -1).T, np.ones(len(field))] * weight
        if np.linalg.norm(field * weight - affine @ np.linalg.lstsq(affine, field * weight)[0]) < max(FLAT_PX, flat_px):
            return STIFFNESSES[1]
        bent = float(np.mean(field * (_bending(*evidence.shape)[0] @ field)))
        return float(np.clip(CAUTION * noise / (bent * evidence.mean() + 1e-9), *STIFFNESSES))

    def misses(self, points: Plane, seen_at: Plane) -> Plane:
        """The steps that would bring the first frame's points (2, n) to where this frame shows them."""
        return project(np.linalg.inv(self.homography), seen_at) - points - self.field_at(points)

    def fitted(self, points: Plane, misses: Plane, weight: Plane, tolerance_px: float) -> Motion:
        """With the field moved by `misses` at scattered points. As it closes in, it lets go of those left behind."""
        motion, targets = self, self.field_at(points) + misses
        rows, columns = self._splines((points[0], points[1]))
        for reach in np.geomspace(max(np.abs(misses).max(), tolerance_px), tolerance_px, 6):
            rest = targets - motion.field_at(points)
            trust = weight / (1 + (rest**2).sum(0) / reach**2) ** 2
            terms = trust, 0 * trust, trust, *(trust * rest)
            motion = motion._solved(np.array([rows.T @ (term[:, None] * columns) for term in terms], float), FLEXIBLE)
        return motion

    def around(self, point: Plane) -> tuple[Plane, float, float]:
        """Where a point of the first frame is in this one, the turn there in degrees anticlockwise, and the zoom."""
        axes = [at + np.array([-0.25, 0, 0.25]) * side for at, side in zip(point, self.shape, strict=True)]
        there = self.to_frame((axes[0], axes[1])).astype(float)
        down, right = (
            (there[:, 2, 1] - there[:, 0, 1]) / self.shape[0],
            (there[:, 1, 2] - there[:, 1, 0]) / self.shape[1],
        )
        turn = np.degrees(np.arctan2(down[1] - right[0], down[0] + right[1]))
        return there[:, 1, 1], float(turn), 2 * float(np.sqrt(abs(down[0] * right[1] - down[1] * right[0])))

    def _in_nodes(self, at: Plane, axis: int) -> Plane:
        last = self.nodes.shape[1 + axis] - 1
        return np.clip(at * last / max(self.shape[axis] - 1, 1), 0, last)

    def _splines(self, axes: Axes) -> tuple[Plane, Plane]:
        rows, columns = (
            _shares(self._in_nodes(axes[axis], axis).astype(np.float32).tobytes(), self.nodes.shape[1 + axis])
            for axis in (0, 1)
        )
        return rows, columns

    def _solved(self, sums: Plane, stiffness: float) -> Motion:
        """The field after a step, from each node's sums of the products yy, xy, xx, y miss and x miss.

        An affine field does not bend, so a stiff step is the classical affine one. Stiffness is relative to
        the evidence at an average node, so blank paper follows the print around it.
        """
        yy, xy, xx, *targets = sums.reshape(5, -1)
        evidence = float(np.mean(yy + xx)) + 1e-6
        bending, bands = _bending(*self.nodes.shape[1:])
        system = bands * (stiffness * evidence)
        system[0] += np.c_[yy, xx].ravel() + 1e-3 * evidence
        system[1, ::2] += xy
        target = np.transpose(targets) - stiffness * evidence * (bending @ self.nodes.reshape(2, -1).T)
        step = solveh_banded(system, target.ravel(), lower=True, check_finite=False)
        return replace(self, nodes=self.nodes + step.reshape(-1, 2).T.reshape(self.nodes.shape))


@lru_cache(16)
def _shares(points: bytes, count: int) -> Plane:
    """Each of `count` nodes' share in each point of one axis. The ends are natural, so an affine field is exact."""
    apart = np.abs(np.frombuffer(points, np.float32)[:, None] - np.arange(-1, count + 1))
    basis = (np.maximum(2 - apart, 0) ** 3 - 4 * np.maximum(1 - apart, 0) ** 3) / 6
    basis[:, [1, 2]] += basis[:, :1] * [2, -1]
    basis[:, [-2, -3]] += basis[:, -1:] * [2, -1]
    return basis[:, 1:-1].astype(np.float32)


@lru_cache(8)
def _bending(rows: int, columns: int) -> tuple[sparse.csr_matrix, Plane]:
    """One component's bending energy as a quadratic form, and its lower bands for both, interleaved."""

    def differences(count: int, order: int) -> sparse.csr_matrix:
        return sparse.csr_matrix(np.diff(np.eye(count), order, 0))

    def energy(order: int) -> sparse.csr_matrix:
        parts = [sparse.kron(differences(rows, k), differences(columns, order - k)) for k in range(order + 1)]
        return sum(part.T @ part for part in parts)

    form, bands = (energy(3) + PLATE * energy(2)).tocsr(), np.zeros((6 * columns + 1, 2 * rows * columns))
    for offset in range(min(3 * columns + 1, rows * columns)):
        diagonal = np.repeat(form.diagonal(offset), 2)
        bands[2 * offset, : len(diagonal)] = diagonal
    return form, bands
