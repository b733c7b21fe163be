"""Reading and writing PNG. Pillow reads the metadata, palettes and animations, and libpng the rest."""

import io
import logging
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import PngImagePlugin
from PIL.PngImagePlugin import PngImageFile

from docsr_cli.files.cicp import apply_code_points
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.kept_open import KeptOpen
from docsr_cli.files.metadata import Fields, to_exif
from docsr_cli.files.palettes import indexed
from docsr_cli.files.pillow import frame_headers, frame_page
from docsr_cli.files.samples import from_samples, to_samples
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import INCH_METRES, Header, Page

PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # press profiles and Photoshop's XMP exceed 1 MB
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # libpng's warnings are of no consequence
SIGNATURE = b"\x89PNG\r\n\x1a\n"
END = memoryview(b"\0\0\0\0IEND\xaeB`\x82")
XMP_KEYWORD = "XML:com.adobe.xmp"
DESCRIPTIVE = (b"tEXt", b"zTXt", b"iTXt", b"eXIf", b"iCCP", b"pHYs", b"tIME")
FAST_DEFLATE = 1  # several times faster than the usual 6, for about a tenth more bytes
PALETTE_DEFLATE = 7  # indices are a third of the bytes, and gain more


def read_headers(blank: Header) -> list[Header]:
    descriptive, others, is_intact = _sorted_chunks(blank.path.read_bytes())
    image = _opened(descriptive, others)
    info = image.info
    texts = {str(key): text for key, text in info.items() if isinstance(text, str) and key != XMP_KEYWORD}
    dumps = {key: texts.pop(key) for key in list(texts) if key.lower().startswith(("raw profile", "exif:"))}
    exif, xmp = (info.get(name) or _undumped(dumps.get(f"Raw profile type {name}", "")) for name in ("exif", "xmp"))
    notes = () if is_intact else ("some of its metadata is damaged, and is left out",)
    return frame_headers(replace(blank, notes=notes), image, Fields(exif, xmp, texts=texts))


def read_page(header: Header) -> Page:
    with _animation(header.path) if header.index else _parse(header.path) as (image, others, frames):
        samples = np.atleast_3d(imagecodecs.png_decode(frames[header.index]))  # Pillow would leave lost rows black
        if others[0][16] < 16 and (image.mode in ("1", "P") or image.is_animated):
            page = frame_page(header, image)
        else:
            page = from_samples(samples, 1 if samples.shape[2] < 3 else 3, image.info.get("icc_profile") or None)
    if stated := next((chunk[8:10] for chunk in others if chunk[4:8] == b"cICP"), None):  # it overrides the others
        return apply_code_points(page, *stated)
    return replace(page, gamma=image.info.get("gamma"))


def read_stream(header: Header) -> tuple[str, bytes] | None:
    """The compressed rows, if they are the page's own samples in their usual order."""
    _, chunks, _ = _sorted_chunks(header.path.read_bytes())
    bits, colour_type, _, _, is_interlaced = chunks[0][16:21]
    is_plain = colour_type != 3 and bits in (1, 8, 16) and not is_interlaced
    if not is_plain or any(chunk[4:8] in (b"tRNS", b"acTL", b"cICP") for chunk in chunks):
        return None
    return "deflate", b"".join(chunk[8:-4] for chunk in chunks if chunk[4:8] == b"IDAT")


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    """The data is what a PNG's IDAT chunks hold, and also a PDF's image with predictor 15."""
    coded = indexed(page, compression, _deflated_indices, holds_alpha=True)
    data, palette = coded or (_deflated_rows(to_samples(page)), None)
    return EncodedPage.save(page, path, [data], codec="deflate", palette=palette)


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    (page,) = pages
    with path.open("wb") as file:
        file.write(SIGNATURE)
        file.writelines(starmap(_chunk, _chunks(page, stamp_line)))


def _chunk(name: bytes, body: bytes | memoryview) -> bytes:
    return b"".join((len(body).to_bytes(4), name, body, zlib.crc32(body, zlib.crc32(name)).to_bytes(4)))


@contextmanager
def _parse(path: Path) -> Iterator[tuple[PngImageFile, list[memoryview], list[bytes]]]:
    """The image, the chunks that make its pixels, and each of its frames as a PNG of its own."""
    descriptive, others, _ = _sorted_chunks(path.read_bytes())
    head, *rest = others
    shared = [chunk for chunk in rest if chunk[4:8] in (b"PLTE", b"tRNS")]
    frames: list[list[bytes | memoryview]] = [[head]]
    for chunk in rest:
        if chunk[4:8] == b"fcTL" and len(frames[-1]) > 1:
            frames.append([_chunk(b"IHDR", bytes(chunk[12:20]) + head[16:21])])
        elif chunk[4:8] in (b"IDAT", b"fdAT"):
            frames[-1].append(chunk if chunk[4:8] == b"IDAT" else _chunk(b"IDAT", chunk[12:-4]))
    files = [b"".join([SIGNATURE, frame[0], *shared, *frame[1:], END]) for frame in frames]
    yield _opened(descriptive, others), others, files


_animation = KeptOpen(_parse)


def _chunks(page: EncodedPage, stamp_line: str) -> Iterator[tuple[bytes, bytes]]:
    colour_type = 3 if page.palette else 2 * (page.channels == 3) + 4 * page.has_alpha
    yield b"IHDR", struct.pack(">II5B", *page.size, page.bits, colour_type, 0, 0, 0)
    yield b"tEXt", (b"docsr\0" if "Software" in page.metadata.texts else b"Software\0") + stamp_line.encode()
    if page.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(dpi / INCH_METRES) for dpi in page.dpi), 1)
    if page.gamma:
        yield b"gAMA", round(page.gamma * 100_000).to_bytes(4)
    if icc := page.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(icc)
    if page.palette:
        yield b"PLTE", page.palette_rgb
    if page.palette and page.has_alpha:
        yield b"tRNS", page.palette[3::4]
    if exif := to_exif(page.metadata):
        yield b"eXIf", exif
    for keyword, text in page.metadata.texts.items():
        start = keyword.encode("latin-1") + b"\0"
        yield (b"tEXt", start + text.encode()) if text.isascii() else (b"iTXt", start + bytes(4) + text.encode())
    if page.metadata.xmp:
        yield b"iTXt", XMP_KEYWORD.encode() + bytes(5) + page.metadata.xmp
    for block in page.blocks():
        yield b"IDAT", block
    yield b"IEND", b""


def _undumped(text: str) -> bytes:
    """ImageMagick stores a profile as a name, a length and lines of hexadecimal digits."""
    return bytes.fromhex("".join(re.findall("[0-9a-f]{2}", "".join(text.split()[2:]))))


def _opened(descriptive: list[memoryview], others: list[memoryview]) -> PngImageFile:
    """With the metadata before the pixels, where Pillow sees it without decoding them."""
    return PngImageFile(io.BytesIO(b"".join([SIGNATURE, *others[:1], *descriptive, *others[1:]])))


def _sorted_chunks(data: bytes) -> tuple[list[memoryview], list[memoryview], bool]:
    """The descriptive chunks that pass their checksum, the chunks that make the pixels, and whether that is all."""
    descriptive, others, start, is_intact = [], [], len(SIGNATURE), True
    while start + 12 <= len(data) and data[start + 4 : start + 8] not in (b"IEND", bytes(4)):
        chunk = memoryview(data)[start : start + 12 + int.from_bytes(data[start : start + 4])]
        start += len(chunk)
        if chunk[4:8] not in DESCRIPTIVE:
            others.append(chunk)
        elif zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            descriptive.append(chunk)
        else:
            is_intact = False
    return descriptive, [*others, END], is_intact  # libpng would refuse a file that lacks only its end


def _deflated_rows(samples: Plane) -> bytes:
    """Each row as its difference from the row above."""
    packed = np.packbits(samples, 1) if samples.dtype == bool else samples
    rows = np.ascontiguousarray(packed, packed.dtype.newbyteorder(">")).reshape(len(samples), -1).view(np.uint8)
    filtered = np.full((len(rows), rows.shape[1] + 1), 2, np.uint8)
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    return bytes(imagecodecs.deflate_encode(filtered.tobytes(), FAST_DEFLATE))


def _deflated_indices(indices: Plane) -> bytes:
    """Each row as it is."""
    return bytes(imagecodecs.deflate_encode(np.pad(indices, ((0, 0), (1, 0))).tobytes(), PALETTE_DEFLATE))
