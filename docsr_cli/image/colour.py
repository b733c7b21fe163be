"""Between a page's own pixels and the one grey plane that is restored."""

import numpy as np

from docsr_cli.errors import DocsrError
from docsr_cli.image.grid import WHITE, Plane

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as in JPEG, so that its damage stays on its block grid


def checked(pixels: Plane) -> Plane:
    """The array, if it is a page."""
    pixels = np.asarray(pixels)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise DocsrError(f"an array of shape {pixels.shape} is no page; give rows x columns, with 1, 3 or 4 channels")
    if pixels.dtype not in (bool, np.uint8, np.uint16, np.float32, np.float64):
        raise DocsrError(f"the pixels are {pixels.dtype}; give bool, uint8, uint16, or floats from 0 to 255")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise DocsrError("some pixels are NaN or infinite; give grey levels from 0 to 255")
    return pixels


def to_levels(pixels: Plane) -> Plane:
    """Any page as float32 from 0 to `WHITE`. Integers span their dtype; floats are taken to be on that range."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    if pixels.dtype == bool:
        return pixels * np.float32(WHITE)
    return pixels / np.float32(np.iinfo(pixels.dtype).max / WHITE)


def output_dtype(pixels: Plane) -> np.dtype:
    """The dtype of what is made from these pixels: their own, except that 1-bit gives 8-bit."""
    return np.dtype(np.uint8) if pixels.dtype == bool else pixels.dtype


def from_levels(levels: Plane, dtype: np.dtype) -> Plane:
    """The inverse of `to_levels`, clipped and rounded."""
    levels = np.clip(levels, 0, WHITE)
    if dtype.kind == "f":
        return levels.astype(dtype)
    return np.rint(levels * np.float32(np.iinfo(dtype).max / WHITE)).astype(dtype)


def is_bilevel(grey: Plane) -> bool:
    """Whether it has only black and white, whatever depth it was stored at."""
    return all(((part == 0) | (part == WHITE)).all() for part in (grey[::16], grey))


def without_inks(levels: Plane) -> Plane:
    """CMYK levels as RGB, with no profile. Others stay as they are."""
    return (WHITE - levels[..., :3]) * (1 - levels[..., 3:] / WHITE) if levels.shape[2:] == (4,) else levels


def luminance(pixels: Plane) -> Plane:
    """The grey plane of a grey, RGB or CMYK page."""
    levels = without_inks(to_levels(pixels))
    if levels.ndim == 2:
        return levels
    green = levels[..., 1]  # as differences from green, so that grey saved as RGB comes back exactly
    return green + LUMA[0] * (levels[..., 0] - green) + LUMA[2] * (levels[..., 2] - green)
