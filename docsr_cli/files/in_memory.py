"""Between a page and what a Python program holds: an array or a Pillow image."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from docsr_cli.errors import DocsrError, UsageError
from docsr_cli.files.samples import from_pillow, from_samples, to_pillow, to_samples
from docsr_cli.image.colour import checked, from_levels, to_levels
from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.page import Dpi, Orientation, Page, known_dpi

type Picture = Plane | Image.Image
CHANNELS = {"rgba": 3, "cmyk": 4}  # of colour, in an array of four
UNIT_RANGE = 2  # floats that all lie below this run from 0 to 1, with room for a filter's overshoot


def to_page(picture: Any, channels: str | None = None) -> Page:
    """An image is turned upright. `channels` says what an array of four holds."""
    if channels is not None and channels not in list(CHANNELS):
        raise UsageError(f"channels is {channels!r}; give 'rgba' or 'cmyk'")
    if isinstance(picture, Image.Image):
        image = ImageOps.exif_transpose(picture)
        if image.mode in ("YCbCr", "HSV", "RGBX", "RGBa", "La"):
            image = image.convert({"RGBa": "RGBA", "La": "LA"}.get(image.mode, "RGB"))
        if image.mode == "F" or image.mode.startswith("I;16"):
            return replace(to_page(np.asarray(image)), dpi=_upright_dpi(picture), icc=image.info.get("icc_profile"))
        if image.mode == "I" and (np.asarray(image) >> 16).any():
            raise DocsrError("the image has 32-bit pixels; convert it to 8 or 16 bits")
        return replace(from_pillow(image, image.info.get("icc_profile")), dpi=_upright_dpi(picture))
    if isinstance(picture, str | bytes | os.PathLike) or picture is None:
        cause = f"the page is of the type {type(picture).__name__}"
        raise UsageError(f"{cause}; give an array or a Pillow image, or use upscale_files for a path")
    try:
        pixels = np.asarray(picture)
    except ValueError as error:
        raise DocsrError(f"the page is no array ({error}); give rows x columns, with 1, 3 or 4 channels") from error
    is_float = pixels.dtype.kind == "f"
    native = np.float32 if is_float and pixels.itemsize != 8 else pixels.dtype.newbyteorder("=")
    pixels = checked(pixels.astype(native, copy=False))
    if is_float and pixels.max() > UNIT_RANGE * WHITE:
        raise DocsrError(f"the pixels reach {pixels.max():g}; give floats from 0 to 1, or from 0 to 255")
    pixels = pixels * np.float32(WHITE) if _runs_to_one(pixels) else pixels
    if pixels.shape[2:] != (4,):
        return Page(pixels)
    if channels is None:
        raise UsageError("an array of four channels may be RGBA or CMYK; give channels='rgba' or channels='cmyk'")
    is_rgba = channels == "rgba"
    if is_rgba and pixels.dtype.kind != "u":
        pixels = from_levels(to_levels(pixels), np.dtype(np.uint16 if is_float else np.uint8))
    return from_samples(pixels, CHANNELS[channels])


def from_page(page: Page, like: Picture) -> Picture:
    """The page as the same kind of picture as the one that it was made from, with the same depth and range."""
    samples, source = to_samples(page), np.asarray(like)
    if source.dtype.kind == "f":
        samples = to_levels(samples) / np.float32(WHITE if _runs_to_one(source) else 1)
    if not isinstance(like, Image.Image):
        return samples if source.dtype == bool else samples.astype(source.dtype, copy=False)
    image = Image.fromarray(samples) if like.mode == "F" else to_pillow(page)
    image.info |= {name: value for name, value in (("icc_profile", page.icc), ("dpi", page.dpi)) if value}
    return image


def _upright_dpi(image: Image.Image) -> Dpi | None:
    dpi = known_dpi(*map(float, image.info.get("dpi", (0, 0))))
    is_turned = Orientation.from_exif(image.getexif().get(ExifTags.Base.Orientation)).transpose
    return dpi[::-1] if dpi and is_turned else dpi


def _runs_to_one(pixels: Plane) -> bool:
    return pixels.dtype.kind == "f" and bool(pixels.max() < UNIT_RANGE)
