"""Simulated scans of a sharp page."""

from collections.abc import Iterator

import cv2
import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.colour import from_levels, output_dtype, to_levels
from docsr_cli.image.grid import Plane, shifted
from docsr_cli.inverse.model import ScanModel


def degrade(pixels: Plane, model: ScanModel, *, frames: int = 1, seed: int = 0) -> Iterator[Plane]:
    """Scans of the page, cropped to a multiple of the scale. All but the first move by up to one coarse pixel."""
    rows, columns = (side - side % model.scale for side in pixels.shape[:2])
    if not rows or not columns:
        raise DocsrError(f"the page is under {model.scale} pixels on a side; use a larger page or a smaller scale")
    rng = np.random.default_rng(seed)
    planes = cv2.split(to_levels(pixels[:rows, :columns]))
    for frame in range(frames):
        down, right = rng.uniform(-model.scale, model.scale, 2) if frame else (0, 0)
        scans = [model.observe(shifted(plane, down, right), rng) for plane in planes]
        yield from_levels(cv2.merge(scans), output_dtype(pixels))
