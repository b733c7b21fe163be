"""Reading and writing PBM, PGM and PPM. Pillow reads them, except for samples that it would cut to 8 bits."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from docsr_cli.errors import DocsrError
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.pillow import frame_headers, frame_page, opened
from docsr_cli.files.samples import from_samples, full_range
from docsr_cli.image.page import Header, Page

HEADER_WITH_DEPTH = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3)


def read_headers(blank: Header) -> list[Header]:
    return frame_headers(blank, opened(blank, PpmImageFile))


def read_page(header: Header) -> Page:
    data = header.path.read_bytes()
    fields = HEADER_WITH_DEPTH.match(data)
    is_deep = fields and int(fields[4]) > 255
    page = _deep(data, int(fields[4])) if fields and is_deep else frame_page(header, opened(header, PpmImageFile))
    first = page.size[1] * -(-page.size[0] * page.channels * page.bits // 8)
    if re.search(rb"P[4-6]\s+(#.*\s+)*\d+\s+\d+\s", data[first:]) and len(data) > first + 256:
        raise DocsrError("this PNM file holds several images; split it first, for example with pamsplit")
    return page


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    pixels = page.pixels
    samples = np.packbits(~pixels, 1) if page.bits == 1 else pixels.astype(pixels.dtype.newbyteorder(">"))
    return EncodedPage.save(page, path, [samples.tobytes()])


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    (page,) = pages
    magic, top = ("P4", "") if page.bits == 1 else ("P5" if page.channels == 1 else "P6", f"{2**page.bits - 1}\n")
    with path.open("wb") as file:
        file.write(f"{magic}\n# {stamp_line}\n{page.size[0]} {page.size[1]}\n{top}".encode())
        file.writelines(page.blocks())


def _deep(data: bytes, top: int) -> Page:
    import cv2

    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError("its pixels cannot be read")
    return from_samples(full_range(np.atleast_3d(samples)[..., ::-1], top), 1 if samples.ndim == 2 else 3)
