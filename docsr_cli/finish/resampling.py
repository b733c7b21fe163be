"""Bringing a page to an exact size."""

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize


def eight_bit(pixels: Plane) -> Plane:
    """1-bit pixels as 8-bit; others as they are."""
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def resampled(pixels: Plane, size: tuple[int, int]) -> Plane:
    """At this width and height: by area along an axis that shrinks, and cubic along one that grows."""
    pixels = np.ascontiguousarray(eight_bit(pixels))
    smaller = min(len(pixels), size[1]), min(pixels.shape[1], size[0])
    if smaller != pixels.shape[:2]:
        pixels = resize(pixels, smaller, cv2.INTER_AREA)
    return pixels if smaller == size[::-1] else resize(pixels, size[::-1])
