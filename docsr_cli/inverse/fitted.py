"""A scanner fitted to one page: a signed 2-D kernel and a tone curve, by least squares from an estimate of the page.

A Gaussian cannot describe sharpening, skipped pixels, a shake, or averaging in linear light. This can.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from docsr_cli.image.grid import WHITE, Plane, correlated, mirror, unmirror
from docsr_cli.inverse.model import ScanModel

REACH = 2  # coarse pixels each side of its own that a pixel's kernel covers
WIDEST_BLUR = 0.8  # beyond it the kernel is wider than that, and a Gaussian describes it well
CURVES = (0.0, 0.45, 0.9)  # from averaging grey levels, to about averaging linear light
SAMPLES_A_TAP, RIDGE = 24, 0.5  # more samples are slower; a higher ridge keeps the kernel nearer the Gaussian
NO_RIPPLES = np.array([1, 4, 6, 4, 1], np.float32) / 16


@dataclass(frozen=True, eq=False)
class FittedScanner:
    """g = T^-1(K T(f)). K is the kernel, then decimation, and T(f) = (1 - curve) f + curve f^2 / white."""

    kernel: Plane  # on the fine grid, 2 REACH + 1 coarse pixels a side
    curve: float = 0.0
    squared_miss: float = 0.0  # that the fit left beside strokes

    @property
    def scale(self) -> int:
        return len(self.kernel) // (2 * REACH + 1)

    def scan(self, fine: Plane) -> Plane:
        """The noise-free scan of a page within the grey range."""
        return _to_grey(self.forward(_to_light(fine, self.curve)), self.curve)

    def without_ripples(self, model: ScanModel) -> FittedScanner:
        """With its departure from `model` smoothed. A scan says nothing of the finest ripples; MAP would paint them."""
        start = _kernel_of(model)
        return replace(self, kernel=start + correlated(self.kernel - start, NO_RIPPLES))

    def forward(self, fine: Plane) -> Plane:
        """K f, one sampling phase at a time. Beyond its edge the page is mirrored."""
        padded, scale = mirror(fine, REACH * self.scale), self.scale
        phases = (np.s_[down::scale, right::scale] for down, right in np.ndindex(scale, scale))
        total = sum(cv2.filter2D(padded[phase], -1, self.kernel[phase]) for phase in phases)
        return np.ascontiguousarray(np.asarray(total)[REACH:-REACH, REACH:-REACH])

    def adjoint(self, coarse: Plane) -> Plane:
        """The transpose of `forward`."""
        padded, scale = np.pad(coarse, REACH), self.scale
        spread = np.empty([side * scale for side in padded.shape], coarse.dtype)
        for down, right in np.ndindex(scale, scale):
            taps = self.kernel[down::scale, right::scale][::-1, ::-1]
            spread[down::scale, right::scale] = cv2.filter2D(padded, -1, taps, borderType=cv2.BORDER_CONSTANT)
        return unmirror(spread, (REACH * scale,) * 2)


def _kernel_of(model: ScanModel) -> Plane:
    at = np.arange((2 * REACH + 1) * model.scale) - REACH * model.scale
    taps = np.interp(at, model.first_tap + np.arange(len(model.taps)), model.taps, 0, 0).astype(np.float32)
    return np.outer(taps, taps) / taps.sum() ** 2


def _to_light(grey: Plane, curve: float) -> Plane:
    return grey * (grey * np.float32(curve / WHITE) + np.float32(1 - curve)) if curve else grey


def _to_grey(light: Plane, curve: float) -> Plane:
    if not curve:
        return light
    half = np.float32((1 - curve) * WHITE / curve / 2)
    return np.sqrt(np.maximum(light, 0) * np.float32(WHITE / curve) + half * half) - half


def fit_scanner(scan: Plane, estimate: Plane, model: ScanModel, lead: float | None = None) -> FittedScanner | None:
    """The scanner that best takes `estimate` to `scan`, starting from `model`.

    None if the scan cannot tell, or if the fit leaves more than the share `lead` of the model's own squared miss.
    """
    scale, side = model.scale, (2 * REACH + 1) * model.scale
    inner = scan[REACH:-REACH, REACH:-REACH]
    if model.gaussian_blur > WIDEST_BLUR or inner.size < 4 * side**2:
        return None
    rows, columns = _telling_pixels(inner, SAMPLES_A_TAP * side**2)
    patches = sliding_window_view(estimate, (side, side))[rows * scale, columns * scale].reshape(len(rows), -1)
    start, seen = _kernel_of(model).ravel(), inner[rows, columns]

    def fitted(curve: float) -> FittedScanner:
        light, wanted = _to_light(patches, curve), _to_light(seen, curve)
        detail = light - light.mean(1, keepdims=True)  # so that the kernel's sum stays 1
        normal = (detail.T @ detail).astype(float) + np.eye(side**2) * len(seen) * RIDGE * scale**2
        kernel = start + np.linalg.solve(normal, detail.T @ (wanted - light @ start)).astype(np.float32)
        miss = seen - _to_grey(light @ kernel, curve).clip(0, WHITE)
        return FittedScanner(kernel.reshape(side, side), curve, float(miss @ miss) / len(miss))

    best = min(map(fitted, CURVES), key=lambda fit: fit.squared_miss)
    return None if lead and best.squared_miss > lead * np.mean(np.square(seen - patches @ start)) else best


def _telling_pixels(scan: Plane, count: int) -> tuple[Plane, Plane]:
    """The rows and columns of about `count` pixels, spread over the scan in proportion to the contrast around them."""
    contrast = cv2.morphologyEx(scan, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    total = np.cumsum(contrast + np.float32(0.01), dtype=float)
    return np.divmod(np.unique(np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])), scan.shape[1])
