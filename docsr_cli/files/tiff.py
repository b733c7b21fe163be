"""Reading TIFF through tifffile, or libtiff for the codings that it lacks; and writing it around coded strips."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import TiffImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import ASCII, BYTE, LONG, LONG8, UNDEFINED
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from docsr_cli.files import group4, jpeg
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.exif import read_tags
from docsr_cli.files.kept_open import KeptOpen
from docsr_cli.files.metadata import READ_TAGS, Fields, described, to_tags
from docsr_cli.files.palettes import indexed
from docsr_cli.files.png import FAST_DEFLATE, PALETTE_DEFLATE
from docsr_cli.files.samples import from_palette, from_samples, full_range, to_samples, unsupported
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Coding, Header, Page

LOGGER = logging.getLogger("tifffile")
LOGGER.addHandler(logging.NullHandler())  # it logs each odd tag; what matters is raised here
CHANNELS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}
CODECS = {"deflate": COMPRESSION.ADOBE_DEFLATE, "group4": COMPRESSION.CCITTFAX4, "jpeg": COMPRESSION.JPEG}
JPEG_CODINGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
COPIED_CODINGS = {*CODECS.values(), COMPRESSION.CCITTFAX3, COMPRESSION.LZW, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS}
CODING_TAGS = (
    *(Tag.BitsPerSample, Tag.SamplesPerPixel, Tag.ExtraSamples, Tag.PlanarConfiguration, Tag.FillOrder, Tag.ColorMap),
    *(Tag.Compression, Tag.Predictor, Tag.T4Options, Tag.T6Options, Tag.JPEGTables, Tag.PhotometricInterpretation),
    *(Tag.YCbCrCoefficients, Tag.YCbCrSubSampling, Tag.YCbCrPositioning, Tag.ReferenceBlackWhite),
    *(Tag.RowsPerStrip, Tag.TileWidth, Tag.TileLength),
)
XMP_TAG, IPTC_TAG, STAMP_TAG = 700, 33723, 65111  # the last is in the range that is free for private use
BIG_BYTES = 2**32 - 2**26  # beyond this, with room for the tags, offsets need BigTIFF
STRIP_BYTES = 1 << 22


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with path.open("rb") as file, tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:
        yield tiff


_opened = KeptOpen(_open)


def read_headers(blank: Header) -> list[Header]:
    with _opened(blank.path) as tiff:
        found = []
        for index in range(len(tiff.pages)):
            page = tiff.pages.get(index)
            _check_extent(page, f"image {index + 1}")
            if not page.is_mask:
                found.append((page.is_reduced, _header(replace(blank, index=index), page)))
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        if any(tiff.filehandle.read(tiff.tiff.offsetsize)):  # tifffile stops quietly at a page that it cannot reach
            raise ValueError(f"image {len(tiff.pages) + 1} is missing")
    pages = [header for is_thumbnail, header in found if not is_thumbnail] or [header for _, header in found]
    return [replace(header, page=number) for number, header in enumerate(pages, 1)]


def read_page(header: Header) -> Page:
    with _opened(header.path) as tiff:
        page = tiff.pages.get(header.index)
        if page.sampleformat != tifffile.SAMPLEFORMAT.UINT or np.max(page.bitspersample) > 16:
            raise unsupported("signed, floating-point or 32-bit samples")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise unsupported(f"the TIFF compression {getattr(page.compression, 'name', page.compression)}")
        _check_strips(page)
        if _needs_libtiff(page):
            return _through_libtiff(header, page)
        with _raising_logged_errors():
            samples = page.asarray(maxworkers=1)
        return _interpreted(samples, page)


def read_stream(header: Header) -> tuple[str, bytes] | None:
    """The page as a JPEG file, if it is one strip of JPEG."""
    with _opened(header.path) as tiff:
        page = tiff.pages.get(header.index)
        if page.compression != COMPRESSION.JPEG or len(page.dataoffsets) > 1:
            return None
        return "jpeg", jpeg.bare(_with_tables(page, _read_strips(page)[0]))


def copy_strips(stored: Page, path: Path, source: Header) -> EncodedPage | None:
    """The source's strips or tiles with the tags that describe them, if they can stand in a little-endian file."""
    with _opened(source.path) as tiff:
        page = tiff.pages.get(source.index)
        is_swapped = tiff.byteorder == ">" and np.max(page.bitspersample) > 8
        if page.compression not in COPIED_CODINGS or is_swapped or Tag.PhotometricInterpretation not in page.tags:
            return None
        strips, tags = _read_strips(page), {int(code): _plain_value(page.tags.get(code)) for code in CODING_TAGS}
    if page.is_tiled:
        tags |= {int(Tag.StripOffsets): None, int(Tag.StripByteCounts): None}
    return EncodedPage.save(stored, path, strips, tags=tags)


def wrap_jpeg(page: Page, path: Path, data: bytes) -> EncodedPage | None:
    if jpeg.chroma_sampling(data) is None:
        return None
    return EncodedPage.save(page, path, [data], codec="jpeg", strip_rows=page.size[1])


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    height, samples = page.size[1], to_samples(page)
    if page.bits == 1:
        return EncodedPage.save(page, path, [group4.encode(page.pixels)], codec="group4", strip_rows=height)
    if compression.lossy and page.bits == 8 and page.alpha is None and max(page.size) <= jpeg.TALLEST:
        uninverted = replace(page, pixels=~page.pixels) if page.channels == 4 else page
        data = compression.best(jpeg.attempts(uninverted, compression))
        return EncodedPage.save(page, path, [data], codec="jpeg", strip_rows=height)
    if coded := indexed(
        page, compression, lambda one: _deflated(to_samples(replace(page, pixels=one)), PALETTE_DEFLATE)
    ):
        return EncodedPage.save(page, path, coded[:1], codec="deflate", strip_rows=height, palette=coded[1])
    rows, strips = min(max(STRIP_BYTES // samples[0].nbytes, 1), height), []
    for top in range(0, height, rows):
        band = samples[top : top + rows]
        differences = band.astype(band.dtype.newbyteorder("<"))
        differences[:, 1:] -= band[:, :-1]
        strips.append(_deflated(differences, FAST_DEFLATE))
    return EncodedPage.save(page, path, strips, codec="deflate", strip_rows=rows)


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    """Each page's directory, then its strips."""
    is_big = sum(sum(page.strip_bytes) + len(page.icc or b"") for page in pages) > BIG_BYTES
    start, word = (b"II+\0\x08\0\0\0", 8) if is_big else (b"II*\0", 4)
    with path.open("wb") as file:
        link = file.write(start)  # where the next directory's offset goes
        file.write(bytes(word))
        for index, page in enumerate(pages):
            directory = ImageFileDirectory_v2(start + bytes(word))
            offsets = dict.fromkeys(
                (Tag.StripOffsets, Tag.StripByteCounts, Tag.TileOffsets, Tag.TileByteCounts), LONG8 if is_big else LONG
            )
            directory.tagtype |= offsets | {XMP_TAG: BYTE, IPTC_TAG: UNDEFINED, STAMP_TAG: ASCII}
            directory.update(_tags(page))
            if not index:
                directory[STAMP_TAG if Tag.ImageDescription in directory else Tag.ImageDescription] = stamp_line
            file.write(bytes(file.tell() % 2))
            offset = file.tell()
            file.seek(link)
            file.write(offset.to_bytes(word, "little"))
            file.seek(offset)
            if Tag.TileWidth in directory:
                directory[Tag.TileByteCounts] = directory[Tag.TileOffsets] = page.strip_bytes
                first = offset + len(directory.tobytes(offset))
                directory[Tag.TileOffsets] = tuple(accumulate(page.strip_bytes[:-1], initial=first))
            file.write(directory.tobytes(offset))  # Pillow counts the strips' offsets from its end
            file.writelines(page.blocks())
            link = offset + (8 + 20 * len(directory) if is_big else 2 + 12 * len(directory))


def _tags(page: EncodedPage) -> dict[int, Any]:
    channels = 1 if page.palette else page.channels
    samples = channels + page.has_alpha
    photometric = PHOTOMETRIC.MINISWHITE if page.bits == 1 else {n: name for name, n in CHANNELS.items()}[channels]
    tags = {
        Tag.ImageWidth: page.size[0],
        Tag.ImageLength: page.size[1],
        Tag.BitsPerSample: (page.bits,) * samples,
        Tag.Compression: CODECS.get(page.codec),
        Tag.PhotometricInterpretation: photometric,
        Tag.StripOffsets: tuple(accumulate(page.strip_bytes[:-1], initial=0)),
        Tag.SamplesPerPixel: samples,
        Tag.RowsPerStrip: page.strip_rows,
        Tag.StripByteCounts: page.strip_bytes,
        Tag.XResolution: 1,
        Tag.YResolution: 1,
        Tag.ResolutionUnit: 1,
        Tag.PlanarConfiguration: 1,
        Tag.ExtraSamples: EXTRASAMPLE.UNASSALPHA if page.has_alpha else None,
        Tag.InterColorProfile: page.icc,
        Tag.Software: "docsr",
        XMP_TAG: page.metadata.xmp,
        IPTC_TAG: page.metadata.iptc,
    }
    if page.palette:
        entries = np.frombuffer(page.palette_rgb.ljust(3 * 256, b"\0"), np.uint8).reshape(-1, 3).T * np.uint16(257)
        tags |= {Tag.PhotometricInterpretation: PHOTOMETRIC.PALETTE, Tag.ColorMap: tuple(entries.ravel().tolist())}
    elif page.codec == "deflate":
        tags[Tag.Predictor] = 2
    elif page.codec == "jpeg" and channels == 3:
        tags[Tag.PhotometricInterpretation] = PHOTOMETRIC.YCBCR
        tags[Tag.YCbCrSubSampling] = jpeg.chroma_sampling(next(page.blocks()))
        tags[Tag.ReferenceBlackWhite] = (0, 255, 128, 255, 128, 255)
    return {
        tag: value for tag, value in (tags | page.tags | to_tags(page.metadata, page.dpi)).items() if value is not None
    }


def _read_strips(page: Any) -> list[bytes]:
    segments = page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts)
    return [code or b"" for code, _ in sorted(segments, key=lambda segment: segment[1])]


def _with_tables(page: Any, code: bytes) -> bytes:
    return page.jpegtables[:-2] + code[2:] if page.jpegtables else code


def _plain_value(tag: Any) -> bytes | tuple[float, ...] | None:
    """As Pillow writes it."""
    if tag is None or isinstance(tag.value, bytes):
        return tag and tag.value
    numbers = np.ravel(tag.value)
    return tuple((numbers[::2] / numbers[1::2] if tag.dtype == tifffile.DATATYPE.RATIONAL else numbers).tolist())


def _deflated(samples: Plane, level: int) -> bytes:
    return bytes(imagecodecs.deflate_encode(samples.tobytes(), level))


def _header(blank: Header, page: Any) -> Header:
    tags = read_tags(page.parent.filehandle, {*READ_TAGS, XMP_TAG, IPTC_TAG}, page.offset)
    if page.is_shaped or page.is_imagej or page.is_ome:  # such a description gives the size, and would now be false
        tags.stored.pop(Tag.ImageDescription, None)
    coding: Coding = "palette" if page.photometric == PHOTOMETRIC.PALETTE else "lossless"
    header = replace(
        blank,
        stored_size=(page.imagewidth, page.imagelength),
        stored_bytes=sum(page.databytecounts),
        coding="lossy" if page.compression in JPEG_CODINGS else coding,
    )
    return described(header, Fields(tags, tags.stored.get(XMP_TAG), tags.stored.get(IPTC_TAG)))


@contextmanager
def _raising_logged_errors() -> Iterator[None]:
    """tifffile fills a strip or tile that is too short with black, and only logs that."""

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            raise ValueError("a strip or tile has lost pixels")
        return True

    LOGGER.addFilter(refuse)
    try:
        yield
    finally:
        LOGGER.removeFilter(refuse)


def _check_extent(page: Any, name: str) -> None:
    """Decoders leave black whatever strip or tile is not there."""
    places = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if any(start + length > page.parent.filehandle.size for start, length in places):
        raise ValueError(f"{name} runs past the end of the file")
    present, needed = sum(1 for start, length in places if start and length), math.prod(page.chunked)
    if present < needed and page.compression != COMPRESSION.OJPEG:
        raise ValueError(f"{name} has only {present} of its {needed} strips or tiles")


def _check_strips(page: Any) -> None:
    """For the codings whose decoders pass over damage."""
    is_subsampled = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEG_CODINGS
    if page.compression not in (COMPRESSION.CCITTFAX4, COMPRESSION.JPEG) and not is_subsampled:
        return
    for code, index in page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts):
        rows = page.tilelength or min(page.rowsperstrip, page.imagelength - index * page.rowsperstrip)
        if code and page.compression == COMPRESSION.JPEG and page.bitspersample == 8:
            jpeg.checked(_with_tables(page, code))
        elif code and page.compression == COMPRESSION.CCITTFAX4 and rows > 0:
            code = bytes(imagecodecs.bitorder_decode(code)) if page.fillorder == 2 else code
            group4.check(code, page.tilewidth or page.imagewidth, rows)
        elif code and is_subsampled and page.planarconfig == tifffile.PLANARCONFIG.CONTIG:
            luma_bytes = rows * (page.tilewidth or page.imagewidth)
            if len(tifffile.TIFF.DECOMPRESSORS[page.compression](code)) < luma_bytes:
                raise ValueError(f"strip {index + 1} is incomplete")


def _needs_libtiff(page: Any) -> bool:
    if page.compression == COMPRESSION.JPEG:
        return page.planarconfig == tifffile.PLANARCONFIG.SEPARATE and page.samplesperpixel > 1
    return page.compression == COMPRESSION.OJPEG or page.photometric == PHOTOMETRIC.YCBCR


def _through_libtiff(header: Header, page: Any) -> Page:
    TiffImagePlugin.READ_LIBTIFF = True  # also for uncompressed data, which Pillow would not take to be subsampled
    with header.path.open("rb") as file:
        image = TiffImagePlugin.TiffImageFile(file)
        image.seek(header.index)
        pixels = np.asarray(image.convert("L" if page.samplesperpixel == 1 else "RGB"))
    return Page(header.orientation.stored(pixels), icc=page.iccprofile)  # Pillow has turned it upright


def _interpreted(samples: Plane, page: Any) -> Page:
    samples = np.moveaxis(samples.reshape(page.shaped)[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    photometric = _photometric(page)
    if photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)  # some writers store 8-bit entries
        result = from_palette(samples[..., 0].astype(np.uint16), palette.astype(np.uint8), page.iccprofile)
        if samples.shape[2] > 1:
            alpha = (samples[..., 1].astype(np.uint32) * 255 // (2**page.bitspersample - 1)).astype(np.uint8)
            result = replace(result, pixels=result.pixels * np.uint8(255 if result.bits == 1 else 1), alpha=alpha)
    else:
        channels = CHANNELS.get(photometric)
        if channels is None or samples.shape[2] < channels:
            raise unsupported(f"the TIFF colour space {getattr(photometric, 'name', photometric)}")
        if page.samplesperpixel > 1 or page.bitspersample > 1:
            top = 2**page.bitspersample - 1
            samples = full_range(samples.astype(np.uint8) if samples.dtype == bool else samples, top)
        result = from_samples(samples, channels, page.iccprofile)
    extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    if extra == EXTRASAMPLE.UNSPECIFIED:
        result = replace(result, alpha=None)
    elif extra == EXTRASAMPLE.ASSOCALPHA and result.alpha is not None and photometric != PHOTOMETRIC.PALETTE:
        result = replace(result, pixels=_unmultiplied(result.pixels, result.alpha))
    return replace(result, pixels=~result.pixels) if photometric == PHOTOMETRIC.MINISWHITE else result


def _photometric(page: Any) -> Any:
    """What the decoded samples mean. Without the tag, it is what libtiff takes them for."""
    if page.photometric == PHOTOMETRIC.YCBCR:  # the JPEG decoder has converted it
        return PHOTOMETRIC.RGB if page.samplesperpixel > 1 else PHOTOMETRIC.MINISBLACK
    if Tag.PhotometricInterpretation in page.tags:
        return page.photometric
    if page.samplesperpixel >= 3:
        return PHOTOMETRIC.RGB
    if page.colormap is not None:
        return PHOTOMETRIC.PALETTE
    is_fax = page.compression in (COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4)
    return PHOTOMETRIC.MINISWHITE if is_fax else PHOTOMETRIC.MINISBLACK


def _unmultiplied(pixels: Plane, alpha: Plane) -> Plane:
    top = np.iinfo(pixels.dtype).max
    share = np.maximum(alpha, 1) / np.float32(top)
    return np.rint(np.minimum(pixels / (share if pixels.ndim == 2 else share[..., None]), top)).astype(pixels.dtype)
