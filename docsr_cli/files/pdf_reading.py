"""Finding and decoding the scanned images in a PDF, through pikepdf."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Matrix, PdfImage

from docsr_cli.errors import DocsrError
from docsr_cli.files import group4
from docsr_cli.files.pdf_layout import Layout, read_layout
from docsr_cli.files.raster import jpeg2000_bits
from docsr_cli.files.samples import from_pillow, from_samples, full_range
from docsr_cli.image.page import Header, Orientation, Page, known_dpi

PdfImage.MAX_IMAGE_PIXELS = None  # --max-pixels is the limit, and it is checked before decoding
POINTS_AN_INCH = 72
SCAN_COVERAGE = 0.5  # beside visible text, images that cover less of the page are illustrations
LOGO_COVERAGE = 0.1  # the same beside drawings alone, which may be no more than a frame around a scan
SMALLEST_SCAN = 8  # pixels on the longer side; smaller images are fills and rules
DEVICE_SPACES = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3, "/DeviceCMYK": 4}


@contextmanager
def opened(path: Path) -> Iterator[pikepdf.Pdf]:
    try:
        with path.open("rb") as file, pikepdf.open(file) as pdf:
            yield pdf
    except pikepdf.PasswordError as error:
        raise DocsrError("the PDF needs a password; remove it first, for example with qpdf --decrypt") from error
    except pikepdf.PdfError as error:
        raise ValueError(str(error).rpartition(": ")[2]) from error


def read_headers(path: Path, kind: str) -> list[Header]:
    with opened(path) as pdf:
        with path.open("rb") as file:  # qpdf would rebuild what it can of such a file, and drop the other pages
            file.seek(max(path.stat().st_size - 65536, 0))
            _, last_mark, after = file.read().rpartition(b"%%EOF")
            if not last_mark or b" obj" in after:
                raise ValueError("its end is missing")
        pages = (
            _page_headers(Header(path, kind, number), read_layout(page)) for number, page in enumerate(pdf.pages, 1)
        )
        return [header for page in pages for header in page]


def read_page(header: Header) -> Page:
    with opened(header.path) as pdf:
        stream: Any = pdf.get_object(header.address)
        page, mask = _decode(stream), stream.get("/SMask")
        if has_own_alpha(stream) and page.bits > 1:
            alpha = _decode(mask).pixels
            if alpha.dtype == page.pixels.dtype:
                return replace(page, alpha=alpha)
        return page


def has_own_alpha(stream: Any) -> bool:
    """Whether the soft mask goes pixel for pixel with the image. Any other is valid at any size, and stays."""
    mask = stream.get("/SMask")
    keys = ("/Width", "/Height", "/BitsPerComponent")
    return (
        isinstance(mask, pikepdf.Stream)
        and all(mask.get(key) == stream.get(key) for key in keys)
        and not _problem(mask)
    )


def base_space(stream: Any) -> Any:
    """The image's colour space, or that of its palette's entries."""
    space = stream.get("/ColorSpace")
    return space[1] if _family(space) == "/Indexed" else space


def channels_of(space: Any) -> int | None:
    """None for a space that is not grey, RGB or CMYK."""
    return int(space[1].N) if _family(space) == "/ICCBased" else DEVICE_SPACES.get(_family(space))


def _family(space: Any) -> str:
    return str(space[0] if isinstance(space, pikepdf.Array) else space)


def _page_headers(blank: Header, layout: Layout) -> list[Header]:
    no_scan = replace(blank, whole_page=False)
    if layout.coverage < (SCAN_COVERAGE if layout.has_visible_text else LOGO_COVERAGE * layout.has_drawings):
        return [replace(no_scan, problem="it is not a scanned page")]
    headers = []
    for stream, matrix in layout.images:
        masks = [stream.get(key) for key in ("/Mask", "/SMask")]
        shapes = [mask for mask in masks if isinstance(mask, pikepdf.Stream) and _is_bilevel(mask)]
        headers.append(_header(blank, stream, matrix))
        if not headers[-1].problem:  # in a layered scan, a 1-bit mask holds the letters
            headers += [replace(_header(blank, shape, matrix), is_mask=True) for shape in shapes]
    if layout.inline_area:
        headers.append(replace(no_scan, problem="an image is stored inline, among the drawing commands"))
    alone = len(headers) == 1 and not layout.has_text and not layout.has_drawings
    if alone and layout.images and "/SMask" in layout.images[0][0]:
        alone = has_own_alpha(layout.images[0][0])
    headers = [replace(header, whole_page=alone and not header.problem) for header in headers]
    return headers or [replace(no_scan, problem="it is not a scanned page")]


def _is_bilevel(stream: Any) -> bool:
    return bool(stream.get("/ImageMask", False)) or stream.get("/BitsPerComponent") == 1


def _header(blank: Header, stream: Any, matrix: Matrix) -> Header:
    width, height = int(stream.Width), int(stream.Height)
    inches = math.hypot(matrix.a, matrix.b) / POINTS_AN_INCH, math.hypot(matrix.c, matrix.d) / POINTS_AN_INCH
    if abs(matrix.a) >= abs(matrix.b):
        orientation = Orientation(False, matrix.a < 0, matrix.d < 0)
    else:
        orientation = Orientation(True, matrix.c > 0, matrix.b > 0)
    return replace(
        blank,
        stored_size=(width, height),
        stored_dpi=known_dpi(width / inches[0], height / inches[1]),
        orientation=orientation,
        address=stream.objgen,
        is_mask=bool(stream.get("/ImageMask", False)),
        jpeg_bytes=int(stream.Length) if "/DCTDecode" in PdfImage(stream).filters else 0,
        problem="an image is too small to be a scan" if max(width, height) < SMALLEST_SCAN else _problem(stream),
    )


def _problem(stream: Any) -> str | None:
    """Why replacing this image could change how the page looks."""
    image, space = PdfImage(stream), base_space(stream)
    is_jpx, bits = "/JPXDecode" in image.filters, int(stream.get("/BitsPerComponent", 1))
    decode = [float(value) for value in stream.get("/Decode", [])]
    is_indexed = _family(stream.get("/ColorSpace")) == "/Indexed"
    is_plain = decode == [0, 2**bits - 1 if is_indexed else 1] * (len(decode) // 2)
    channels = 1 if space is None else channels_of(space)
    if channels is None:
        return f"an image is in the colour space {_family(space)[1:]}"
    if isinstance(stream.get("/Mask"), pikepdf.Array):
        return "an image marks exact colours as transparent"
    if "/Matte" in stream.get("/SMask", {}) or stream.get("/SMaskInData", 0):
        return "an image is blended with its own transparency"
    if not is_plain and (is_jpx or is_indexed or bits == 16 or (bits == 1 and decode != [1, 0])):
        return "an image remaps its samples in an unusual way"
    if is_jpx and (is_indexed or channels == 4 or (channels == 3 and _jpx_bits(stream) > 8)):
        return "an image is a JPEG 2000 with a palette, CMYK or 16-bit colour"
    if (bits < 8 and channels > 1 and not is_indexed and not is_jpx) or (is_indexed and channels == 4):
        return "an image packs its colours in an unusual way"
    if any(
        name == "/CCITTFaxDecode" and not _is_usual_fax(options, image) for name, options in image.filter_decodeparms
    ):
        return "an image is fax-coded in an unusual way"
    if "/F" in stream:
        return "an image is stored in another file"
    return None


def _is_usual_fax(options: Any, image: PdfImage) -> bool:
    """The decoder is that of TIFF, where rows are not padded and Group 3 starts each with an end-of-line code."""
    if not options or options.get("/EncodedByteAlign", False) or options.get("/Columns", 1728) != image.width:
        return False
    return options.get("/K", 0) < 0 or int.from_bytes(image.obj.read_raw_bytes()[:2]) < 32


def _jpx_bits(stream: Any) -> int:
    return jpeg2000_bits(stream.read_raw_bytes()) if len(PdfImage(stream).filters) == 1 else 8


def _decode(stream: Any) -> Page:
    image, space = PdfImage(stream), base_space(stream)
    icc = space[1].read_bytes() if _family(space) == "/ICCBased" else None
    if stream.get("/BitsPerComponent") == 16 and "/JPXDecode" not in image.filters:  # Pillow would keep 8 bits
        shape = image.height, image.width, channels_of(space) or 1
        samples = np.frombuffer(image.read_bytes(), ">u2", math.prod(shape)).reshape(shape)
        return from_samples(full_range(samples, 65535), shape[2], icc)
    if image.filters == ["/CCITTFaxDecode"] and image.filter_decodeparms[0][1].get("/K", 0) < 0:
        group4.check(stream.read_raw_bytes(), *image.size)
    page = from_pillow(image.as_pil_image(apply_mask=False), icc if channels_of(space) != 1 else None)
    return replace(page, icc=icc, alpha=None)
