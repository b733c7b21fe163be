"""Compressing one page for the format that it will be written in."""

import io
import zlib
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from docsr_cli.files import group4
from docsr_cli.files.piece import Piece
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Page

# Quality and chroma sampling: the first, unless a PDF would then grow faster than its pixels.
JPEG_SETTINGS = (
    (95, "4:4:4"),
    (90, "4:4:4"),
    (90, "4:2:0"),
    (85, "4:2:0"),
    (75, "4:2:0"),
    (60, "4:2:0"),
    (45, "4:2:0"),
)
DEFLATE_LEVEL = 1  # several times faster than the usual 6, for about a tenth more bytes
STRIP_BYTES = 1 << 22


def encode(page: Page, kind: str, path: Path, *, jpeg_budget: float = 0) -> Piece:
    """Write the page's data to `path`. In a PDF, a `jpeg_budget` in bytes asks for a JPEG no longer than that."""
    piece = Piece(path, page.size, page.dpi, page.channels, page.bits, page.alpha is not None, page.gamma)
    if page.icc:
        piece.icc_file.write_bytes(page.icc)
    if kind == "pdf" and page.alpha is not None:
        piece.alpha_file.write_bytes(_png_rows(page.alpha))
        page = replace(page, alpha=None)
    if kind in ("tiff", "pdf") and page.bits == 1:
        strips, rows = [group4.encode(page.pixels)], page.size[1]
    elif kind == "tiff":
        strips, rows = _tiff_strips(_samples(page))
    elif kind == "pdf" and jpeg_budget and page.bits == 8:
        data, filters = _jpeg_within(replace(page, icc=None), jpeg_budget)
        strips, rows, piece = [data], 0, replace(piece, jpeg_filters=filters)
    elif kind in ("png", "pdf"):
        strips, rows = [_png_rows(_samples(page))], 0
    else:
        strips, rows = [{"jpeg": _jpeg, "jp2": _jpeg2000, "webp": _webp}[kind](page)], 0
    with path.open("wb") as file:
        file.writelines(strips)
    return replace(piece, strip_rows=rows, strip_bytes=tuple(map(len, strips)))


def _samples(page: Page) -> Plane:
    return np.ascontiguousarray(page.pixels if page.alpha is None else np.dstack([page.pixels, page.alpha]))


def _png_rows(samples: Plane) -> bytes:
    """Deflated rows, each as its difference from the row above: a PNG's image data, and a PDF's with predictor 12."""
    packed = np.packbits(samples, 1) if samples.dtype == bool else samples
    rows = np.ascontiguousarray(packed, packed.dtype.newbyteorder(">")).reshape(len(samples), -1).view(np.uint8)
    filtered = np.full((len(rows), rows.shape[1] + 1), 2, np.uint8)
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return bytes(imagecodecs.deflate_encode(filtered.tobytes(), DEFLATE_LEVEL))


def _tiff_strips(samples: Plane) -> tuple[list[bytes], int]:
    rows = min(max(STRIP_BYTES // samples[0].nbytes, 1), len(samples))
    strips = []
    for top in range(0, len(samples), rows):
        band = samples[top : top + rows]
        differences = band.astype(band.dtype.newbyteorder("<"))
        differences[:, 1:] -= band[:, :-1]
        strips.append(bytes(imagecodecs.deflate_encode(differences.tobytes(), DEFLATE_LEVEL)))
    return strips, rows


def _saved(page: Page, plugin: str, **options: object) -> bytes:
    samples, file = _samples(page), io.BytesIO()
    is_cmyk = page.channels == 4
    image = Image.frombuffer("CMYK", page.size, samples, "raw", "CMYK", 0, 1) if is_cmyk else Image.fromarray(samples)
    image.save(file, plugin, icc_profile=page.icc, **options)
    return file.getvalue()


def _resolution_tags(page: Page) -> bytes:
    if not page.dpi:
        return b""
    exif, tags = Image.Exif(), ExifTags.Base
    exif.update({tags.XResolution: page.dpi[0], tags.YResolution: page.dpi[1], tags.ResolutionUnit: 2})
    return exif.tobytes()


def _jpeg(page: Page, setting: tuple[int, str] = JPEG_SETTINGS[0]) -> bytes:
    return _saved(page, "JPEG", quality=setting[0], subsampling=setting[1], dpi=page.dpi or (0, 0))


def _jpeg_within(page: Page, budget: float) -> tuple[bytes, tuple[str, ...]]:
    """The best JPEG that fits, else the smallest, and its PDF filters. A mostly blank one deflates to a fraction."""
    for setting in JPEG_SETTINGS:
        data = _jpeg(page, setting)
        if len(data) > budget and len(deflated := zlib.compress(data)) < 0.7 * len(data):
            best: tuple[bytes, tuple[str, ...]] = deflated, ("/FlateDecode", "/DCTDecode")
        else:
            best = data, ("/DCTDecode",)
        if len(best[0]) <= budget:
            break
    return best


def _webp(page: Page) -> bytes:
    """The XMP packet is a placeholder for the stamp."""
    return _saved(page, "WEBP", lossless=True, exact=True, method=1, quality=25, exif=_resolution_tags(page), xmp=b"..")


def _jpeg2000(page: Page) -> bytes:
    samples = _samples(page)
    return bytes(imagecodecs.jpeg2k_encode(samples, codecformat="j2k", reversible=True, planar=False, numthreads=1))
