"""The end of step 1: laying a restored frame exactly on the first, and in its light.

Restored frames have neither aliasing nor JPEG's blocks, which are most of the difference between two raw ones.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, enlarge, inside, smooth
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.warp import sample
from docsr_cli.multi.motion import Motion, axes_of, whole
from docsr_cli.multi.planes import broad_mean, expanded, narrowed, reduced, slopes_of
from docsr_cli.multi.registration import correlation

VIEW_BLUR = 0.4  # coarse pixels under which frames are compared: enough to quell a restorer's guesses, not a stroke
STEPS = 3  # of Lucas-Kanade
SHADOW_PX, CONTRAST_PX = 34, 8  # the side of light's medians, which pass over a stroke; the sigma of contrast's mean
SAME_CONTRAST = 0.04  # restoring alone changes contrast by this share, so it is put down to that, not to the light
DARK = 15.0  # grey levels below which a ratio means nothing, and a difference in light is taken as an offset


@dataclass(frozen=True)
class Light:
    """What takes a frame's grey levels to the first frame's, at each of that one's pixels."""

    gain: Plane
    offset: Plane


@dataclass(frozen=True)
class Alignment:
    motion: Motion
    light: Light
    view: Plane  # the restored frame on the first frame's grid, in its light
    valid: Plane  # which of those pixels it shows


def view_of(fine: Plane, model: ScanModel) -> Plane:
    """The restored first frame on its own coarse grid, as the others are viewed."""
    shape = len(fine) // model.scale, fine.shape[1] // model.scale
    return sample(smooth(fine, VIEW_BLUR * model.scale), *_on_fine_grid(np.indices(shape, np.float32), model))


def align(fine: Plane, motion: Motion, first: Plane, model: ScanModel) -> Alignment:
    """Refine the motion of the restored frame `fine` against the view `first`, and find its light."""
    axes, zoom = axes_of(whole(first.shape)), motion.around(np.array(first.shape) / 2)[2]
    soft, wanted = smooth(fine, VIEW_BLUR * model.scale * zoom), _marks(first)
    slopes, shape = slopes_of(wanted), (len(fine) // model.scale, fine.shape[1] // model.scale)

    def look(motion: Motion) -> tuple[Plane, Plane]:
        positions = motion.to_frame(axes)
        return sample(soft, *_on_fine_grid(positions, model)), inside(positions[0], positions[1], shape)

    view, valid = look(motion)
    light = match_light(view, first, valid)
    for _ in range(STEPS):
        marks = _marks(np.where(valid, view * light.gain + light.offset, first))
        weight = narrowed(valid, 7) * correlation(wanted, marks, 11) ** 4
        motion = motion.stepped(axes, slopes, wanted - marks, weight, None)
        view, valid = look(motion)
    light = match_light(view, first, valid)
    return Alignment(motion, light, np.where(valid, view * light.gain + light.offset, first), valid)


def lay_fine(fine: Plane, alignment: Alignment, model: ScanModel) -> Plane:
    """The restored frame on the first frame's fine grid, in its light."""
    scale, motion, light = model.scale, alignment.motion, alignment.light
    if (zoom := motion.around(np.array(motion.shape) / 2)[2]) > 1.3:
        fine = smooth(fine, 0.3 * zoom)
    rows, columns = ((np.arange(side * scale, dtype=np.float32) - _centre(model)) / scale for side in motion.shape)
    laid = sample(fine, *_on_fine_grid(motion.to_frame((rows, columns)), model))
    laid *= enlarge(light.gain, scale, cv2.INTER_LINEAR)
    laid += enlarge(light.offset, scale, cv2.INTER_LINEAR)
    return laid


def match_light(theirs: Plane, ours: Plane, valid: Plane) -> Light:
    """Shadow and glare by medians, which follow an edge and pass over a stroke; contrast from the print in common."""
    known, a, b = reduced(valid.astype(np.float32), 2) > 0.99, reduced(theirs, 2), reduced(ours, 2)
    shade = np.exp(_broad_median(np.log(np.maximum(a * b + DARK**2, 1) / (a * a + DARK**2)), known, 0.02))
    marks, wanted = (_marks(view, 3) for view in (theirs * expanded(shade, ours.shape, 2), ours))
    shared = narrowed(valid, 7) * correlation(marks, wanted, 11) ** 4
    powers = [reduced(plane * plane * shared, 2) for plane in (wanted, marks)]
    own, other = (broad_mean(power, CONTRAST_PX / 2) + 0.05 * power.mean() + 0.05 for power in powers)
    change = np.log(np.clip(np.sqrt(own / other), 0.5, 2))
    contrast = np.exp(change - np.clip(change, -SAME_CONTRAST, SAME_CONTRAST))
    veil, paper = _broad_median(b - a * shade, known, 1.5), _broad_median(b - WHITE / 2, known, 1) + WHITE / 2
    offset = contrast * veil + (1 - contrast) * paper
    return Light(expanded(shade * contrast, ours.shape, 2), expanded(offset, ours.shape, 2))


def _centre(model: ScanModel) -> np.float32:
    return np.float32((model.scale - 1) / 2 + model.offset_px)


def _on_fine_grid(positions: Plane, model: ScanModel) -> Plane:
    return positions * np.float32(model.scale) + _centre(model)


def _marks(view: Plane, size: float = 1) -> Plane:
    return smooth(view, 0.6 * size) - smooth(view, 2 * size)


def _broad_median(cells: Plane, known: Plane, step: float) -> Plane:
    """The median over `SHADOW_PX` of cells of two pixels, for values within 128 `step`s of zero.

    OpenCV has wide medians for bytes only. A narrow one then refines that, by too little to follow a mark.
    """
    if known.any() and not known.all():
        weight = known.astype(np.float32)
        around = (smooth(cells * weight, 3) + 1e-4 * np.median(cells[known])) / (smooth(weight, 3) + 1e-4)
        cells = np.where(known, cells, around).astype(np.float32)
    steps = np.clip(cells / np.float32(step) + 128.5, 0, 255).astype(np.uint8)
    rough = (cv2.medianBlur(steps, SHADOW_PX // 2) - np.float32(128)) * np.float32(step)
    return smooth(rough + cv2.medianBlur(np.clip(cells - rough, -step, step), 5), 1)
