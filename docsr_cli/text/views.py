"""Looking at a page as the networks need it: whole at another size, or one line laid out straight."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.colour import to_levels, without_inks
from docsr_cli.image.grid import Plane, resize
from docsr_cli.image.transform import Transform

REMAP_LIMIT = 32_000  # pixels a side that OpenCV can sample from, or make
ALIASING_PX = 1.6  # samples that are further apart would skip hairlines, so the pixels are averaged first


@dataclass(frozen=True)
class Source:
    """Pixels of 8 or 16 bits that show the page, with the transform from places on them to places on the page."""

    pixels: Plane
    transform: Transform = Transform()

    def sample(self, places: Plane) -> Plane:
        """Grey or RGB levels at a grid of places on the page."""
        size = np.array(self.pixels.shape[1::-1])
        points = self.transform.backward(places).astype(np.float32).transpose(2, 0, 1) * size[:, None, None].astype("f")
        start = np.clip(points.min((1, 2)) - 3, 0, size - 1).astype(int)
        end = np.clip(points.max((1, 2)) + 4, start + 1, size).astype(int)
        part = self.pixels[start[1] : end[1], start[0] : end[0]]
        step = np.linalg.norm(points[:, 1, 0] - points[:, 0, 0])
        shrink = max(step if step > ALIASING_PX else 1, max(part.shape) / REMAP_LIMIT)
        smaller = np.ceil((end - start) / shrink).astype(int)
        part = resize(part, smaller[::-1], cv2.INTER_AREA) if shrink > 1 else part
        across, down = (
            np.ascontiguousarray((axis - float(first)) * float(zoom) - 0.5)
            for axis, first, zoom in zip(points, start, smaller / (end - start), strict=True)
        )
        return without_inks(to_levels(cv2.remap(part, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)))


def view_page(pixels: Plane, size: tuple[int, int]) -> Plane:
    """A page of 8 or 16 bits as grey or RGB levels of this width and height."""
    shrinks = math.prod(size) < math.prod(pixels.shape[:2])
    return without_inks(to_levels(resize(pixels, size[::-1], cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)))
