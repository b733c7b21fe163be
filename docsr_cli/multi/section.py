"""What every frame shows of one section of the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, inside, smooth
from docsr_cli.image.tiling import Window, Workers, extent
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.warp import sample
from docsr_cli.multi.agreement import Difference
from docsr_cli.multi.cameras import Cameras
from docsr_cli.multi.frames import Frame, Samples
from docsr_cli.multi.lettering import Lettering
from docsr_cli.multi.lighting import Lit, alike, shading
from docsr_cli.multi.motion import Motion, axes_of, whole
from docsr_cli.multi.planes import expanded, read_at


@dataclass(frozen=True)
class Layer:
    """A frame's crop on the section. Its planes are on the section's grid, which is the first frame's."""

    frame: Frame
    crop: Window
    motion: Motion  # from the section to the crop
    samples: Samples
    in_crop: Plane  # (2, rows, columns): where each of the section's pixels is among the samples
    valid: Plane  # which of those the frame shows
    light: Plane  # how well it shows them, from 0 to 1: less in shadow and glare, or if shaken
    weight: Plane  # that of its samples
    lit: Lit
    differences: tuple[Difference, ...] = ()

    @classmethod
    def of(cls, frame: Frame, window: Window, scanner: ScanModel) -> Layer:
        crop = frame.crop_for(window)
        motion, values = frame.motion.between(window, crop), frame.levels(crop, scanner.noise)
        in_crop, ones = motion.to_frame(axes_of(whole(motion.shape))), np.ones(motion.shape, np.float32)
        samples = Samples(values, motion.to_first(values.shape), np.ones_like(values), scanner)
        valid = inside(in_crop[0], in_crop[1], values.shape)
        return cls(frame, crop, motion, samples, in_crop, valid, ones, ones, Lit(ones > 0, ones < 0))

    def on_section(self, values: Plane, interpolation: int = cv2.INTER_CUBIC) -> Plane:
        """Values at its samples, read on the section's grid."""
        if not self.frame.number:
            return values
        if interpolation != cv2.INTER_NEAREST and self.frame.zoom > 1.3:
            values = smooth(values, 0.3 * self.frame.zoom)
        return read_at(values, self.in_crop, interpolation)

    def at_samples(self, plane: Plane, interpolation: int = cv2.INTER_LINEAR) -> Plane:
        """The other way."""
        return read_at(plane, self.samples.positions, interpolation) if self.frame.number else plane

    def with_values(self, values: Plane) -> Layer:
        return replace(self, samples=replace(self.samples, values=values))

    def moved(self, motion: Motion) -> Layer:
        samples = replace(self.samples, positions=motion.to_first(self.samples.values.shape))
        return replace(self, motion=motion, samples=samples, in_crop=motion.to_frame(axes_of(whole(motion.shape))))

    def weighted(self, weight: Plane) -> Layer:
        y, x = self.samples.positions
        samples = replace(self.samples, weight=self.at_samples(weight) * inside(y, x, weight.shape))
        return replace(self, samples=samples, weight=weight * self.valid)

    def lit_like(self, first: Plane, cell: int) -> Layer:
        """With the first frame's light and shadow. What had to be brightened is noisier, and counts less."""
        if not self.valid[::4, ::4].any():
            return self
        theirs = self.on_section(self.samples.values)
        cells = shading(*alike(theirs, first, self.frame.extra_blur), self.valid, cell // 2)
        lit = Lit.of(cells[0], theirs - self.frame.black, first, self.valid, cell // 2)
        gain, offset = (expanded(part, first.shape, cell // 2) for part in cells)
        light = np.minimum(np.median(gain[::4, ::4][self.valid[::4, ::4]]) / gain, 1)
        return replace(self, light=light, lit=lit).with_values(
            self.samples.values * self.at_samples(gain) + self.at_samples(offset)
        )


@dataclass(frozen=True)
class Section:
    """A window of the first frame, with a layer for each frame. The first layer is that frame's."""

    window: Window
    cameras: Cameras
    letters: Lettering
    layers: list[Layer]

    @classmethod
    def of(
        cls, frames: Sequence[Frame], window: Window, cameras: Cameras, letters: Lettering, workers: Workers
    ) -> Section:
        first = frames[0].levels(window, cameras.usual.noise)

        def lay(frame: Frame) -> Layer:
            layer = Layer.of(frame, window, cameras.scanners[frame.number])
            layer = layer.lit_like(first, letters.cell) if frame.number else layer
            layer = replace(layer, light=layer.light * np.float32(cameras.trusts[frame.number]))
            return layer.weighted(layer.light)

        return cls(window, cameras, letters, list(workers.map(lay, frames)))

    @property
    def model(self) -> ScanModel:
        return self.cameras.usual

    @property
    def shape(self) -> tuple[int, int]:
        return extent(self.window)

    @property
    def samples(self) -> list[Samples]:
        return [layer.samples for layer in self.layers]

    def residuals(self, fine: Plane) -> list[Plane]:
        """Each frame's samples, less the fine page scanned as that frame was."""
        found = {}
        for scanner in {samples.scanner for samples in self.samples}:
            blurred = np.ascontiguousarray(scanner.blurred(fine))
            for k, samples in enumerate(self.samples):
                if samples.scanner == scanner:
                    found[k] = samples.values - sample(blurred, *samples.on_fine_grid(self.model))
        return [found[k] for k in range(len(found))]
