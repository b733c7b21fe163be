"""The input layers of the guide network, shared by its training and its use."""

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, WHITE, Plane
from docsr_cli.inverse.jpeg import BLOCK
from docsr_cli.inverse.model import ScanModel

_GRAIN = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6  # passes white noise at gain 1, and no straight edge


def to_unit(grey: Plane) -> Plane:
    """Grey levels as the network sees them, from -1 to 1."""
    return grey * np.float32(2 / WHITE) - 1


def from_unit(unit: Plane) -> Plane:
    """The inverse of `to_unit`, clipped to the grey range."""
    return (np.clip(unit, -1, 1) + 1) * np.float32(WHITE / 2)


def input_layers(coarse: Plane, jpeg_origin: tuple[int, int] | None) -> Plane:
    """Six layers: the pixels, their faint grain, and each pixel's place in its JPEG block (zero without one)."""
    layers = np.zeros((6, *coarse.shape), np.float32)
    layers[0] = to_unit(coarse)
    layers[1] = np.clip(cv2.filter2D(coarse, -1, _GRAIN, borderType=BORDER) / 8, -1, 1)
    if jpeg_origin is not None:
        rows, columns = (
            (np.arange(side) - start + 0.5) * (2 * np.pi / BLOCK)
            for side, start in zip(coarse.shape, jpeg_origin, strict=True)
        )
        layers[2], layers[3] = np.cos(rows)[:, None], np.sin(rows)[:, None]
        layers[4], layers[5] = np.cos(columns), np.sin(columns)
    return layers


def known_facts(scale: int, blur: float | None, noise: float | None, *, jpeg: bool, bilevel: bool) -> Plane:
    """What the network is told about a page. It estimates the blur and noise that are None."""
    facts = [scale == 2, scale == 3, scale == 4, jpeg, bilevel]
    told_blur = [0, 0] if blur is None else [1, min(blur, 1) * 4 - 1.5]
    told_noise = [0, 0] if noise is None else [1, min(noise, 20) ** 0.5 - 2]
    return np.array([*facts, *told_blur, *told_noise], np.float32)


def joined_layers(fine: Plane) -> Plane:
    """The six layers of a page joined from frames: as for its 2 x 2 means, with the four pixels of each beside them."""
    quarters = np.stack([fine[down::2, right::2] for down in (0, 1) for right in (0, 1)])
    mean = quarters.mean(0)
    layers = input_layers(mean, None)
    layers[2:] = (quarters - mean) / 32
    return layers


def joined_facts(model: ScanModel, depth: float, *, blur_told: bool) -> Plane:
    """What the network is told about a page that was joined under `model` from `depth` frames."""
    scale, blur, noise = model.scale, model.gaussian_blur, min(model.noise, 20)
    facts = [scale == 2, scale == 3, scale == 4, blur_told, np.log(depth) - 2, 1, min(blur, 1) * 4 - 1.5, 1]
    return np.array([*facts, (noise * scale / depth**0.5) ** 0.5 - 2], np.float32)
