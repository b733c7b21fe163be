"""Reading and writing TIFF, through tifffile."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from docsr_cli.files import group4
from docsr_cli.files.piece import Piece
from docsr_cli.files.samples import from_palette, from_samples, full_range, unsupported
from docsr_cli.files.stamp import Stamp
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Header, Orientation, Page, tagged_dpi

CHANNELS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}
JPEG_CODINGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # their decoder turns YCbCr into RGB
BIG_BYTES = 2**32 - 2**26  # beyond this, with room for the tags, offsets need BigTIFF


def read_headers(path: Path, kind: str) -> list[Header]:
    with path.open("rb") as file, _parse(file) as tiff:
        found = []
        for index in range(len(tiff.pages)):
            page = tiff.pages.get(index)
            ends = (start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True))
            if max(ends) > tiff.filehandle.size:
                raise ValueError(f"image {index + 1} runs past the end of the file")
            if not page.is_mask:
                found.append((page.is_reduced, _header(path, page, index)))
        file.seek(tiff.pages.next_page_offset or 0)
        if any(file.read(tiff.tiff.offsetsize)):  # tifffile stops without an error at a page that it cannot reach
            raise ValueError(f"image {len(tiff.pages) + 1} is missing")
    pages = [header for is_thumbnail, header in found if not is_thumbnail] or [header for _, header in found]
    return [replace(header, page=number) for number, header in enumerate(pages, 1)]


def read_page(header: Header) -> Page:
    with header.path.open("rb") as file, _parse(file) as tiff:
        page = tiff.pages.get(header.address[0])
        if page.sampleformat != tifffile.SAMPLEFORMAT.UINT or page.bitspersample > 16:
            raise unsupported("signed, floating-point or 32-bit samples")
        if page.compression == COMPRESSION.CCITTFAX4:
            _check_group4(tiff, page)
        return _interpreted(page.asarray(maxworkers=1), page)


def _interpreted(samples: Plane, page: Any) -> Page:
    samples = np.moveaxis(samples.reshape(page.shaped)[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)  # some writers store 8-bit entries
        return from_palette(samples[..., 0].astype(np.uint16), palette.astype(np.uint8), page.iccprofile)
    is_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in JPEG_CODINGS
    channels = 3 if is_rgb else CHANNELS.get(page.photometric)
    if channels is None or samples.shape[2] < channels:
        raise unsupported(f"the TIFF colour space {getattr(page.photometric, 'name', page.photometric)}")
    if page.samplesperpixel > 1 or page.bitspersample > 1:
        samples = full_range(samples.astype(np.uint8) if samples.dtype == bool else samples, 2**page.bitspersample - 1)
    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    result = from_samples(samples, channels, page.iccprofile)
    if extra == EXTRASAMPLE.UNSPECIFIED:
        result = replace(result, alpha=None)
    elif extra == EXTRASAMPLE.ASSOCALPHA and result.alpha is not None:
        result = replace(result, pixels=_unmultiplied(result.pixels, result.alpha))
    return replace(result, pixels=~result.pixels) if page.photometric == PHOTOMETRIC.MINISWHITE else result


def write(pieces: Sequence[Piece], stamp: Stamp, path: Path) -> None:
    """Join pages that are compressed already."""
    big = sum(piece.data.stat().st_size + len(piece.icc or b"") for piece in pieces) > BIG_BYTES
    with tifffile.TiffWriter(path, bigtiff=big, byteorder="<") as writer:
        for index, piece in enumerate(pieces):
            samples = piece.channels + piece.has_alpha
            writer.write(
                piece.read_strips(),
                shape=(*piece.size[::-1], samples)[: 2 if samples == 1 else 3],
                dtype="<u2" if piece.bits == 16 else "u1",
                photometric="miniswhite"
                if piece.bits == 1
                else {1: "minisblack", 3: "rgb", 4: "separated"}[piece.channels],
                planarconfig=None if samples == 1 else "contig",
                extrasamples=[EXTRASAMPLE.UNASSALPHA] if piece.has_alpha else None,
                compression=COMPRESSION.ADOBE_DEFLATE,
                predictor=piece.bits > 1,
                rowsperstrip=piece.strip_rows,
                resolution=piece.dpi and (_rational(piece.dpi[0]), _rational(piece.dpi[1])),
                resolutionunit="INCH" if piece.dpi else "NONE",
                iccprofile=piece.icc,
                description=None if index else stamp.unsealed,
                software="docsr",
                metadata=None,
            )
    with path.open("r+b") as file, _parse(file) as tiff:  # tifffile has no Group 4 encoder, so those went in as 8-bit
        for index, piece in enumerate(pieces):
            if piece.bits == 1:
                tags = tiff.pages.get(index).tags
                tags["BitsPerSample"].overwrite(1)
                tags["Compression"].overwrite(COMPRESSION.CCITTFAX4)


def _parse(file: Any) -> Any:
    return tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)


def _header(path: Path, page: Any, index: int) -> Header:
    ratios = (page.tags.valueof(name) for name in ("XResolution", "YResolution"))
    across, down = (ratio[0] / ratio[1] if ratio and ratio[1] else None for ratio in ratios)
    dpi = tagged_dpi(across, down, page.tags.valueof("ResolutionUnit"))
    orientation = Orientation.from_exif(page.tags.valueof("Orientation"))
    return Header(path, "tiff", 0, (page.imagewidth, page.imagelength), dpi, orientation, (index, 0))


def _check_group4(tiff: Any, page: Any) -> None:
    for code, index in tiff.filehandle.read_segments(page.dataoffsets, page.databytecounts):
        rows = page.tilelength or min(page.rowsperstrip, page.imagelength - index * page.rowsperstrip)
        if code and rows > 0:
            group4.check(code, page.tilewidth or page.imagewidth, rows, low_bit_first=page.fillorder == 2)


def _unmultiplied(pixels: Plane, alpha: Plane) -> Plane:
    top = np.iinfo(pixels.dtype).max
    share = np.maximum(alpha, 1) / np.float32(top)
    return np.rint(np.minimum(pixels / (share if pixels.ndim == 2 else share[..., None]), top)).astype(pixels.dtype)


def _rational(value: float) -> tuple[int, int]:
    return Fraction(value).limit_denominator(1000).as_integer_ratio()
