"""Reading JPEG XL, through libjxl. It turns the picture upright, and gives no access to the header or a profile."""

from dataclasses import replace

import imagecodecs
import numpy as np

from docsr_cli.files.boxes import boxes
from docsr_cli.files.metadata import Fields, described
from docsr_cli.files.samples import from_samples, full_range, unsupported
from docsr_cli.image.page import Header, Page

SIGNATURE = b"\xff\x0a"
RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def read_headers(blank: Header) -> list[Header]:
    found = _boxes(blank.path.read_bytes())
    size, _ = _size_and_depth(found)
    fields = Fields(found[b"Exif"][4:] if b"Exif" in found else None, found.get(b"xml "))
    return [described(replace(blank, stored_size=size), fields, is_upright=True)]


def read_page(header: Header) -> Page:
    data = header.path.read_bytes()
    samples, (_, bits) = np.atleast_3d(imagecodecs.jpegxl_decode(data)), _size_and_depth(_boxes(data))
    if samples.dtype.kind == "f" or samples.ndim > 3 or samples.shape[2] > 4:
        raise unsupported("JPEG XL with floating-point samples or extra channels")
    return from_samples(full_range(samples, 2**bits - 1), 1 if samples.shape[2] < 3 else 3)


def _boxes(data: bytes) -> dict[bytes, bytes]:
    """The first box of each name, unpacked."""
    found: dict[bytes, bytes] = {}
    for name, body in [(b"jxlc", data)] if data.startswith(SIGNATURE) else boxes(data):
        if name == b"brob":
            name, body = body[:4], bytes(imagecodecs.brotli_decode(body[4:]))
        found.setdefault(name, body)
    return found


def _size_and_depth(found: dict[bytes, bytes]) -> tuple[tuple[int, int], int]:
    """The upright size and the bits a sample, from the start of the codestream (ISO 18181-1, annex D)."""
    stream = int.from_bytes((found.get(b"jxlc") or found[b"jxlp"][4:])[len(SIGNATURE) : 64], "little")

    def take(bits: int) -> int:
        nonlocal stream
        stream, value = divmod(stream, 1 << bits)
        return value

    def side(is_small: int) -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(is_small), take(3)
    width = height * RATIOS[ratio - 1][0] // RATIOS[ratio - 1][1] if ratio else side(is_small)
    if take(1):  # all else is as usual
        return (width, height), 8
    if take(1):  # there are an orientation and three flags
        width, height = (height, width) if take(3) >= 4 else (width, height)
        if take(3):
            raise unsupported("JPEG XL with an animation, a preview or a size to be shown at")
    take(1)  # whether the samples are floating-point
    depth = take(2)
    return (width, height), (8, 10, 12)[depth] if depth < 3 else take(6) + 1
