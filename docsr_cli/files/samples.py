"""Between a codec's samples and a page: palettes, odd bit depths and alpha."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from docsr_cli.errors import DocsrError
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Page

COLOUR_CHANNELS = {"1": 1, "L": 1, "LA": 1, "I": 1, "I;16": 1, "RGB": 3, "RGBA": 3, "CMYK": 4}


def unsupported(what: str) -> DocsrError:
    return DocsrError(f"docsr does not read {what}; save it as grey, RGB or CMYK with 1, 8 or 16 bits")


def full_range(samples: Plane, top: int) -> Plane:
    """Samples from 0 to `top`, spread over the range of uint8, or of uint16 if they need it."""
    dtype = np.uint8 if top <= 255 else np.uint16
    if top == np.iinfo(dtype).max:
        return samples.astype(dtype, copy=False)
    return np.rint(np.linspace(0, np.iinfo(dtype).max, top + 1)).astype(dtype)[samples]


def from_samples(samples: Plane, channels: int, icc: bytes | None = None) -> Page:
    """The first `channels` samples of each pixel are its colour, and the next, if any, is alpha."""
    samples = np.atleast_3d(samples)
    alpha = samples[..., channels] if samples.shape[2] > channels else None
    return Page(samples[..., 0] if channels == 1 else samples[..., :channels], alpha=alpha, icc=icc)


def from_palette(indices: Plane, palette: Plane, icc: bytes | None = None) -> Page:
    """Look up uint8 RGB or RGBA colours. Greys give a grey page, and plain black and white a 1-bit one."""
    used = np.zeros(max(len(palette), 256), bool)
    used[indices] = True
    palette = np.pad(palette, ((0, len(used) - len(palette)), (0, 0)))
    alpha = palette[:, 3][indices] if palette.shape[1] == 4 and palette[used, 3].min() < 255 else None
    if icc or np.ptp(palette[used, :3], axis=1).any():  # the profile describes RGB
        return Page(palette[:, :3][indices], alpha=alpha, icc=icc)
    bilevel = alpha is None and np.isin(palette[:, :3], (0, 255)).all()
    return Page((palette[:, 0] > 0 if bilevel else palette[:, 0])[indices], alpha=alpha)


def from_pillow(image: Image.Image, icc: bytes | None = None) -> Page:
    if image.mode == "P":
        image.apply_transparency()
        return from_palette(np.asarray(image), np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4), icc)
    if image.mode == "PA":
        image = image.convert("RGBA")
    if image.mode not in COLOUR_CHANNELS:
        raise unsupported(f"pixels of the type {image.mode}")
    if "transparency" in image.info:
        image = image.convert("RGBA" if image.mode == "RGB" else "LA")
    if image.mode == "1":
        return Page(np.asarray(image.convert("L")) > 0, icc=icc)  # Pillow's own bools are not all 0 or 1
    samples = np.asarray(image)
    return from_samples(samples.astype(np.uint16) if image.mode == "I" else samples, COLOUR_CHANNELS[image.mode], icc)


def without_idle_channels(page: Page) -> Page:
    """For decoders that always give RGB or RGBA: grey if nothing is coloured, and no alpha if all is opaque."""
    pixels, alpha = page.pixels, page.alpha
    if page.channels == 3 and not page.icc and all(np.array_equal(pixels[..., 1], pixels[..., c]) for c in (0, 2)):
        pixels = pixels[..., 1]
    is_opaque = alpha is None or alpha.min() == np.iinfo(alpha.dtype).max
    return replace(page, pixels=pixels, alpha=None if is_opaque else alpha)


def to_samples(page: Page) -> Plane:
    return np.ascontiguousarray(page.pixels if page.alpha is None else np.dstack([page.pixels, page.alpha]))


def to_pillow(page: Page) -> Image.Image:
    samples = to_samples(page)
    if page.channels == 4:
        return Image.frombuffer("CMYK", page.size, samples, "raw", "CMYK", 0, 1)
    return Image.fromarray(samples)


def saved_by_pillow(page: Page, plugin: str, **options: object) -> bytes:
    file = io.BytesIO()
    to_pillow(page).save(file, plugin, **options)
    return file.getvalue()
