"""Checking the frames' blur against the page itself: undoing more blur than there is draws halos around the print."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docsr_cli.image.grid import WHITE, Plane, smooth
from docsr_cli.image.tiling import Window, Workers, tiles
from docsr_cli.inverse.model import BOX
from docsr_cli.multi.cameras import Cameras
from docsr_cli.multi.fitting import joined
from docsr_cli.multi.frames import Frame, Samples
from docsr_cli.multi.lettering import Lettering
from docsr_cli.multi.planes import widened
from docsr_cli.multi.section import Section
from docsr_cli.multi.solver import FITTING_ROUNDS, fused, solve

PROBE, FRAMES, STEPS = 136, 6, (6, 20)  # coarse pixels a side, frames, and solver steps that a trial is made with
TRIALS = (0.8, 0.92, 1.04, 1.25)  # the sigmas of the whole blur that are tried, over the estimate's
HALO = 0.028  # the halos' strength over the ink's that the true blur leaves, beyond what no deblurring does
TRUST, TRUST_IF_MEASURED = 0.85, 0.3  # in this over the network's estimate, and over one from several distances


def checked_blur(
    frames: Sequence[Frame], grey: Plane, cameras: Cameras, letters: Lettering, workers: Workers
) -> Cameras:
    """The cameras, with a blur nearer to that at which halos begin. A picture or a soft page shows none."""
    if min(grey.shape) < PROBE / 3 or cameras.bilevel:
        return cameras
    section = Section.of(frames[:FRAMES], _busiest(grey), cameras, letters, workers)
    _, section = joined(section, workers, FITTING_ROUNDS)
    sigma = math.sqrt(cameras.usual.spread)
    blurs = [0, *(math.sqrt(max((factor * sigma) ** 2 - BOX, 0)) for factor in TRIALS)]
    least, *halos = workers.map(lambda blur: _halos(section, cameras.with_blur(blur)), blurs)
    if max(halos) < least + HALO:
        return cameras
    found = float(np.interp(least + HALO, np.maximum.accumulate(halos), blurs[1:]))
    trust = TRUST_IF_MEASURED if cameras.knows_blur else TRUST
    return cameras.with_blur(round(trust * found + (1 - trust) * cameras.usual.blur, 2))


def _busiest(grey: Plane) -> Window:
    def print_in(window: Window) -> float:
        return float(np.minimum(np.abs(np.diff(np.diff(grey[window][::2, ::2]), axis=0)), 60).sum())

    return max((tile.core for tile in tiles(grey.shape, PROBE, 0)), key=print_in)


def _halos(section: Section, cameras: Cameras) -> float:
    """How far the solver's page is lighter than its paper beside print, over how far it is darker."""
    model, sign = replace(cameras.usual, noise=cameras.usual.noise / 2), section.letters.sign

    def halved(samples: Samples, number: int) -> Samples:
        """At half the contrast, so that the grey range cuts nothing off."""
        return replace(samples, values=samples.values / 2 + WHITE / 4, scanner=cameras.scanners[number])

    frames = [halved(layer.samples, layer.frame.number) for layer in section.layers]
    fine = fused(frames, model, section.shape)
    for steps in STEPS:
        fine = solve(frames, model, fine, Workers(1), steps=steps)
    rim = 4 * model.scale
    ink = sign * fine[rim:-rim, rim:-rim]
    ink = ink - np.percentile(smooth(ink, model.scale / 2)[::2, ::2], 30)
    near = widened(ink > 0.5 * np.percentile(ink[::2, ::2], 99), 2 * model.scale + 1)
    halo = np.minimum(smooth(ink, model.scale / 4), 0)[near]
    return float(np.linalg.norm(halo) / (np.linalg.norm(np.maximum(ink[near], 0)) + 1))
