"""How much of a page can be read, and why not more, without reading it.

Snippets are cut along the lines of text and brought to one letter height. Their spectra, contrast and noise, in the
result and in the scan, go to a small neural network, fitted by `tools.legibility.fit` to what Tesseract gets right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from docsr_cli.finish.lines import Lines, find_lines
from docsr_cli.finish.losses import Place
from docsr_cli.finish.maps import as_light, grey_of, reduced
from docsr_cli.image.grid import BORDER, Plane, resize, smooth
from docsr_cli.inverse.jpeg import BLOCK

CAUSES = ("too small", "out of focus", "noisy", "heavily compressed", "poor print")
DOUBTFUL = 0.7  # a page below this is given a cause
SNIPPETS = 48
LETTER = 16  # a snippet's pixels to a letter height
ROWS, COLUMNS = 40, 96
BANDS = np.array([0.1, 0.45, 0.8, 1.2, 1.7, 2.3, 3.2, 4.5, 8.1])  # cycles in a letter height
BLURRED_SIDE = 800  # pixels on the longer side of a page without lines, to see whether it is blurred print
BLURRED_INK = (0.07, 0.5)  # of the paper: how dark that is. Less is show-through, and more is a picture
BLURRED_EDGE = 6  # pixels over which its steepest edges rise
SEEN_PX = 0.6  # the blur that hides the steps of 1-bit outlines, as a viewer does
FUSED_GAIN = 1.6  # in resolution, at most, from many frames


@dataclass(frozen=True)
class Legibility:
    share: float  # about the share of the words that can be read
    cause: str | None  # one of `CAUSES`, if the share is below `DOUBTFUL`


def legibility(
    restored: Plane, scan: Plane, frames: float = 1, *, written: Plane | None = None, losses: Sequence[Place] = ()
) -> Legibility | None:
    """Of a page and the scan that it was restored from, at any scale. None if it has no text.

    Several `frames` hold more than `scan`, the first of them, shows. A finer scan of the result stands in for the rest.
    If finishing made another page of it, the lower figure counts, since hard edges make a blurred page look sharp.
    """
    fine, coarse = grey_of(as_light(restored)), grey_of(as_light(scan))
    lines = find_lines(fine)
    if lines is None:
        return Legibility(0.0, "out of focus") if _is_blurred_print(coarse) else None
    finer = reduced(fine, max(len(fine) / len(scan) / min(frames**0.25, FUSED_GAIN), 1)) if frames > 1 else None

    def judge(page: Plane) -> tuple[float, Plane]:
        share, causes = judged(measurements(page, coarse, lines), _weights())
        if finer is not None:
            share += (judged(measurements(page, finer, lines), _weights())[0] - share) * (1 - 1 / frames)
        return float(share), causes

    share, causes = judge(fine)
    if written is not None:
        share = min(share, judge(smooth(grey_of(as_light(written)), SEEN_PX))[0])
    x, y, is_lost = lines.x / fine.shape[1], lines.y / len(fine), np.zeros(len(lines.x), bool)
    for left, top, right, bottom in losses:
        is_lost |= (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    share *= 1 - float(is_lost.mean())
    return Legibility(round(share, 3), CAUSES[causes.argmax()] if share < DOUBTFUL else None)


def _is_blurred_print(scan: Plane) -> bool:
    """Whether paper goes all round pale, soft patches. Shadows run off the page, and pictures are darker or sharper."""
    page = smooth(reduced(scan, max(max(scan.shape) / BLURRED_SIDE, 1)).astype(np.float32), 1.5)
    sides = (
        np.flip(np.maximum.accumulate(np.flip(page, flips), axis), flips) for axis in (0, 1) for flips in ((), axis)
    )
    depth = 1 - page / np.maximum(np.minimum.reduce(list(sides)), 1)
    inked = depth > BLURRED_INK[0]
    if inked.mean() < 0.02:
        return False
    deepest = np.percentile(depth[inked], 95)
    steepest = np.percentile(np.hypot(*np.gradient(depth))[inked], 99)
    return bool(deepest < BLURRED_INK[1] and deepest > BLURRED_EDGE * steepest)


def judged(features: Plane, weights: dict[str, Plane]) -> tuple[Plane, Plane]:
    """The mean over a page's snippets of the share read, and of each cause's log odds."""
    hidden = np.tanh(((features - weights["mean"]) / weights["spread"]).clip(-4, 4) @ weights["in"] + weights["bias"])
    out = hidden @ weights["out"] + weights["out_bias"]
    return (0.5 + 0.5 * np.tanh(out[..., 0] / 2)).mean(-1), out[..., 1:].mean(-2)


@cache
def _weights() -> dict[str, Plane]:
    with (files(__package__) / "legibility.npz").open("rb") as file:
        return dict(np.load(file))


def measurements(fine: Plane, coarse: Plane, lines: Lines) -> Plane:
    """A row for each snippet of the result's lines, from the result and the scan in 8-bit grey."""
    zoom = np.divide(coarse.shape, fine.shape)
    chosen = np.searchsorted(np.cumsum(lines.weight), (np.arange(SNIPPETS) + 0.5) / SNIPPETS * lines.weight.sum())
    heights = np.log(lines.height[chosen, None] * (1, zoom[int(lines.vertical)])).clip(None, np.log(30))
    of_result, of_scan = (_described(_snippets(page, lines, chosen, fine.shape)) for page in (fine, coarse))
    return np.c_[heights, of_result, of_scan, np.tile(_blockiness(coarse), (SNIPPETS, 1))].astype(np.float32)


def _snippets(page: Plane, lines: Lines, chosen: Plane, lines_shape: tuple[int, ...]) -> Plane:
    """Dark on light and running across, whichever way the page has them."""
    zoom, snippets = np.divide(page.shape, lines_shape), []
    for y, x, height in zip(lines.y[chosen], lines.x[chosen], lines.height[chosen], strict=True):
        shape = (COLUMNS, ROWS) if lines.vertical else (ROWS, COLUMNS)
        half = np.maximum(zoom * shape * height / LETTER / 2, 1)
        start, stop = (np.rint((np.array([y, x]) + 0.5) * zoom + side * half).astype(int) for side in (-1, 1))
        (top, left), (bottom, right) = np.maximum(-start, 0), np.maximum(stop - page.shape, 0)
        window: Plane = page[start[0] + top : stop[0], start[1] + left : stop[1]].astype(np.float32)
        window = cv2.copyMakeBorder(window, top, bottom, left, right, BORDER)
        window = resize(window, shape, cv2.INTER_AREA if len(window) > 1.5 * shape[0] else cv2.INTER_CUBIC)
        snippets.append(window.T if lines.vertical else window)
    return 255 - np.array(snippets) if lines.light_on_dark else np.array(snippets)


def _described(snippets: Plane) -> Plane:
    margin = (ROWS - LETTER) // 2
    ranked = np.sort(snippets[:, ::2, ::2].reshape(len(snippets), -1))
    ink, paper, glare = (ranked[:, int(share * ranked.shape[1]), None, None] for share in (0.02, 0.75, 0.97))
    contrast = np.maximum(paper - ink, 2)
    dark = (paper - snippets) / contrast
    core = dark[:, margin:-margin]
    along, across = _spectrum(core), _spectrum(dark.swapaxes(1, 2))
    slope = np.abs(np.diff(core, axis=2)).reshape(len(core), -1)
    quietest = np.sort(np.abs(dark[:, :, 2:] - dark[:, :, :-2]).mean(2))[:, :6].mean(1)
    tones = [((core > low) & (core <= low + 0.25)).mean((1, 2)) for low in (0.12, 0.37, 0.62)]
    crossings = [np.diff(core > level, axis=axis).mean((1, 2)) for level in (0.3, 0.6) for axis in (1, 2)]
    sizes = [contrast.ravel(), np.square(slope).mean(1), slope.max(1), quietest, ((glare - paper) / contrast).ravel()]
    return np.column_stack([along, across, *tones, *crossings, core.mean((1, 2)), *np.log(np.add(sizes, 0.004))])


def _spectrum(rows: Plane) -> Plane:
    """The log of the power along the rows, in each of the bands."""
    length = rows.shape[2]
    power = np.abs(np.fft.rfft((rows - rows.mean(2, keepdims=True)) * np.hanning(length).astype(np.float32))) ** 2
    starts = np.unique(np.searchsorted(np.fft.rfftfreq(length) * LETTER, BANDS[:-1]))
    return np.log(np.add.reduceat(power.mean(1), starts, axis=1) / length**2 + 2e-6)


def _blockiness(scan: Plane) -> Plane:
    """How much stronger the steps are at one phase of JPEG's grid, each way: the lesser and the greater."""
    excess = []
    for steps in (cv2.absdiff(scan[1:, ::2], scan[:-1, ::2]), cv2.absdiff(scan[::2, 1:], scan[::2, :-1]).T):
        profile = np.minimum(steps, 24).mean(1, dtype=np.float32)
        phases = np.resize(profile, (max(len(profile) // BLOCK, 1), BLOCK)).mean(0) + 0.05
        excess.append(np.log(phases.max() / np.median(phases)))
    return np.sort(excess)
