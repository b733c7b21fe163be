"""Each frame's blur and noise, pooled from the network's estimates and from how the frames differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import Plane
from docsr_cli.inverse.model import BOX, ScanModel
from docsr_cli.multi.frames import Frame, scanner_with
from docsr_cli.network.guide import Guide, tune_guide
from docsr_cli.network.runtime import Network
from docsr_cli.settings import Scanner

READ_FRAMES = 5  # whose estimates of blur and noise are pooled
BILEVEL_BLUR, BILEVEL_NOISE = 0.3, 20.0  # a grey scanner that errs about as much as thresholding does
SHAKEN = (1.5, 2.2, 3.5), (1, 0.3, 0.1)  # a blur's variance over that of the sharper frames, and the trust left
NETWORK_ERROR, FRAME_ERROR = 0.05, 0.02  # of a blur's variance: as the network reads it, and between two frames


@dataclass(frozen=True)
class Cameras:
    usual: ScanModel  # the median blur, and the noise of the cleaner frames
    spreads: Mapping[int, float]  # the variance of each frame's whole blur on the first frame's grid, by its number
    noises: Mapping[int, float]  # of the frames that were read
    trusts: Mapping[int, float]  # below 1 for a frame that seems shaken, which no Gaussian describes
    knows_blur: bool  # it was told, or measured
    bilevel: bool  # the first frame is 1-bit

    @cached_property
    def scanners(self) -> dict[int, ScanModel]:
        return {number: scanner_with(self.usual, spread) for number, spread in self.spreads.items()}

    def with_blur(self, blur: float) -> Cameras:
        """With another usual blur, from which the frames' differ as before."""
        usual = replace(self.usual, blur=blur)
        change = usual.spread - self.usual.spread
        return replace(self, usual=usual, spreads={k: max(v + change, v / 3) for k, v in self.spreads.items()})


def cameras_of(frames: Sequence[Frame], first: Guide, network: Network, scanner: Scanner) -> Cameras:
    """Registration says how the frames' blurs differ. The network, or the user, says how large the usual one is."""
    others = sorted(frames[1:], key=lambda frame: frame.extra_blur)
    read = [frames[0], *others[:: max(len(others) // READ_FRAMES, 1)][: READ_FRAMES - 1]]
    guides = [first, *(tune_guide(luminance(frame.pixels), network, scanner) for frame in read[1:])]
    seen = [ScanModel(g.model.scale, BILEVEL_BLUR, BILEVEL_NOISE) if g.bilevel else g.model for g in guides]
    pairs = [(f, first.model) for f in frames] if scanner.tells_blur else zip(read, seen, strict=True)
    seen_px, extra, grain = np.array([(m.spread / f.zoom**2, f.extra_blur, m.noise + 4) for f, m in pairs]).T
    own, trust = _median(seen_px - extra, np.maximum(seen_px, seen_px[0] + extra).clip(BOX) * grain), 1.0
    if not scanner.tells_blur:
        measured, trust = spread_from_distances(others)
        own += trust * float(np.clip(measured - own, -3 * NETWORK_ERROR, 3 * NETWORK_ERROR))
    least = min(BOX, first.model.spread)
    spreads = {frame.number: max(own + frame.extra_blur, least / frame.zoom**2) for frame in frames}
    noises = _noises(read, [model.noise * frame.gain for frame, model in zip(read, seen, strict=True)])
    usual = replace(
        first.model, noise=float(np.percentile(noises, 30, method="lower")) if scanner.noise is None else scanner.noise
    )
    if not scanner.tells_blur:
        each = np.array(list(spreads.values()))
        usual = replace(usual, blur=round(math.sqrt(max(_median(each, each.clip(BOX)) - BOX, 0)), 2))
    return Cameras(
        usual,
        spreads,
        {frame.number: noise for frame, noise in zip(read, noises, strict=True)},
        _trusts(frames, spreads),
        trust > 0.75,
        first.bilevel,
    )


def _trusts(frames: Sequence[Frame], spreads: Mapping[int, float]) -> dict[int, float]:
    in_own_pixels = np.array([spreads[frame.number] * frame.zoom**2 for frame in frames])
    trusts = np.interp(in_own_pixels / max(np.percentile(in_own_pixels, 25), 1.5 * BOX), *SHAKEN)
    return {frame.number: float(trust) for frame, trust in zip(frames, trusts, strict=True)}


def _median(values: Plane, errors: Plane) -> float:
    """Over the frames, of which the sharper and cleaner count for more: they are read better, and say more."""
    return float(np.percentile(values, 50, weights=1 / errors**2, method="inverted_cdf"))


def spread_from_distances(others: Sequence[Frame]) -> tuple[float, float]:
    """The variance of the camera's blur, and how far from 0 to 1 to trust that over the network's estimate.

    A camera's blur is the same in its own pixels from any distance. So on the page it grows with distance,
    and how fast it grows says how large it is. Frames from one distance, or with unequal shake, say nothing.
    """
    farther, extra = np.array([(1 / frame.zoom**2 - 1, frame.extra_blur) for frame in others]).T
    if len(others) < 3 or farther.std() < 0.1:  # too few distances to show that it is one camera
        return 0, 0
    leverage = float(farther @ farther)
    slope = float(farther @ extra) / leverage
    scatter = (FRAME_ERROR**2 + float(((extra - slope * farther) ** 2).sum())) / len(others)
    return slope, 1 / (1 + scatter / leverage / NETWORK_ERROR**2)


def _noises(frames: Sequence[Frame], estimates: Sequence[float]) -> list[float]:
    """The estimates, raised by as much as the frames' differences show that a camera's smoothing has hidden."""
    expected = [math.hypot(estimates[0], estimate) / math.sqrt(2) for estimate in estimates]
    hidden = np.median([(frame.noise + 1) / (noise + 1) for frame, noise in zip(frames[1:], expected[1:], strict=True)])
    return [round((estimate + 1) * max(float(hidden), 1) - 1, 2) for estimate in estimates]
