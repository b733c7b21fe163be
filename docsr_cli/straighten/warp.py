"""The one change of geometry that straightens a page, and resampling through it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.straighten.surface import Surface

TILE = 1024  # output pixels a side that are resampled at once
CELL = 16  # the warp is worked out at every so many pixels, and interpolated between them


@dataclass(frozen=True)
class Warp:
    """A `Move`. An affine matrix takes places on the result to flat ones, and the surface takes those to the image.

    Without a surface the flat places are the image's own pixels, and the warp only turns and cuts.
    """

    matrix: Plane  # 3 x 3
    shape: tuple[int, int]  # of the image, in square pixels
    size: tuple[float, float]  # of the result, in the same pixels
    surface: Surface | None = None

    @staticmethod
    def none(shape: tuple[int, int]) -> Warp:
        return Warp(np.array([[shape[1], 0, -0.5], [0, shape[0], -0.5], [0, 0, 1]]), shape, shape[::-1])

    def forward(self, places: Plane) -> Plane:
        return self.from_image(places * self.shape[::-1] - 0.5)

    def backward(self, places: Plane) -> Plane:
        return (self.to_image(places) + 0.5) / self.shape[::-1]

    def to_image(self, places: Plane) -> Plane:
        flat = places @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return self.surface.to_image(flat) if self.surface else flat

    def from_image(self, points: Plane) -> Plane:
        flat = self.surface.to_flat(points) if self.surface else points
        return (flat - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T

    def turned(self, degrees: float) -> Warp:
        """With the result turned anticlockwise about its middle, and on its side if that suits the angle."""
        cos, sin = np.cos(np.radians(degrees)).round(12), np.sin(np.radians(degrees)).round(12)
        size = self.size if abs(cos) >= abs(sin) else self.size[::-1]
        turn = np.eye(3)
        turn[:2, :2] = np.array([[cos, -sin], [sin, cos]]) * size / np.array(self.size)[:, None]
        turn[:2, 2] = 0.5 - turn[:2, :2].sum(1) / 2
        return replace(self, matrix=self.matrix @ turn, size=size)

    def cut(self, low: Plane, high: Plane) -> Warp:
        """With the result reaching from one of its present places to another."""
        (width, height), (left, top) = (high - low).tolist(), low
        matrix = self.matrix @ np.array([[width, 0, left], [0, height, top], [0, 0, 1]])
        return replace(self, matrix=matrix, size=(self.size[0] * width, self.size[1] * height))

    @property
    def degrees(self) -> float:
        """The anticlockwise turn that it gives the middle of the page, from -180 to 180."""
        left, right = self.to_image(np.array([(0.25, 0.5), (0.75, 0.5)]))
        return float(np.degrees(np.arctan2(*(right - left)[::-1])))

    @property
    def quarter_turns(self) -> int | None:
        """Their number, if it does nothing else. Pixels are then moved, and not resampled."""
        turns = round(self.degrees / 90) % 4
        plain = Warp.none(self.shape).turned(90 * turns)
        return turns if self.surface is None and np.allclose(self.matrix, plain.matrix) else None

    def resample(self, pixels: Plane, size: tuple[int, int] | None = None, how: int = cv2.INTER_CUBIC) -> Plane:
        """The result, from the image at any resolution. What the image lacks takes the colour of its nearest paper."""
        width, height = size or (max(round(self.size[0]), 1), max(round(self.size[1]), 1))
        result, backdrop = np.empty((height, width, *pixels.shape[2:]), pixels.dtype), _backdrop(pixels)
        extent = np.array(pixels.shape[1::-1])
        for top in range(0, height, TILE):
            for left in range(0, width, TILE):
                tile = result[top : top + TILE, left : left + TILE]
                places = self._tile_places(left, top, tile.shape, (width, height))
                tile[:] = _sample(pixels, places, extent, backdrop, how)
        return result

    def _tile_places(self, left: int, top: int, shape: tuple[int, ...], size: tuple[int, int]) -> Plane:
        rows, columns = (np.arange(-0.5, side / CELL + 1.5) * CELL for side in shape[:2])
        coarse = self.backward(np.stack(np.meshgrid(left + columns, top + rows), -1) / size).astype(np.float32)
        fine = cv2.resize(coarse, None, fx=CELL, fy=CELL, interpolation=cv2.INTER_LINEAR)
        return fine[CELL : CELL + shape[0], CELL : CELL + shape[1]]


def _backdrop(pixels: Plane) -> Plane:
    """The median of each of 8 x 8 parts of the image, which is paper wherever print is not dense."""
    sample = np.atleast_3d(cv2.resize(pixels, (192, 192), interpolation=cv2.INTER_NEAREST))
    return np.median(sample.reshape(8, 24, 8, 24, -1), (1, 3)).astype(pixels.dtype)


def _sample(pixels: Plane, places: Plane, extent: Plane, backdrop: Plane, how: int) -> Plane:
    """OpenCV resamples no image of over 32,767 pixels a side, so it is given only the part that is needed."""
    x, y = cv2.split(places)
    reach = np.array([(x.min(), y.min()), (x.max(), y.max())])
    low = (reach[0] * extent - 5).clip(0, extent - 1).astype(int)
    high = (reach[1] * extent + 6).clip(low + 1, extent).astype(int)
    across, down = (
        axis * float(side) - (0.5 + int(start)) for axis, side, start in zip((x, y), extent, low, strict=True)
    )
    tile = cv2.remap(pixels[low[1] : high[1], low[0] : high[0]], across, down, how, borderMode=cv2.BORDER_REPLICATE)
    if reach.min() < 0 or reach.max() > 1:
        beyond = (np.minimum(x, y) < 0) | (np.maximum(x, y) > 1)
        filling = cv2.remap(backdrop, x * 8 - 0.5, y * 8 - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        cv2.copyTo(filling, beyond.view(np.uint8), tile)
    return tile
