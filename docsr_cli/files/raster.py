"""Reading PNG, JPEG, JPEG 2000, WebP, BMP and PNM. Pillow does it, except for samples that it would cut to 8 bits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from docsr_cli.errors import DocsrError
from docsr_cli.files.samples import from_pillow, from_samples, full_range
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Dpi, Header, Orientation, Page, known_dpi, tagged_dpi

PLUGINS = {"jp2": "JPEG2000", "j2k": "JPEG2000", "pnm": "PPM"}
CODESTREAM = b"\xff\x4f\xff\x51"
PNM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3)


def read_headers(path: Path, kind: str) -> list[Header]:
    with _opened(path, kind) as image:
        exif = Image.Image.getexif(image)  # a PNG's own method decodes the pixels
        orientation = Orientation.from_exif(exif.get(ExifTags.Base.Orientation))
        count = 1 if kind == "jpeg" else getattr(image, "n_frames", 1)  # a JPEG's further frames are previews
        dpi = _dpi(image, kind, exif)
        return [Header(path, kind, index + 1, image.size, dpi, orientation, (index, 0)) for index in range(count)]


def read_page(header: Header) -> Page:
    data = header.path.read_bytes()
    with _opened(header.path, header.format) as image:
        image.seek(header.address[0])
        icc = _jp2_profile(data) if header.format == "jp2" else image.info.get("icc_profile") or None
        deep = _deep_samples(data, header)
        if deep is None:
            page = from_pillow(image, icc)
        else:
            channels = 4 if image.mode == "CMYK" else 1 if np.atleast_3d(deep).shape[2] < 3 else 3
            page = from_samples(deep, channels, icc)
        if header.format == "pnm":
            _refuse_further_images(data, page)
        return replace(page, gamma=image.info.get("gamma"))


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[Image.Image]:
    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=[PLUGINS.get(kind, kind.upper())])
        except Image.UnidentifiedImageError as error:
            raise ValueError("its header cannot be read") from error
        with image:
            yield image


def _dpi(image: Image.Image, kind: str, exif: Image.Exif) -> Dpi | None:
    stated = image.info.get("jfif_unit") in (1, 2) if kind == "jpeg" else "dpi" in image.info  # Pillow invents 72
    if stated:
        return known_dpi(*map(float, image.info["dpi"]))
    tags = ExifTags.Base
    return tagged_dpi(exif.get(tags.XResolution), exif.get(tags.YResolution), exif.get(tags.ResolutionUnit))


def _deep_samples(data: bytes, header: Header) -> Plane | None:
    """The samples, if they have more than 8 bits."""
    if header.format == "png" and data[24] == 16:
        return imagecodecs.apng_decode(data, index=header.address[0])
    if header.format in ("jp2", "j2k") and (bits := jpeg2000_bits(data)) > 8:
        codestream = data[data.index(CODESTREAM) :]  # given the whole file, the decoder would apply its profile
        return full_range(imagecodecs.jpeg2k_decode(codestream), 2**bits - 1)
    if header.format == "pnm" and (fields := PNM_HEADER.match(data)) and int(fields[4]) > 255:
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise ValueError("its pixels cannot be read")
        return full_range(np.atleast_3d(samples)[..., ::-1], int(fields[4]))
    return None


def jpeg2000_bits(data: bytes) -> int:
    """The depth of the first component, from the codestream's size marker."""
    return (data[data.index(CODESTREAM) + 42] & 0x7F) + 1


def _jp2_profile(data: bytes) -> bytes | None:
    box = data.index(b"colr", data.index(b"jp2h")) - 4
    return data[box + 11 : box + int.from_bytes(data[box : box + 4])] if data[box + 8] in (2, 3) else None


def _refuse_further_images(data: bytes, page: Page) -> None:
    """A PNM file may be several joined end to end, of which decoders show the first."""
    width, height = page.size
    first = height * -(-width * page.channels * page.bits // 8)
    if re.search(rb"P[4-6]\s+(#.*\s+)*\d+\s+\d+\s", data[first:]) and len(data) > first + 256:
        raise DocsrError("this PNM file holds several images; split it first, for example with pamsplit")
