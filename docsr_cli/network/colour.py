"""Restoring colour, given the restored luminance.

Near any point a page mixes one ink with one paper, so its tint is a straight line in luminance there. Such lines
are fitted over three widths. A small network says how far to follow each, and how far to undo the blur of
subsampled chroma. It sees no hue and only weighs tints that the scan has, so it invents no colour.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.colour import LUMA, luminance
from docsr_cli.image.grid import Plane, enlarge, local_mean, resize, smooth
from docsr_cli.network.inputs import to_unit
from docsr_cli.network.runtime import Network

WIDTHS = (3, 7, 19)  # input pixels; each window is applied twice
REACH = 32  # input pixels that have a bearing on a pixel's colour
CHROMA_BLUR = 0.9  # about the sigma, in input pixels, that subsampling adds
FLAT_VARIANCE = 30.0  # below it an area is taken for plain paper; lower lets noise tint it, higher greys thin strokes
LAYERS, CORRECTIONS = 23, 3 * len(WIDTHS) + 5
AXES = {3: np.linalg.svd(LUMA[None])[2][1:], 4: np.eye(4, dtype=np.float32)}  # of tints, by the number of channels


def _neutral(levels: Plane, grey: Plane) -> Plane:
    """How each channel follows luminance where there is no tint. CMYK's grey is black ink, the other three, or both."""
    if levels.shape[2] == 3:
        return np.ones(3, np.float32)
    centred, black_ink = (grey - grey.mean()).ravel(), np.array([0, 0, 0, -1], np.float32)
    plain = np.float32(FLAT_VARIANCE * grey.size)
    return (centred @ levels.reshape(-1, 4) + plain * black_ink) / (centred @ centred + plain)


@dataclass(frozen=True)
class Proposals:
    """What the network chooses among. All but `detail` are on the coarse grid."""

    layers: Plane  # its inputs
    neutral: Plane  # how much of the luminance each channel has
    tint: Plane  # the scan's
    corrections: Plane  # (CORRECTIONS, axes, rows, columns): to add to the tint
    slopes: Plane  # (widths, axes, rows, columns): of the tint against luminance
    detail: Plane  # what the fine luminance has beyond the coarse grid


def _around(planes: Plane, width: int) -> Plane:
    return np.stack([local_mean(local_mean(plane, width), width) for plane in planes])


def _unsharp(tint: Plane, sigma_px: float) -> Plane:
    return tint - np.stack([smooth(plane, sigma_px) for plane in tint])


def _size(tints: Plane, unit: float) -> Plane:
    """Their length, from 0 to 1. Like `_alike`, it is the same whatever their hue."""
    length = np.sqrt(np.einsum("ayx,ayx->yx", tints, tints))
    return length / (length + np.float32(unit))


def _alike(first: Plane, second: Plane) -> Plane:
    """Their dot product, from -1 to 1."""
    product = np.einsum("ayx,ayx->yx", first, second)
    return product / (np.abs(product) + np.float32(12))


def proposals(fine: Plane, coarse: Plane) -> Proposals:
    """The corrections move a tint's edges, sharpen them, or bring the tint to each line."""
    seen, grey = luminance(coarse), resize(fine, coarse.shape, cv2.INTER_AREA)
    neutral = _neutral(coarse, seen)
    tint = np.tensordot(AXES[coarse.shape[2]], np.moveaxis(coarse, 2, 0) - neutral[:, None, None] * seen, 1)
    soft = smooth(grey, CHROMA_BLUR)
    edge, centred = grey - soft, soft - 128
    layers = [to_unit(grey), edge / 32, np.tanh((seen - grey) / 16), _size(_unsharp(tint, 0.6), 1)]
    down, right = (np.stack([cv2.Sobel(plane, -1, dx, 1 - dx, scale=1 / 8) for plane in tint]) for dx in (0, 1))
    bend = _unsharp(tint, 1.6)
    layers += [_size(tint, 16), _size(bend, 4), _alike(bend, down), _alike(bend, right)]
    corrections, slopes = [down, right, bend], []
    for width in WIDTHS:
        (mean, square), mean_tint = _around(np.stack([centred, centred * centred]), width), _around(tint, width)
        variance = np.maximum(square - mean * mean, 0) + np.float32(FLAT_VARIANCE)
        slope = (_around(tint * centred, width) - mean_tint * mean) / variance
        misfit = mean_tint + slope * (centred - mean) - tint
        corrections += [tint - mean_tint, slope * edge, misfit]
        slopes.append(slope)
        layers += [_size(slope, 0.2), _size(misfit, 4), 50 / (50 + np.sqrt(variance)), _alike(misfit, bend)]
    ink = tint - mean_tint  # over the widest window, which is mostly paper
    layers += [(centred - mean) / 64, _alike(ink, down), _alike(ink, right)]
    corrections += [ink * edge / 64, bend * edge / 64]
    detail = fine - enlarge(grey, len(fine) // len(coarse))
    return Proposals(np.stack(layers), neutral, tint, np.stack(corrections), np.stack(slopes), detail)


def restore_colour(fine: Plane, coarse: Plane, network: Network) -> Plane:
    """The restored luminance `fine` in the colours of the scan `coarse`. All are levels."""
    if coarse.ndim == 2:
        return fine
    if coarse.shape[2] == 3 and (coarse[..., 1:] == coarse[..., :1]).all():
        return cv2.merge([fine] * 3)
    scale, channels, offered = len(fine) // len(coarse), coarse.shape[2], proposals(fine, coarse)
    gates = network.colour_gates(offered.layers)
    tint = offered.tint + np.einsum("kyx,kayx->ayx", gates[:CORRECTIONS], offered.corrections)
    slope = np.einsum("kyx,kayx->ayx", gates[CORRECTIONS:], offered.slopes)
    planes = [
        enlarge(t, scale) + enlarge(s, scale, cv2.INTER_LINEAR) * offered.detail
        for t, s in zip(tint, slope, strict=True)
    ]
    return np.tensordot(np.stack([fine, *planes]), np.vstack([offered.neutral, AXES[channels]]), (0, 0))
