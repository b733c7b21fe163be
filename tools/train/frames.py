"""Training pairs for the joiner: example pages scanned several times and joined by docsr's own solver."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import Plane, shifted
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi.fusion import weighted_fusion
from docsr_cli.multi.problem import STAGES, Problem
from docsr_cli.multi.views import View, unclipped
from docsr_cli.network.inputs import joined_facts, joined_layers, to_unit
from tools.train.artwork import log_uniform
from tools.train.scanners import CROP, Pair, saved, sharp_part, softened
from tools.train.typefaces import Random

SIDE, RIM = 168, 12  # fine pixels that are joined, and the rim of them that is spoilt by the edge


@dataclass(frozen=True)
class JoinedPage:
    joined: Plane
    sharp: Plane
    facts: Plane
    scanner: Plane

    def pair(self, rng: Random) -> Pair:
        down, right = rng.integers(0, 2, 2)
        joined, sharp = (plane[down : down - 2, right : right - 2] for plane in (self.joined, self.sharp))
        layers = joined_layers(joined)
        top, left = rng.integers(0, layers.shape[1] - CROP + 1, 2)
        truth = to_unit(sharp[None, 2 * top : 2 * (top + CROP), 2 * left : 2 * (left + CROP)])
        return Pair(layers, self.facts, layers[:, top : top + CROP, left : left + CROP], truth, self.scanner, 1.0)


def joined_page(rng: Random, page: Plane) -> JoinedPage:
    """Frames that are slightly misregistered, joined under a blur that is often misjudged."""
    sharp, scale = sharp_part(rng, softened(rng, page), SIDE), int(rng.choice([2, 3, 3, 3, 4, 4]))
    blur = float(
        np.clip(rng.normal(0.38, 0.1), 0, 1)
        if rng.random() < 0.6
        else rng.uniform(0, 0.3)
        if rng.random() < 0.7
        else rng.uniform(0.4, 0.8)
    )
    true = ScanModel(scale, blur, rng.uniform(1, 9))
    told, jpeg, jitter = rng.random() < 0.4, rng.random() < 0.12, log_uniform(rng, 0.003, 0.04)
    assumed = (
        true
        if told
        else ScanModel(scale, max(blur + rng.normal(0, 0.065), 0), true.noise * log_uniform(rng, 0.75, 1.25))
    )
    shape = (SIDE // scale,) * 2
    y, x = np.indices(shape, np.float32)
    views = []
    for number in range(round(log_uniform(rng, 1.7, 40))):
        down, right = rng.uniform(-0.5, 0.5, 2) * (number > 0)
        values = saved(rng, true.observe(shifted(sharp, -down * scale, -right * scale), rng), jpeg=jpeg)[0]
        at = (axis + np.float32(shift + rng.normal(0, jitter)) for axis, shift in ((y, down), (x, right)))
        views.append(View(unclipped(values, assumed.noise), *at, np.ones_like(y), (slice(0, shape[0]),) * 2))
    problem = Problem(views, shape, assumed)
    layers = np.stack([view.laid_on(shape, view.values) for view in views])
    joined = assumed.interpolate(weighted_fusion(layers, np.float32(1)))
    for steps in STAGES:
        joined = problem.solve(joined, Workers(1), steps=steps)
    facts = joined_facts(assumed, problem.depth, blur_told=told)
    return JoinedPage(joined[RIM:-RIM, RIM:-RIM], sharp[RIM:-RIM, RIM:-RIM], facts, np.float32([blur, true.noise]))
