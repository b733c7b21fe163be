"""The coarse colours of a section: the first frame's, with less noise where other frames agree with them."""

import cv2
import numpy as np

from docsr_cli.image.colour import to_levels
from docsr_cli.image.grid import Plane, smooth
from docsr_cli.multi.planes import expanded, reduced
from docsr_cli.multi.section import Section
from docsr_cli.settings import COLOUR_FRAMES

SAME_TINT = 8.0  # grey levels by which a frame's tint may differ from the first's; beyond, it is another colour
CELL = 4


def colours(section: Section) -> Plane:
    """The weighted mean of the frames that have the first one's channels, each in that one's white balance."""
    first, *others = section.layers
    own = first.frame.pixels[section.window]
    if own.ndim == 2:
        return own
    own = to_levels(own)
    total, mass = np.zeros_like(own), first.weight.copy()
    for layer in others:
        if layer.frame.number < COLOUR_FRAMES and layer.frame.pixels.shape[2:] == own.shape[2:]:
            theirs = layer.on_section(to_levels(layer.frame.pixels[layer.crop]))
            weight = layer.weight[..., None]
            ours_around, theirs_around = (smooth(reduced(plane * weight, CELL), 3) + 1 for plane in (own, theirs))
            change = theirs * expanded(ours_around / theirs_around, section.shape, CELL) - own
            tint = smooth(change - change.mean(2, keepdims=True), 1)
            departure = cv2.dilate(np.abs(tint).max(2), np.ones((3, 3), np.uint8))
            agreed = layer.weight * np.clip(2 - 2 * departure / SAME_TINT, 0, 1)
            total += change * agreed[..., None]
            mass += agreed
    return own + total / mass[..., None]
