"""Step 3, fuse: the mean of the restored frames, each weighted by the detail that it holds at each place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.colour import luminance, to_levels
from docsr_cli.image.grid import WHITE, Plane, enlarge, inside, local_mean, smooth
from docsr_cli.image.tiling import Window, Workers
from docsr_cli.multi.alignment import align, lay_fine, view_of
from docsr_cli.multi.comparison import Difference, Record
from docsr_cli.multi.frames import Frame, Samples, unclipped
from docsr_cli.multi.motion import Motion, axes_of, whole
from docsr_cli.multi.planes import broad_mean, expanded, read_at, reduced
from docsr_cli.settings import COLOUR_FRAMES

DETAIL_PX = 7  # the sigma over which a frame's sharpness is measured; less follows its guesses at single letters
STILL_PX = 0.1  # a frame that is this near to the first one's grid is that frame again, with other noise
SHADING_PX = 3  # the sigma above which all is the first frame's, so that no trace of another's shadow is left
SAME_TINT = 8.0  # grey levels by which a frame's tint may differ from the first's; beyond, it is another colour


@dataclass(frozen=True)
class Layer:
    """A frame's model on one section. Its planes are on the section's grid, which is the first frame's."""

    frame: Frame
    crop: Window
    motion: Motion  # from the section to the crop
    positions: Plane  # (2, rows, columns): where each of the section's pixels is in the crop
    samples: Samples  # the crop's pixels in the first frame's light, with its kernel
    usable: Plane  # 0 where it shows nothing or other marks than the first frame, rising to 1 beside that
    weight: Plane  # in the fused page; the first frame's is 1
    differences: Sequence[Difference] = ()

    @property
    def off_grid(self) -> Plane:
        """At every fourth pixel, the squared distance from the first frame's sample to this frame's nearest."""
        at = self.positions[:, ::4, ::4]
        return np.square(at - np.rint(at)).sum(0)

    def repeats(self, first: Frame) -> bool:
        """Whether it is the first frame again, with other noise: neither moved nor sharper."""
        return bool(self.off_grid.mean() < STILL_PX**2) and self.frame.worth(first) < 1.5

    def move(self, motion: Motion) -> Layer:
        samples = replace(self.samples, positions=motion.to_first(self.samples.values.shape))
        return replace(self, motion=motion, positions=motion.to_frame(axes_of(whole(motion.shape))), samples=samples)

    def restrict(self, usable: Plane) -> Layer:
        """With a further factor on where it is used."""
        samples = replace(self.samples, weight=self.samples.weight * read_at(usable, self.samples.positions))
        return replace(self, samples=samples, usable=self.usable * usable, weight=self.weight * usable)


@dataclass(frozen=True)
class Fusion:
    layers: list[Layer]  # the first is the first frame's
    fine: Plane
    own_share: Plane  # the first frame's, at each coarse pixel
    printed: Plane


def fuse(frames: Sequence[Frame], window: Window, own: Plane, sheet: Plane, workers: Workers) -> Fusion:
    """Restore each frame's part of a window, align it with `own`, which is the first's, compare them, and add it in.

    Only sums are kept on the fine grid, so that memory does not follow the number of frames.
    """
    first, model = frames[0], frames[0].guide.model
    record, own_detail = Record.of(view_of(own, model), sheet), _detail(own, model.scale)
    floor = np.float32(0.1 + 0.03 * own_detail.mean())  # plain paper says nothing of sharpness

    def lay(frame: Frame) -> tuple[Layer, Plane, Plane]:
        crop = frame.crop_for(window)
        grey = luminance(frame.pixels[crop])
        restored = frame.guide.within(crop).restore(grey, Workers(1))
        aligned = align(restored, frame.motion.between(window, crop), record.view, model)
        mask, differences = record.compare(aligned.view, aligned.valid, aligned.motion)
        usable, change = _feather(mask), aligned.view - record.view
        shading = smooth(change * mask, SHADING_PX) / (smooth(mask.astype(np.float32), SHADING_PX) + 0.05)
        light = replace(aligned.light, offset=aligned.light.offset - shading)
        fine = lay_fine(restored, replace(aligned, light=light), model)
        sharpness = np.clip((_detail(fine, model.scale) + floor) / (own_detail + floor), 0.1, 4)
        noisier = np.maximum(light.gain * np.float32(frame.grain / first.grain), 1)
        weight = np.square(sharpness / noisier) * np.float32(frame.worth(first) * frame.zoom)
        at = aligned.motion.to_first(grey.shape)
        values = unclipped(grey, frame.guide.model.noise) * read_at(light.gain, at) + read_at(aligned.light.offset, at)
        samples = Samples(values, at, inside(at[0], at[1], mask.shape).astype(np.float32), frame.scanner)
        positions = aligned.motion.to_frame(axes_of(whole(mask.shape)))
        layer = Layer(frame, crop, aligned.motion, positions, samples, np.ones_like(usable), weight, differences)
        layer = replace(layer, weight=weight * (not layer.repeats(first))).restrict(usable)
        fine -= own
        fine *= enlarge(layer.weight, model.scale, cv2.INTER_NEAREST)
        return layer, fine, change * usable

    layers, total, changes = [], np.zeros_like(own), np.zeros_like(record.view)
    for layer, fine, change in workers.map(lay, frames[1:]):
        layers.append(layer)
        total += fine
        changes += change
    shared = np.ones_like(changes)
    if len(layers) > 1:  # a change too slight to show in any one frame could still outvote the first
        count = np.sum([layer.usable for layer in layers], 0)
        mask, differences = record.compare(record.view + changes / np.maximum(count, 1), np.ones(count.shape, bool))
        shared = _feather(mask)
        layers = [_with_shared(layer, differences).restrict(shared) for layer in layers]
    own_share = 1 / (1 + sum((layer.weight for layer in layers), np.zeros_like(shared)))
    grey, ones, places = luminance(first.pixels[window]), np.ones_like(shared), np.indices(shared.shape, np.float32)
    base = Layer(
        first,
        window,
        first.motion,
        places,
        Samples(unclipped(grey, model.noise), places, ones, first.scanner),
        ones,
        ones,
    )
    fine = own + total * enlarge(own_share * shared, model.scale, cv2.INTER_NEAREST)
    return Fusion([base, *layers], fine, own_share, record.printed)


def average_still(fusion: Fusion, grey: Plane, own: Plane, restore: Callable[[Plane], Plane]) -> Fusion:
    """With `own` replaced by the restored mean of the first frame's pixels `grey` and the frames that have not moved.

    That mean restores better than each of them does. A frame counts by how little more it differs from the first
    than noise explains. One that differs most beside print is a damaged copy, not another exposure.
    """
    first, layers, total, mass = fusion.layers[0], list(fusion.layers), np.zeros_like(grey), np.ones_like(grey)
    busy, variance = np.abs(grey - local_mean(grey, 7)), first.frame.guide.model.noise**2
    for k, layer in enumerate(fusion.layers):
        if k and layer.repeats(first.frame) and (kept := layer.usable > 0).any():
            lit, plain = layer.samples.values, luminance(layer.frame.pixels[layer.crop])
            lit, plain = (read_at(values, layer.positions, cv2.INTER_CUBIC) for values in (lit, plain))
            lit, plain = lit - first.samples.values, plain - grey
            # Matching the light copies the first frame's broad noise, so it is done only where it is needed.
            change = plain if np.mean(plain[kept] ** 2) < 1.1 * np.mean(lit[kept] ** 2) else lit
            squares = change[kept] ** 2
            if squares[busy[kept] >= np.percentile(busy[kept], 90)].mean() < 2 * squares.mean():
                weight = layer.usable * np.float32(variance / max(squares.mean() - variance, variance, 1e-3))
                total, mass, layers[k] = total + weight * change, mass + weight, replace(layer, weight=weight)
    if mass.mean() < 1.2:
        return fusion
    change = restore(np.clip(grey + total / mass, 0, WHITE)) - own
    change *= enlarge(fusion.own_share, first.frame.scanner.scale, cv2.INTER_NEAREST)
    return replace(fusion, layers=layers, fine=fusion.fine + change)


def _with_shared(layer: Layer, differences: Sequence[Difference]) -> Layer:
    more = [Difference(d.box) for d in differences if layer.usable[d.box].mean() > 0.8]
    return replace(layer, differences=[*layer.differences, *more])


def _feather(mask: Plane) -> Plane:
    """0 outside the mask, and rising to 1 just inside it."""
    return np.maximum(2 * local_mean(mask.astype(np.float32), 3) - 1, 0) * mask


def _detail(fine: Plane, scale: int) -> Plane:
    """Around each coarse pixel, the power of what is finer than such a pixel."""
    return broad_mean(reduced(np.square(fine - smooth(fine, scale / 3)), scale), DETAIL_PX)


def fuse_colours(layers: Sequence[Layer]) -> Plane:
    """The coarse colours: the first frame's, with less noise where others, in its white balance, agree with them."""
    first, *others = layers
    own = first.frame.pixels[first.crop]
    if own.ndim == 2:
        return own
    own = to_levels(own)
    total, mass = np.zeros_like(own), first.weight.copy()
    for layer in others:
        if layer.frame.number < COLOUR_FRAMES and layer.frame.pixels.shape[2:] == own.shape[2:]:
            theirs = to_levels(layer.frame.pixels[layer.crop])
            theirs = smooth(theirs, 0.3 * layer.frame.zoom) if layer.frame.zoom > 1.3 else theirs
            theirs, usable = read_at(theirs, layer.positions, cv2.INTER_CUBIC), layer.usable[..., None]
            ours_around, theirs_around = (smooth(reduced(plane * usable, 4), 3) + 1 for plane in (own, theirs))
            change = theirs * expanded(ours_around / theirs_around, own.shape, 4) - own
            tint = smooth(change - change.mean(2, keepdims=True), 1)
            departure = cv2.dilate(np.abs(tint).max(2), np.ones((3, 3), np.uint8))
            agreed = layer.weight * np.clip(2 - 2 * departure / SAME_TINT, 0, 1)
            total += change * agreed[..., None]
            mass += agreed
    return own + total / mass[..., None]
