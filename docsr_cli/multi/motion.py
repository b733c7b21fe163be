"""Where a frame's pixels lie on the first frame: a smooth field, refined by Lucas-Kanade steps."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from docsr_cli.image.grid import Plane

NODE_PITCH, MOST_NODES = 32, 25  # pixels between the nodes at least; nodes a side at most
Axes = tuple[Plane, Plane]  # the frame's row and column coordinates at which something is known


@dataclass(frozen=True)
class Motion:
    """Positions on the first frame for a grid of nodes that spans a frame, bilinear in between."""

    shape: tuple[int, ...]  # of the frame
    nodes: Plane  # (2, rows, columns): y and x

    @classmethod
    def affine(cls, shape: tuple[int, ...], matrix: Plane) -> "Motion":
        """From the 2 x 3 matrix that takes (y, x, 1) in the frame to (y, x) in the first."""
        axes = [np.linspace(0, side - 1, np.clip(side // NODE_PITCH + 1, 3, MOST_NODES)) for side in shape]
        y, x = np.meshgrid(*axes, indexing="ij")
        return cls(shape, np.tensordot(matrix, np.stack([y, x, np.ones_like(y)]), 1))

    def _hats(self, axes: Axes) -> tuple[Plane, Plane]:
        rows, columns = (
            np.maximum(1 - np.abs(at[:, None] * (count - 1) / max(side - 1, 1) - np.arange(count)), 0).astype(
                np.float32
            )
            for at, side, count in zip(axes, self.shape, self.nodes.shape[1:], strict=True)
        )
        return rows, columns

    def at(self, axes: Axes) -> Plane:
        """(2, rows, columns): the positions of the frame's points on these axes."""
        rows, columns = self._hats(axes)
        return rows @ self.nodes.astype(np.float32) @ columns.T

    def at_points(self, points: Plane) -> Plane:
        """The same for any array of the frame's points, given as (2, ...). Beyond the frame, its edge holds."""
        y, x = (np.clip(at.ravel(), 0, side - 1) for at, side in zip(points, self.shape, strict=True))
        rows, columns = self._hats((y, x))
        return ((rows @ self.nodes) * columns).sum(2).reshape(points.shape)

    def stepped(self, axes: Axes, slopes: Plane, miss: Plane, weight: Plane, stiffness: float) -> "Motion":
        """One Gauss-Newton step on sum weight (miss - slopes . u)^2 + stiffness x the field's bending.

        An affine field does not bend, so a stiff step is the classical affine Lucas-Kanade step. Stiffness
        is relative to the evidence at an average node; blank paper follows the print around it.
        """
        rows, columns = self._hats(axes)
        gy, gx = slopes * weight
        yy, xy, xx, ty, tx = (
            (rows.T @ (a * b) @ columns).ravel().astype(float)
            for a, b in ((gy, slopes[0]), (gy, slopes[1]), (gx, slopes[1]), (gy, miss), (gx, miss))
        )
        evidence, count = float(np.mean(yy + xx)) + 1, len(yy)
        bending = _bending(*self.nodes.shape[1:]) * (stiffness * evidence)
        data = sparse.diags([np.concatenate([yy, xx]) + 1e-3 * evidence, xy, xy], [0, count, -count])
        step = spsolve((data + bending).tocsc(), np.concatenate([ty, tx]) - bending @ self.nodes.ravel())
        return Motion(self.shape, self.nodes + step.reshape(self.nodes.shape))

    def summary(self, first_shape: tuple[int, ...]) -> tuple[tuple[float, float], float]:
        """How far the first frame's centre has moved in this frame, and the turn in degrees anticlockwise."""
        own = Motion.affine(self.shape, np.eye(2, 3)).nodes.reshape(2, -1)
        offsets = self.nodes.reshape(2, -1).T - (centre := (np.array(first_shape) - 1) / 2)
        matrix = np.linalg.lstsq(np.c_[offsets, np.ones(len(offsets))], own.T, rcond=None)[0].T
        down, right = matrix[:, 2] - centre
        turn = np.degrees(np.arctan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1]))
        return (float(down), float(right)), float(turn)


@cache
def _bending(rows: int, columns: int) -> sparse.csr_matrix:
    """The thin-plate energy of a field on the nodes, as a quadratic form."""

    def differences(count: int, order: int) -> sparse.csr_matrix:
        return sparse.csr_matrix(np.diff(np.eye(count), order, 0))

    bends = sparse.vstack([sparse.kron(differences(rows, k), differences(columns, 2 - k)) for k in range(3)])
    return sparse.block_diag([bends.T @ bends] * 2, "csr")
