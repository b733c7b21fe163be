"""Training pairs: parts of pages put through simulated scanners, as the network sees them."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.inverse.simulator import Random, Simulated, bilevel_scan, simulate
from docsr_cli.network.inputs import conditions, input_layers, to_unit
from docsr_cli.network.statistics import statistics
from tools.train.corpus import Corpus

CONTEXT, CROP = 112, 64  # coarse pixels a side that the estimator sees, and that the U-Net is trained on
SCALE_ODDS = {2: 0.52, 3: 0.32, 4: 0.16}


@dataclass(frozen=True)
class Pair:
    context: Plane
    conditions: Plane
    scan: Plane
    sharp: Plane
    traits: Plane  # NaN where unknown
    head: str
    weight: float = 1.0

    @property
    def is_sharpened(self) -> bool:
        return bool(self.traits[4] > 0)

    @property
    def surroundings(self) -> tuple[Plane, Plane, Plane]:
        """The estimator's inputs."""
        return self.context, statistics(self.context[0]), self.conditions

    @classmethod
    def cut(
        cls, rng: Random, layers: Plane, sharp: Plane, told: Plane, traits: Plane, head: str, weight: float = 1
    ) -> Pair:
        """With a random crop of the layers as the scan."""
        scale, (top, left) = len(sharp) // layers.shape[1], rng.integers(0, layers.shape[1] - CROP + 1, 2)
        truth = to_unit(sharp[None, top * scale : (top + CROP) * scale, left * scale : (left + CROP) * scale])
        return cls(layers, told, layers[:, top : top + CROP, left : left + CROP], truth, traits, head, weight)


def traits(page: Simulated) -> Plane:
    """What the estimator learns to tell, each in units of about its usual error. `Readings` has the inverse."""
    roots = page.blur * 6, page.noise**0.5 * 1.5, page.compression**0.5
    boost, shake = max(-page.variance, 0) ** 0.5 * 4, page.shake / 2
    others = boost, page.sharpening * 2, page.gamma - 1, shake.real, shake.imag, page.aliased, page.gaussian
    return np.array([*roots, *others], np.float32)


def _told(rng: Random, page: Simulated) -> tuple[float | None, float | None]:
    """The blur and noise that a user gives. Some know the optics, but not that firmware then sharpened the scan."""
    if page.sharpening and page.optics:
        values, odds, noise_odds = page.optics, 0.25, 0.25
    else:
        values, odds, noise_odds = (page.blur, page.noise), 0.33 if page.gaussian else 0.03, 0.85
    if page.bilevel or rng.random() > odds:
        return None, None
    return values[0] if rng.random() < 0.85 else None, values[1] if rng.random() < noise_odds else None


def scanned_pair(rng: Random, corpus: Corpus) -> Pair:
    scale = int(rng.choice(list(SCALE_ODDS), p=list(SCALE_ODDS.values())))
    page = (bilevel_scan if rng.random() < 0.045 else simulate)(rng, corpus.part(rng, CONTEXT * scale), scale)
    origin = (0, 0) if page.jpeg and rng.random() < 0.93 else None  # the block grid is not always found
    told = conditions(scale, *_told(rng, page), jpeg=origin is not None, bilevel=page.bilevel)
    layers = input_layers(page.pixels, origin)
    return Pair.cut(rng, layers, page.sharp, told, traits(page), str(scale), 0.7 if page.bilevel else 1)
