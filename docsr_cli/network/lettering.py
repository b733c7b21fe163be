"""Where a page has print, which way up it is and how high its letters are, in any script and without reading it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, local_mean, resize
from docsr_cli.network.layout import load_network

PATCH = 64  # pixels a side that the network judges at once
FAINTEST = 1.5  # grey levels of RMS detail, below which a patch is blank
MOST_PATCHES = 160  # at one level of the pyramid; more are slower and hardly surer
MOST_VOTES = 128  # patches that are asked which way is up
HEIGHTS_PX = 5.0, 11.0  # the letter heights that a level answers for; the first level takes smaller ones too


@dataclass(frozen=True)
class Lettering:
    """A sample of the squares of a page that show print, an entry for each. Lengths are in the page's pixels."""

    centres: Plane  # rows of x and y
    sides: Plane
    heights: Plane  # of the small letters; of the whole character in a script that has none
    sureness: Plane  # the logit of its being print
    patches: Plane  # as the network saw them

    @property
    def letter_px(self) -> float | None:
        """The height of the small letters in the bulk of the print, or None if there is none."""
        if not len(self.heights):
            return None
        return float(np.quantile(self.heights, 0.5, weights=self.sureness, method="inverted_cdf"))

    def vote_turns(self) -> Plane:
        """A row for each of some squares: the log odds that 0 to 3 quarter turns anticlockwise make it upright."""
        patches = self.patches[np.argsort(-self.sureness)[:MOST_VOTES]]
        _, is_level, is_upright, _ = np.stack([_judge(np.rot90(patches, k, (2, 3))) for k in range(4)]).T
        is_level = (is_level + np.roll(is_level, 2, 1)) / 2
        logits = (is_level - np.roll(is_level, 1, 1)) / 2, is_upright - np.roll(is_upright, 2, 1)
        return -np.logaddexp(0, -np.array(logits)).sum(0)


def normalise(patches: Sequence[Plane]) -> Plane:
    """The network's input: each patch's detail, at about unit strength."""
    detail = np.array([patch - local_mean(patch.astype(np.float32), 15) for patch in patches], np.float32)
    detail = detail.reshape(-1, 1, PATCH, PATCH)
    return detail / (detail.std((2, 3), keepdims=True) + np.float32(FAINTEST))


def survey_lettering(grey: Plane) -> Lettering:
    """Of an 8-bit grey page that is any way up, but not far askew. Each level of a pyramid finds an octave of sizes."""
    found, level, lowest = [], grey, 0.0
    while True:
        centres, patches = _busy_patches(level)
        sureness, _, _, log_height = _judge(patches).T
        heights, step = np.exp(log_height), len(grey) / len(level)
        kept = (sureness > 1) & (heights >= lowest) & (heights < HEIGHTS_PX[1])
        parts = centres * step - 0.5, np.full(len(kept), PATCH * step), heights * step, sureness, patches
        found.append([part[kept] for part in parts])
        if min(level.shape) < 2 * PATCH:
            return Lettering(*map(np.concatenate, zip(*found, strict=True)))
        level, lowest = resize(level, (len(level) // 2, level.shape[1] // 2), cv2.INTER_AREA), HEIGHTS_PX[0]


def _busy_patches(grey: Plane) -> tuple[Plane, Plane]:
    """The centres of some patches that are not blank, and those patches."""
    grey = np.pad(grey, [(0, max(PATCH - side, 0)) for side in grey.shape], mode="edge")
    tops, lefts = (np.linspace(0, side - PATCH, -(-side // PATCH)).astype(int) for side in grey.shape)
    centres = []
    patches: list[Plane] = []
    for left, top in np.random.default_rng(0).permutation([(left, top) for top in tops for left in lefts]):
        patch = grey[top : top + PATCH, left : left + PATCH]
        if len(patches) < MOST_PATCHES and cv2.norm(patch, local_mean(patch, 5)) > FAINTEST * PATCH:
            centres.append((left + PATCH / 2, top + PATCH / 2))
            patches.append(patch)
    return np.reshape(centres, (-1, 2)), normalise(patches)


def _judge(patches: Plane) -> Plane:
    """A row for each patch: logits of being print and of not lying sideways, how upright it looks, and log height."""
    if not len(patches):
        return np.empty((0, 4), np.float32)
    return load_network("lettering").run(None, {"patches": np.ascontiguousarray(patches)})[0]
