"""A page at the size that straightening looks at it, with what the networks make of it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean, resize, smooth
from docsr_cli.network.lettering import Lettering, survey_lettering
from docsr_cli.network.scene import Scene, survey_scene, to_log
from docsr_cli.straighten.curves import Curve, move_curves, trace_print
from docsr_cli.straighten.warp import Warp

MOST_PIXELS = 1_500_000  # more is slower, and no more exact
STRONGEST = 0.25  # of the paper's brightness: a black border or a heading counts for no more than ordinary print
LOGARITHMS = to_log(np.arange(256, dtype=np.float32) / WHITE)


@dataclass(frozen=True)
class View:
    pixels: Plane  # 8-bit grey or RGB, and square

    @staticmethod
    def of(pixels: Plane, pixel_height: float) -> View:
        """From 8-bit pixels that are so many times as high as they are wide."""
        rows, columns = len(pixels) * pixel_height**0.5, pixels.shape[1] / pixel_height**0.5
        zoom = min(MOST_PIXELS / (rows * columns), 1) ** 0.5
        return View(resize(pixels, (max(round(rows * zoom), 1), max(round(columns * zoom), 1)), cv2.INTER_AREA))

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def grey(self) -> Plane:
        return self.pixels if self.pixels.ndim == 2 else cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @cached_property
    def log_grey(self) -> Plane:
        return cv2.LUT(self.grey, LOGARITHMS)

    @cached_property
    def log_colour(self) -> Plane:
        return cv2.LUT(smooth(self.pixels, 0.8), LOGARITHMS)

    @cached_property
    def detail(self) -> Plane:
        """The print, without the paper and the light."""
        return (self.log_grey - local_mean(self.log_grey, 15)).clip(-STRONGEST, STRONGEST)

    @cached_property
    def scene(self) -> Scene:
        return survey_scene(self.pixels)

    @cached_property
    def on_sheet(self) -> Plane:
        """Which pixels lie clear of the sheet's edge."""
        core = cv2.erode(self.scene.sheet, np.ones((3, 3), np.uint8))
        return resize(core, self.shape, cv2.INTER_LINEAR) > 0.5

    def lettering(self, warp: Warp) -> Lettering:
        return survey_lettering(warp.resample(self.grey))

    def trace(self, warp: Warp, letter_px: float) -> list[Curve]:
        """The lines and rules that are nearly straight after this warp, in the view's own pixels."""
        log_grey = warp.resample(self.log_grey, how=cv2.INTER_LINEAR)
        rows, columns = log_grey.shape
        coarse = max(columns // 4, 1), max(rows // 4, 1)
        on_sheet = warp.resample(self.on_sheet.view(np.uint8), coarse, cv2.INTER_NEAREST).view(bool)
        curves = trace_print(log_grey, on_sheet, letter_px)
        return move_curves(curves, lambda points: warp.to_image((points + 0.5) / (columns, rows)))
