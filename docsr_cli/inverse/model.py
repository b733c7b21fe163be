"""The scan model: blur, decimation and noise, with the exact adjoint of its linear part."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from docsr_cli.image.grid import WHITE, Plane, correlated, enlarge, mirror, shifted, unmirror

BOX = 1 / 12  # the variance of a pixel's own square


@dataclass(frozen=True)
class ScanModel:
    """A scanner g = D f + v, where D is a separable blur followed by decimation by `scale`.

    `blur` is a Gaussian sigma in coarse pixels, on top of the coarse pixel's own box. `kernel`, if
    given, is the whole blur on the fine grid instead. `noise` is the sigma of v in grey levels.
    """

    scale: int
    blur: float = 0.0
    noise: float = 0.0
    kernel: tuple[float, ...] | None = None

    @cached_property
    def taps(self) -> Plane:
        """The blur along one axis, on the fine grid. It sums to one."""
        if self.kernel:
            taps = np.array(self.kernel, float)
        else:
            sigma = self.blur * self.scale
            x = np.arange(-math.ceil(3 * sigma), math.ceil(3 * sigma) + 1)
            taps = np.convolve(np.exp(-0.5 * (x / max(sigma, 1e-9)) ** 2), np.ones(self.scale))
        return (taps / taps.sum()).astype(np.float32)

    @property
    def first_tap(self) -> int:
        """Fine index of the first tap of coarse pixel 0."""
        return -((len(self.taps) - self.scale + 1) // 2)

    @property
    def offset_px(self) -> float:
        """Where the kernel's centre of mass lies from the middle of its block, in fine pixels."""
        centre = float(self.taps @ np.arange(len(self.taps)))
        return round(self.first_tap + centre - (self.scale - 1) / 2, 4)

    @property
    def spread(self) -> float:
        """The variance of the whole blur, in coarse pixels squared."""
        offsets = np.arange(len(self.taps))
        return (float(self.taps @ (offsets - self.taps @ offsets) ** 2) + BOX) / self.scale**2

    @property
    def gaussian_blur(self) -> float:
        """The `blur` that spreads a point as widely as this model does."""
        return math.sqrt(max(self.spread - BOX, 0)) if self.kernel else self.blur

    def blurred(self, fine: Plane) -> Plane:
        """H f: at (i, j), what a coarse pixel whose block starts at (i, j) would read."""
        padded = correlated(mirror(fine, (self._margins, self._margins)), self._span, 0)
        return padded[: fine.shape[0], : fine.shape[1]]

    def blurred_adjoint(self, blurred: Plane) -> Plane:
        """The transpose of `blurred`."""
        extra = sum(self._margins)
        spread = correlated(np.pad(blurred, (0, extra)), self._span[::-1], len(self._span) - 1)
        return unmirror(spread, self._margins)

    def forward(self, fine: Plane) -> Plane:
        """D f: the noise-free scan of a fine page."""
        return np.ascontiguousarray(self.blurred(fine)[:: self.scale, :: self.scale])

    def adjoint(self, coarse: Plane) -> Plane:
        """The transpose of `forward`."""
        sparse = np.zeros((coarse.shape[0] * self.scale, coarse.shape[1] * self.scale), coarse.dtype)
        sparse[:: self.scale, :: self.scale] = coarse
        return self.blurred_adjoint(sparse)

    def interpolate(self, coarse: Plane) -> Plane:
        """Cubic interpolation that puts each coarse pixel where this scanner took it."""
        return shifted(enlarge(coarse, self.scale), self.offset_px, self.offset_px)

    def observe(self, fine: Plane, rng: np.random.Generator) -> Plane:
        """D f + v, clipped to the grey range as a scanner clips it."""
        coarse = self.forward(fine)
        return np.clip(coarse + self.noise * rng.standard_normal(coarse.shape, np.float32), 0, WHITE)

    @property
    def _margins(self) -> tuple[int, int]:
        """How far the taps reach before the first fine pixel and after the last."""
        return max(-self.first_tap, 0), max(len(self.taps) + self.first_tap - 1, 0)

    @cached_property
    def _span(self) -> Plane:
        """The taps, led by zeros if they start inside their block."""
        return np.pad(self.taps, (max(self.first_tap, 0), 0))
