"""The inputs of the network, shared by its training and its use."""

import cv2
import numpy as np

from docsr_cli.image.grid import BORDER, WHITE, Plane, local_mean
from docsr_cli.inverse.jpeg import BLOCK
from docsr_cli.inverse.model import ScanModel

LAYERS, CONDITIONS = 11, 12
_GRAIN = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6  # passes white noise at gain 1, and no straight edge


def to_unit(grey: Plane) -> Plane:
    """Grey levels as the network sees them, from -1 to 1."""
    return grey * np.float32(2 / WHITE) - 1


def from_unit(unit: Plane) -> Plane:
    """The inverse of `to_unit`, clipped to the grey range."""
    return (np.clip(unit, -1, 1) + 1) * np.float32(WHITE / 2)


def input_layers(coarse: Plane, jpeg_origin: tuple[int, int] | None) -> Plane:
    """The pixels, their grain, their place in a JPEG block (four layers), and their faint marks, amplified.

    The last four layers are zero: they are for `joined_layers`.
    """
    layers = np.zeros((LAYERS, *coarse.shape), np.float32)
    layers[0] = to_unit(coarse)
    layers[1] = np.clip(cv2.filter2D(coarse, -1, _GRAIN, borderType=BORDER) / 8, -1, 1)
    if jpeg_origin is not None:
        rows, columns = (
            (np.arange(side) - start + 0.5) * (2 * np.pi / BLOCK)
            for side, start in zip(coarse.shape, jpeg_origin, strict=True)
        )
        layers[2], layers[3] = np.cos(rows)[:, None], np.sin(rows)[:, None]
        layers[4], layers[5] = np.cos(columns), np.sin(columns)
    marks = coarse - local_mean(coarse, 7)
    layers[6] = marks / (np.abs(marks) + 12)
    return layers


def joined_layers(fine: Plane) -> Plane:
    """The layers of a page joined from frames: those of its 2 x 2 means, and the four pixels of each."""
    quarters = np.stack([fine[down::2, right::2] for down in (0, 1) for right in (0, 1)])
    mean = quarters.mean(0)
    layers = input_layers(mean, None)
    layers[7:] = (quarters - mean) / 48
    return layers


def conditions(scale: int, blur: float | None, noise: float | None, *, jpeg: bool, bilevel: bool) -> Plane:
    """What the network is told about a page. It estimates the blur and noise that are None."""
    kind = [scale == 2, scale == 3, scale == 4, jpeg, bilevel]
    told_blur = [0, 0] if blur is None else [1, np.log(min(blur, 2.2) + 0.4) * 3 + 0.7]
    told_noise = [0, 0] if noise is None else [1, min(noise, 20) ** 0.5 - 2]
    return np.array([*kind, *told_blur, *told_noise, 0, 0, 0], np.float32)


def joined_conditions(model: ScanModel, depth: float, *, blur_told: bool) -> Plane:
    """What the network is told about a page that was joined under `model` from `depth` frames."""
    noise = min(model.noise, 20) * model.scale / depth**0.5
    told = conditions(model.scale, model.gaussian_blur, noise, jpeg=False, bilevel=False)
    told[-3:] = 2, np.log(depth) - 2, blur_told
    return told
