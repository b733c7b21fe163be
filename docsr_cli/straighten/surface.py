"""A sheet of paper in space, as a camera sees it, fitted to curves that are straight on the flat page.

A cubic B-spline Y(u, v) takes the flat page to homogeneous image coordinates, so the image point is Y_xy / Y_z and
the point in space is X = K^-1 Y, for the camera matrix K. Gauss-Newton steps minimise the sum of three terms:

    curves      each keeps one value of u, or of v
    stretching  paper does not: X_u . X_u = e^(2a), X_v . X_v = e^(-2a) and X_u . X_v = 0, for the proportions a
    bending     the second differences of the spline's control points

The first and the last are robust, so that a stray curve counts for little and a fold may be sharp.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.straighten.curves import Curve

USUAL_FOCAL = 1.1  # in the image's longer sides: a phone's main camera, a little cropped
CAMERA_SPREAD = np.array([0.025, 0.025, 0.025, 10])  # of the log of the focal length, the centre, and the proportions
STRETCH = 0.006  # the strain that weighs as much as one point's error
CURVATURE = 1.2  # the same for bending, in radians across the page
DAMPING = 300  # of each step; less overshoots, and more needs more steps
OUTLIER = 2.0  # errors beyond which a point begins to lose its weight
UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float)
CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def _basis(places: Plane, count: int) -> tuple[Plane, Plane]:
    """The weights of `count` control points at these places, and their slopes. Beyond 0 and 1 it runs straight."""
    spans = count - 3
    within = places.clip(0, 1)
    span = np.minimum((within * spans).astype(int), spans - 1)
    powers = (within * spans - span)[:, None] ** np.arange(4)
    at = np.arange(len(places))[:, None], span[:, None] + np.arange(4)
    weights, slopes = np.zeros((2, len(places), count))
    weights[at], slopes[at] = powers @ CUBIC, (powers[:, :3] * (1, 2, 3)) @ CUBIC[1:] * spans
    return weights + (places - within)[:, None] * slopes, slopes


def _lattice(count: int) -> Plane:
    u, v = np.meshgrid(*[np.linspace(0, 1, count)] * 2)
    return np.c_[u.ravel(), v.ravel()]


def _bases(flat: Plane, count: int) -> Plane:
    """For Y, Y_u and Y_v: a row for each place, and a column for each control point."""
    (u, du), (v, dv) = _basis(flat[:, 0], count), _basis(flat[:, 1], count)
    return (np.stack([v, v, dv])[..., None] * np.stack([u, du, u])[:, :, None]).reshape(3, len(flat), -1)


@dataclass(frozen=True)
class Surface:
    """Flat places are (u, v), about 0 to 1 over the sheet; image points are (x, y) in pixels."""

    controls: Plane  # rows x columns x 3
    camera: Plane  # the log of the focal length over the usual one, the centre's offset, and the proportions
    shape: tuple[int, int]  # of the image

    @staticmethod
    def through(corners: Plane, shape: tuple[int, int], count: int = 4) -> Surface:
        """The plane that shows the unit square at these corners."""
        blank = Surface(np.empty(0), np.zeros(4), shape)
        matrix = cv2.getPerspectiveTransform(UNIT_SQUARE.astype(np.float32), blank._rays(corners).astype(np.float32))
        width, height = np.linalg.norm(matrix[:, :2], axis=0)
        knots = (_lattice(count) * (count - 1) - 1) / (count - 3)
        controls = np.c_[knots, np.ones(len(knots))] @ matrix.T / np.sqrt(width * height)
        return Surface(controls.reshape(count, count, 3), np.array([0, 0, 0, np.log(width / height) / 2]), shape)

    @property
    def proportions(self) -> float:
        """The unit square's width over its height, on the paper."""
        return float(np.exp(2 * self.camera[3]))

    def to_image(self, flat: Plane) -> Plane:
        return self._project(flat.reshape(-1, 2))[0].reshape(flat.shape) * self._focal_px + self._centre

    def to_flat(self, points: Plane, start: Plane | None = None, steps: int = 6) -> Plane:
        """The inverse of `to_image`, by Newton's method."""
        rays = self._rays(points.reshape(-1, 2))
        if start is None:
            square = UNIT_SQUARE.astype(np.float32)
            plane = cv2.getPerspectiveTransform(self._project(UNIT_SQUARE)[0].astype(np.float32), square)
            start = cv2.perspectiveTransform(rays[None], plane)[0].clip(-1, 2)
        flat = start
        for _ in range(steps):
            seen, inverse, _ = self._project(flat)
            flat = flat + np.einsum("nij,nj->ni", inverse, rays - seen).clip(-0.2, 0.2)
        return flat.reshape(points.shape)

    def over(self, low: Plane, high: Plane, count: int) -> Surface:
        """The same surface, with this part as its unit square, and with `count` control points a side."""
        size, lattice = high - low, _lattice(2 * count)
        values = self._values(low + size * lattice)[0].reshape(2 * count, 2 * count, 3) / np.sqrt(size.prod())
        fit = np.linalg.pinv(_basis(np.linspace(0, 1, 2 * count), count)[0])
        camera = self.camera + (0, 0, 0, np.log(size[0] / size[1]) / 2)
        return Surface(np.einsum("ia,jb,abk->ijk", fit, fit, values, optimize=True), camera, self.shape)

    @property
    def _focal_px(self) -> float:
        return USUAL_FOCAL * max(self.shape)

    @property
    def _centre(self) -> Plane:
        return (np.array(self.shape[::-1]) - 1) / 2

    def _rays(self, points: Plane) -> Plane:
        return (points - self._centre) / self._focal_px

    def _values(self, flat: Plane) -> tuple[Plane, Plane, Plane]:
        """Y, Y_u and Y_v."""
        count = len(self.controls)
        (u, du), (v, dv) = _basis(flat[:, 0], count), _basis(flat[:, 1], count)
        row, row_slope = ((weights @ self.controls.reshape(count, -1)).reshape(-1, count, 3) for weights in (v, dv))
        return (u[:, None] @ row)[:, 0], (du[:, None] @ row)[:, 0], (u[:, None] @ row_slope)[:, 0]

    def _project(self, flat: Plane) -> tuple[Plane, Plane, Plane]:
        """The rays to these places, the inverse of their derivative by (u, v), and the depths."""
        value, *slopes = self._values(flat)
        depth = np.maximum(value[:, 2:], 1e-3)
        seen = value[:, :2] / depth
        (a, c), (b, d) = (((slope[:, :2] - seen * slope[:, 2:]) / depth).T for slope in slopes)
        return seen, (np.array([[d, -b], [-c, a]]) / np.maximum(a * d - b * c, 1e-6)).transpose(2, 0, 1), depth


def fit_surface(surface: Surface, curves: Sequence[Curve], *, steps: int, stiffness: float = 1) -> Surface:
    """The surface, moved towards the least of the module's objective."""
    count = len(surface.controls)
    points, flat = np.concatenate([curve.points for curve in curves]), None
    tangents = _bases(_lattice(count + count // 2), count)[1:]
    bends = _second_differences(count) * (stiffness / CURVATURE)
    for step in range(steps):
        flat = surface.to_flat(points, flat, 6 if flat is None else 2)
        outlier = OUTLIER * (1 + 30 * 0.3**step)
        terms = _curve_term(surface, curves, flat, outlier), _stretch_term(surface, tangents), _gauge_term(surface)
        normal: Any = sum(jacobian.T @ jacobian for jacobian, _ in terms)
        gradient: Any = sum(jacobian.T @ residuals for jacobian, residuals in terms)
        controls = surface.controls.reshape(-1, 3)
        bending = bends.T @ (bends / np.sqrt(1 + np.square(bends @ controls).sum(1, keepdims=True)))
        for k, part in enumerate(np.split(np.arange(controls.size), 3)):
            normal[np.ix_(part, part)] += bending
            gradient[part] += bending @ controls[:, k]
        gradient[-4:] += surface.camera / CAMERA_SPREAD**2
        normal[np.diag_indices_from(normal)] += np.r_[np.full(controls.size, DAMPING / count**2), 1 / CAMERA_SPREAD**2]
        change = -np.linalg.solve(normal, gradient)
        controls = surface.controls + change[:-4].reshape(3, count, count).transpose(1, 2, 0)
        surface = replace(surface, controls=controls, camera=surface.camera + change[-4:])
    return surface


def _second_differences(count: int) -> Plane:
    """Y_uu, Y_uv and Y_vv from the control points, weighted so that their total does not depend on `count`."""
    same, first, second = (np.diff(np.eye(count), order, axis=0) * (count - 3) ** order for order in range(3))
    return np.vstack([np.kron(same, second), 2**0.5 * np.kron(first, first), np.kron(second, same)]) * (10 / count)


def _by_controls(surface: Surface, flat: Plane, axes: Plane) -> tuple[Plane, Plane]:
    """How one coordinate of what the image shows at each flat place changes with the unknowns, and with one pixel."""
    seen, inverse, depth = surface._project(flat)
    across = inverse[np.arange(len(flat)), axes]
    rows = _outer(np.c_[-across, (across * seen).sum(1)] / depth, _bases(flat, len(surface.controls))[0])
    return np.pad(rows, ((0, 0), (0, len(surface.camera)))), np.hypot(*across.T) / surface._focal_px


def _outer(vectors: Plane, basis: Plane) -> Plane:
    return (vectors[..., None] * basis[:, None]).reshape(len(basis), -1)


def _curve_term(surface: Surface, curves: Sequence[Curve], flat: Plane, outlier: float) -> tuple[Plane, Plane]:
    """The Jacobian and the residuals: each point's distance from its curve's straight line, over its error."""
    lengths = np.array([len(curve.points) for curve in curves])
    starts, axes = np.cumsum(lengths) - lengths, np.repeat([curve.axis for curve in curves], lengths)
    error_px, at = np.concatenate([curve.error_px for curve in curves]), (np.arange(len(flat)), axes)

    def centred(columns: Plane, weights: Plane) -> Plane:
        shares = weights / np.add.reduceat(weights, starts).repeat(lengths)
        return columns - np.add.reduceat(columns * shares[:, None], starts).repeat(lengths, 0)

    feet = flat.copy()
    feet[at] -= centred(flat[at][:, None], error_px**-2)[:, 0]
    rows, per_px = _by_controls(surface, feet, axes)
    weights = (errors := error_px * per_px) ** -2
    for _ in range(3):
        weights = 1 / (errors**2 + (centred(flat[at][:, None], weights)[:, 0] / outlier) ** 2)
    roots = np.sqrt(weights)
    return centred(rows, weights) * roots[:, None], centred(flat[at][:, None], weights)[:, 0] * roots


def _gauge_term(surface: Surface) -> tuple[Plane, Plane]:
    """Shifting or scaling u or v changes nothing that shows, so a step may do neither."""
    flat = _lattice(4)
    rows = [
        np.stack([np.ones(len(flat)), flat[:, axis] - 0.5]) @ _by_controls(surface, flat, np.full(len(flat), axis))[0]
        for axis in (0, 1)
    ]
    return 1e3 * np.vstack(rows), np.zeros(4)


def _stretch_term(surface: Surface, tangents: Plane) -> tuple[Plane, Plane]:
    """The Jacobian and the residuals of the three entries of the metric, at the places that `tangents` stand for."""
    slopes, (by_u, by_v) = tangents @ surface.controls.reshape(-1, 3), tangents

    def metric(camera: Plane) -> Plane:
        """K^-T K^-1, which gives the dot product in space of two vectors of Y."""
        zoom = np.exp(-camera[0])
        to_space = np.array([[zoom, 0, -zoom * camera[1]], [0, zoom, -zoom * camera[2]], [0, 0, 1]])
        return to_space.T @ to_space

    def strains(camera: Plane) -> Plane:
        u, v = slopes * np.exp([-camera[3], camera[3]])[:, None, None]
        dots = [((a @ metric(camera)) * b).sum(1) for a, b in ((u, u), (v, v), (u, v))]
        return np.concatenate([(dots[0] - 1) / 2, (dots[1] - 1) / 2, dots[2]])

    (u, v), ratio, residuals = slopes @ metric(surface.camera), surface.proportions, strains(surface.camera)
    jacobian = np.empty((len(residuals), surface.controls.size + 4))
    by_controls = _outer(u / ratio, by_u), _outer(v * ratio, by_v), _outer(u, by_v) + _outer(v, by_u)
    np.concatenate(by_controls, out=jacobian[:, :-4])
    jacobian[:, -4:] = np.transpose([strains(surface.camera + 1e-6 * unit) - residuals for unit in np.eye(4)]) / 1e-6
    weight = 15 / np.sqrt(slopes.shape[1]) / STRETCH
    jacobian *= weight
    return jacobian, residuals * weight
