"""A PDF's image objects: what kind each is, whether its data is whole, and decoding the plain ones.

An image is a stream, or the dictionary of an inline image.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Array, Stream

from docsr_cli.errors import DocsrError
from docsr_cli.files import group4, jpeg, jpeg2000
from docsr_cli.files.samples import from_samples
from docsr_cli.image.page import Coding, Page

DEVICE_SPACES = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3, "/DeviceCMYK": 4}
JPEG, JPX, FAX, JBIG2 = "/DCTDecode", "/JPXDecode", "/CCITTFaxDecode", "/JBIG2Decode"


def size(image: Any) -> tuple[int, int]:
    return int(image.get("/Width", 0)), int(image.get("/Height", 0))


def stored_bytes(image: Any) -> int:
    """With its masks. An inline image states no length, and is taken to need two bits a pixel."""
    return sum(int(one.get("/Length", 0)) or math.prod(size(one)) // 4 for one in (image, *masks(image)))


def is_stencil(image: Any) -> bool:
    return bool(image.get("/ImageMask", False))


def is_bilevel(image: Any) -> bool:
    return is_stencil(image) or (image.get("/BitsPerComponent") == 1 and _channels(image) in (1, None))


def is_opaque(image: Any) -> bool:
    return not is_stencil(image) and not any(image.get(key) for key in ("/Mask", "/SMaskInData")) and not masks(image)


def masks(image: Any) -> list[Any]:
    return [mask for key in ("/SMask", "/Mask") if isinstance(mask := image.get(key), Stream)]


def stands_alone(image: Any) -> bool:
    """Whether it can be given new pixels without regard to its masks, which are valid at any size."""
    if not isinstance(image, Stream) or isinstance(image.get("/Mask"), Array) or image.get("/SMaskInData"):
        return False
    pixels = math.prod(size(image))
    return not any(is_bilevel(mask) or "/Matte" in mask or math.prod(size(mask)) > pixels for mask in masks(image))


def is_plain(image: Any) -> bool:
    """Whether its samples are its colours: 8 or 16 bits of grey, RGB or CMYK, coded as in an image file."""
    codec, options = _codec(image)
    channels, decode = _channels(image), [float(value) for value in image.get("/Decode", ())]
    if codec == JPX:
        return channels in (1, 3) and decode in ([], [0, 1] * channels)
    return (
        channels is not None
        and image.get("/BitsPerComponent") in (8, 16)
        and decode in ([], [0, 1] * channels, [1, 0] * channels)
        and codec not in (FAX, JBIG2)
        and options.get("/ColorTransform", int(channels == 3)) == int(channels == 3)
    )


def own_alpha(image: Any) -> Any:
    """Its soft mask, if that goes pixel for pixel with it."""
    mask = image.get("/SMask")
    is_alike = isinstance(mask, Stream) and all(mask.get(key) == image.get(key) for key in ("/Width", "/Height"))
    return mask if is_alike and mask.get("/BitsPerComponent") == image.get("/BitsPerComponent") else None


def coding(image: Any) -> Coding:
    codec, _ = _codec(image)
    if codec == JPEG:
        return "lossy"
    if codec == JPX and _family(image.get("/ColorSpace")) != "/Indexed":
        return jpeg2000.coding(_coded(image))
    return "palette" if _family(image.get("/ColorSpace")) == "/Indexed" else "lossless"


def read_stream(image: Any) -> tuple[str, bytes] | None:
    """Its data, if that is a JPEG or JPEG 2000 file."""
    codec, _ = _codec(image)
    if codec == JPEG:
        return "jpeg", jpeg.bare(_coded(image), size(image)[1])
    return ("jpx", _coded(image)) if codec == JPX else None


def decode(image: Any) -> Page | None:
    """A plain image's own samples. None if its data disagrees with its dictionary, which is for a viewer to settle."""
    (width, height), channels, (codec, _) = size(image), _channels(image) or 1, _codec(image)
    if codec == JPEG:
        page = jpeg.decode(_coded(image), height)
        page = replace(page, pixels=~page.pixels) if page.channels == 4 else page
    elif codec == JPX:
        try:
            page = jpeg2000.decode(_coded(image))
        except DocsrError:  # of a kind that only PDFium reads
            return None
    else:
        data, dtype = _samples(image), np.dtype(">u2" if image.BitsPerComponent == 16 else "u1")
        samples = np.frombuffer(data, dtype, height * width * channels).reshape(height, width, channels)
        page = from_samples(samples.astype(dtype.newbyteorder("=")), channels)
    if page.size != (width, height) or page.channels != channels:
        return None
    is_inverted = list(image.get("/Decode", ()))[:1] == [1]
    return Page(~page.pixels if is_inverted else page.pixels, icc=_profile(image))


def drawn_by(resources: Any) -> Iterator[Any]:
    """The images and masks in these resources, and in those of their forms."""
    waiting, seen = [resources], set()
    while waiting:
        for stream in waiting.pop().get("/XObject", {}).values():
            if isinstance(stream, Stream) and stream.objgen not in seen:
                seen.add(stream.objgen)
                waiting.append(stream.get("/Resources", {}))
                yield from (stream, *masks(stream)) if stream.get("/Subtype") == pikepdf.Name.Image else ()


def check(image: Any) -> None:
    """Raise ValueError if it has lost pixels. PDFium would draw what it can, and say nothing.

    A JPEG is rewritten with its true height, since PDFium would squeeze in the rows beyond it.
    """
    (codec, options), (_, height) = _codec(image), size(image)
    if codec == JPEG:
        image.write(jpeg.checked(_coded(image), height), filter=pikepdf.Name(JPEG), decode_parms=options or None)
    elif codec == FAX and options.get("/K", 0) < 0 and not options.get("/EncodedByteAlign", False):
        group4.check(_coded(image), int(options.get("/Columns", 1728)), height)
    elif codec == JBIG2:
        _check_jbig2(_coded(image))
    elif codec not in (FAX, JPX):
        _samples(image)


def keeps_space(image: Any, channels: int) -> bool:
    """Whether new pixels that were made from its own can take its colour space."""
    return is_plain(image) and _channels(image) == channels


def _check_jbig2(data: bytes) -> None:
    """Its segments state their lengths (ITU-T T.88, 7.2)."""
    start = 0
    while start + 11 <= len(data):
        number, flags, referred = int.from_bytes(data[start : start + 4]), data[start + 4], data[start + 5] >> 5
        if referred == 7:
            referred = int.from_bytes(data[start + 5 : start + 9]) & 0x1FFFFFFF
            start += 3 + (referred + 8) // 8
        start += 6 + referred * (1 if number <= 256 else 2 if number <= 65536 else 4) + (4 if flags & 0x40 else 1)
        length = int.from_bytes(data[start : start + 4])
        if length == 0xFFFFFFFF:  # the last segment may leave it open
            return
        start += 4 + length
    if start > len(data):
        raise ValueError("its JBIG2 data is cut short")


def _family(space: Any) -> str:
    return str(space[0] if isinstance(space, Array) and len(space) else space)


def _channels(image: Any) -> int | None:
    """None for a space that is not grey, RGB or CMYK."""
    space = image.get("/ColorSpace")
    return int(space[1].get("/N", 0)) or None if _family(space) == "/ICCBased" else DEVICE_SPACES.get(_family(space))


def _profile(image: Any) -> bytes | None:
    if _family(image.get("/ColorSpace")) == "/ICCBased":
        with suppress(pikepdf.PdfError):  # viewers then take the colours as they are
            return bytes(image.ColorSpace[1].read_bytes())
    return None


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, Array) else [value]


def _codec(image: Any) -> tuple[str, Any]:
    """The last filter and its parameters."""
    filters, options = _listed(image.get("/Filter")), _listed(image.get("/DecodeParms"))
    last = options[-1] if options else None
    return str(filters[-1]) if filters else "", last if isinstance(last, pikepdf.Dictionary) else {}


def _coded(image: Any) -> bytes:
    """The data as the last filter takes it."""
    outer = _listed(image.get("/Filter"))[:-1]
    if not outer:
        return bytes(image.read_raw_bytes())
    with pikepdf.new() as scratch:
        stream = scratch.make_stream(image.read_raw_bytes(), Filter=[pikepdf.Name(str(name)) for name in outer])
        return stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)


def _samples(image: Any) -> bytes:
    """Some writers leave off the end of the last row, which is made up from the row above."""
    data, (width, height) = image.read_bytes(pikepdf.StreamDecodeLevel.specialized), size(image)
    row = -(-width * (_channels(image) or 1) * int(image.get("/BitsPerComponent", 1)) // 8)
    missing = row * height - len(data)
    if missing > 0 and (missing > row or height == 1):
        raise ValueError(f"an image has only {len(data) // row} of its {height} rows")
    return bytes(data + data[-row:][: max(missing, 0)])
