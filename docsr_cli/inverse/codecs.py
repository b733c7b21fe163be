"""What saving a page in a lossy format does to its pixels. Pages are grey or RGB levels, in and out."""

import io

import numpy as np
from PIL import Image

from docsr_cli.image.colour import from_levels
from docsr_cli.image.grid import Plane

JPEG2000_HEADER = 150  # bytes, which would be most of a small page's allowance


def _saved(levels: Plane, file_format: str, **options: object) -> Plane:
    file, picture = io.BytesIO(), Image.fromarray(from_levels(levels, np.dtype(np.uint8)))
    picture.save(file, file_format, **options)
    return np.asarray(Image.open(file).convert(picture.mode), np.float32)


def through_jpeg(levels: Plane, quality: int, subsampling: str = "4:2:0") -> Plane:
    """Its blocks start at the top left corner."""
    return _saved(levels, "JPEG", quality=quality, **({"subsampling": subsampling} if levels.ndim == 3 else {}))


def through_jpeg2000(levels: Plane, bits_per_pixel: float) -> Plane:
    ratio = levels.size / (levels.shape[0] * levels.shape[1] * bits_per_pixel / 8 + JPEG2000_HEADER)
    return _saved(levels, "JPEG2000", irreversible=True, quality_layers=[ratio], no_jp2=True, mct=levels.ndim - 2)


def through_webp(levels: Plane, quality: int) -> Plane:
    """A video codec's still frame, like HEIC and AVIF: it predicts each block and smooths the joins."""
    return _saved(levels, "WEBP", quality=quality, method=0)


def through_palette(levels: Plane, colours: int, *, dither: bool) -> Plane:
    picture = Image.fromarray(from_levels(levels, np.dtype(np.uint8)))
    palette = picture.convert("RGB").quantize(colours)
    how = Image.Dither.FLOYDSTEINBERG if dither else Image.Dither.NONE
    return np.asarray(picture.convert("RGB").quantize(palette=palette, dither=how).convert(picture.mode), np.float32)
