"""Reading and writing WebP."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from PIL.WebPImagePlugin import WebPImageFile

from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.metadata import to_exif, xmp_and_stamp
from docsr_cli.files.pillow import frame_headers, frame_page, keep_open, opened
from docsr_cli.files.samples import saved_by_pillow
from docsr_cli.image.page import Header, Page

QUALITIES = (95, 85, 70)  # for a source that was lossy: the first, unless it would grow faster than its pixels
FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
ALPHA_FLAG = 0x10
_animation = keep_open(WebPImageFile)


def read_headers(blank: Header) -> list[Header]:
    is_lossy = b"VP8 " in dict(_chunks(blank.path.read_bytes()))
    return frame_headers(replace(blank, coding="lossy" if is_lossy else "lossless"), opened(blank, WebPImageFile))


def read_page(header: Header) -> Page:
    if not header.index:
        return frame_page(header, opened(header, WebPImageFile))
    with _animation(header.path) as image:
        return frame_page(header, image)


def read_stream(header: Header) -> tuple[str, bytes] | None:
    data = header.path.read_bytes()
    return None if b"ANIM" in dict(_chunks(data)) else ("webp", data)


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    if compression.lossy:
        data = compression.best(saved_by_pillow(page, "WEBP", quality=quality, method=2) for quality in QUALITIES)
    else:
        data = saved_by_pillow(page, "WEBP", lossless=True, exact=True, method=1, quality=25)
    return EncodedPage.save(page, path, [data])


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    (page,) = pages
    coded = {name: body for name, body in _chunks(page.data.read_bytes()) if name != b"VP8X"}
    xmp, stamp = xmp_and_stamp(page.metadata, stamp_line)
    described = {b"EXIF": to_exif(page.metadata, page.dpi), b"XMP ": xmp, b"DCSR": stamp}
    chunks = {name: body for name, body in ({b"ICCP": page.icc} | coded | described).items() if body}
    flags = sum(FLAGS.get(name, 0) for name in chunks) + ALPHA_FLAG * page.has_alpha
    canvas = flags.to_bytes(4, "little") + b"".join((side - 1).to_bytes(3, "little") for side in page.size)
    path.write_bytes(_chunk(b"RIFF", b"".join([b"WEBP", _chunk(b"VP8X", canvas), *starmap(_chunk, chunks.items())])))


def _chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 12
    while start + 8 <= len(data):
        name, length = struct.unpack_from("<4sI", data, start)
        yield name, data[start + 8 : start + 8 + length]
        start += 8 + length + length % 2
