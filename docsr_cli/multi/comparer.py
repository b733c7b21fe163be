"""A small neural network that says, for each place of two aligned views of a page, whether they show the same marks.

`tools/train/comparer.py` trains it on simulated frames with and without changed marks.
"""

from enum import IntEnum
from functools import cache
from importlib import resources

import cv2
import numpy as np
import onnxruntime

from docsr_cli.image.grid import Plane, local_mean, mirror
from docsr_cli.multi.planes import expanded, square
from docsr_cli.network.runtime import open_session

LAYERS, STRIDE, REACH = 5, 2, 16  # its inputs; pixels for each of its answers; those around an answer that it sees


class Verdict(IntEnum):
    SAME = 0
    SPOILT = 1  # the same print out of place or burnt out, a crease, a shadow's edge, or dust
    ADDED = 2  # one of them has a mark that the other lacks
    REPLACED = 3  # one has other print in place of the other's


def comparer_layers(first: Plane, other: Plane) -> Plane:
    """Their mean and difference over the local contrast, that contrast, and the difference against its usual size."""
    mean, change = (first + other) / 2, other - first
    spans = [cv2.morphologyEx(view, cv2.MORPH_GRADIENT, square(5)) for view in (first, other)]
    contrast = local_mean(cv2.dilate(np.maximum(*spans), square(5)), 5) + np.float32(12)
    step = max(int((np.count_nonzero(change) / 20_000) ** 0.5), 1)
    sizes, edges = np.abs(change[::step, ::step]), np.minimum(*spans)[::step, ::step]
    if (shown := sizes > 0).any():  # where the other frame shows nothing, its view is the first's
        sizes, edges = sizes[shown], edges[shown]
    busy = edges >= 0.3 * np.percentile(edges, 99.5)
    grain = float(np.percentile(sizes[edges <= np.median(edges)], 70)) + 0.5
    error = float(np.percentile(sizes[busy] / (edges[busy] + 12), 70)) + 0.005
    usual = np.float32(grain) + np.float32(error) * np.minimum(*spans)
    marks = 3 * (mean - local_mean(mean, 15)) / contrast
    level = np.full_like(mean, np.log(error) + 3)
    return np.stack([marks, 6 * change / contrast, np.arcsinh(change / usual / 2), np.log(contrast) - 4, level])


@cache
def _session() -> onnxruntime.InferenceSession:
    with (resources.files(__package__) / "comparer.npz").open("rb") as file:
        return open_session(np.load(file)["graph"].tobytes())


def judge(first: Plane, other: Plane) -> Plane:
    """(verdicts, rows, columns): the probability of each `Verdict` at each pixel."""
    layers = np.stack([mirror(layer, REACH) for layer in comparer_layers(first, other)])
    odds = np.exp(_session().run(None, {"layers": layers[None]})[0][0].clip(-30, 30))
    rim = REACH // STRIDE
    return np.stack([expanded(plane[rim:, rim:], first.shape, STRIDE) for plane in odds / odds.sum(0)])
