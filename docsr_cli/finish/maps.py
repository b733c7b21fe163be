"""Operations on the 8-bit views, masks and coarse maps that the finishing steps work with."""

import cv2
import numpy as np

from docsr_cli.image.colour import from_levels, luminance, to_levels
from docsr_cli.image.grid import WHITE, Plane, resize
from docsr_cli.image.metrics import bands

BYTE = np.dtype(np.uint8)
CHROMA = 0.8  # the weight of a difference in colour, beside one in brightness


def as_light(pixels: Plane) -> Plane:
    """Any page as 8 bits a channel, with 255 for blank paper in CMYK too."""
    if pixels.dtype != BYTE:
        pixels = np.concatenate([from_levels(to_levels(pixels[band]), BYTE) for band in bands(pixels)])
    return np.ascontiguousarray(~pixels if pixels.shape[2:] == (4,) else pixels)


def grey_of(light: Plane) -> Plane:
    """The luminance of what `as_light` gives, or of a float map of it."""
    if light.shape[2:] == (4,):
        return from_levels(luminance(WHITE - light.astype(np.float32)), light.dtype)
    return cv2.cvtColor(light, cv2.COLOR_RGB2GRAY) if light.shape[2:] == (3,) else light.reshape(light.shape[:2])


def opponents(light: Plane) -> list[Plane]:
    """As floats: the luminance and, unless the page is grey, two differences of colour."""
    if light.shape[2:] == (4,):
        light = cv2.multiply(light[..., :3], light[..., 3:].repeat(3, 2), scale=1 / WHITE)
    planes = cv2.split(cv2.cvtColor(light, cv2.COLOR_RGB2YCrCb)) if light.shape[2:] == (3,) else (grey_of(light),)
    return [planes[0].astype(np.float32), *(plane * np.float32(CHROMA) for plane in planes[1:])]


def strongest(channels: Plane) -> Plane:
    """The largest channel at each pixel."""
    return np.maximum.reduce(cv2.split(channels))


def weakest(channels: Plane) -> Plane:
    return np.minimum.reduce(cv2.split(channels))


def reduced(pixels: Plane, factor: float) -> Plane:
    return resize(pixels, tuple(max(round(side / factor), 1) for side in pixels.shape[:2]), cv2.INTER_AREA)


def at_size(mask: Plane, shape: tuple[int, ...]) -> Plane:
    """A map of cells as a map of pixels."""
    return resize(mask.view(np.uint8), shape, cv2.INTER_NEAREST_EXACT).view(bool)


def grown(mask: Plane, down: float, across: float | None = None) -> Plane:
    """The mask, reaching so much further each way."""
    rows, columns = (2 * round(reach) + 1 for reach in (down, down if across is None else across))
    return cv2.dilate(mask.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)


def morphed(plane: Plane, operation: int, side: int) -> Plane:
    """One of OpenCV's morphological operations over a square, on a mask or an image."""
    values = plane.view(np.uint8) if plane.dtype == bool else plane
    return cv2.morphologyEx(values, operation, np.ones((side, side), np.uint8)).view(plane.dtype).reshape(plane.shape)


def labelled(mask: Plane, connectivity: int = 8) -> tuple[int, Plane]:
    """The number of labels, and each connected part's label; 0 is outside the mask."""
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)


def spread(values: Plane, weight: Plane) -> Plane:
    """The values where the weight is 1, filled in smoothly from around where it is 0, by push-pull."""
    if not weight.any():
        return np.full(values.shape, WHITE, np.float32)

    def filled(total: Plane, share: Plane) -> Plane:
        if share.min() > 0.99 or share.size == 1:
            return total / share[..., None]
        halved_share = reduced(share, 2)
        lift = 1 / np.maximum(halved_share, 0.25)
        coarser = filled(np.atleast_3d(reduced(total, 2)) * lift[..., None], halved_share * lift)
        return total + (1 - share[..., None]) * np.atleast_3d(resize(coarser, share.shape, cv2.INTER_LINEAR))

    weight = weight.astype(np.float32)
    return filled(np.atleast_3d(values) * weight[..., None], weight).reshape(values.shape)


def local_share(mask: Plane, side_px: float) -> Plane:
    """How much of the square around each pixel the mask covers."""
    side = max(round(side_px), 1)
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_32F, (side, side))
