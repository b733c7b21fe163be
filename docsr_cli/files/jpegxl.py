"""Reading JPEG XL, through libjxl, which turns the picture upright."""

from dataclasses import replace

import imagecodecs
import numpy as np

from docsr_cli.files import cicp
from docsr_cli.files.boxes import boxes
from docsr_cli.files.metadata import Fields, described
from docsr_cli.files.samples import from_samples, full_range, unsupported
from docsr_cli.image.page import Header, Page

SIGNATURE = b"\xff\x0a"
CHANNEL = imagecodecs.JPEGXL.CHANNEL


def read_headers(blank: Header) -> list[Header]:
    data = blank.path.read_bytes()
    info, found = imagecodecs.jpegxl_info(data), _boxes(data)
    if info["frames"] > 1 or info["dtype"].kind == "f":
        raise unsupported("JPEG XL with an animation or floating-point samples")
    fields = Fields(found[b"Exif"][4:] if b"Exif" in found else None, found.get(b"xml "))
    return [described(replace(blank, stored_size=info["shape"][1::-1]), fields, is_upright=True)]


def read_page(header: Header) -> Page:
    """Of the extra channels only black ink and alpha show."""
    data = header.path.read_bytes()
    info = imagecodecs.jpegxl_info(data)
    # A lossy file with a profile comes as linear light, in which 8 bits would lose the dark tones.
    transfer = cicp.SRGB if info["xyb"] and info["transfer"] == cicp.LINEAR else None
    samples = np.atleast_3d(imagecodecs.jpegxl_decode(data, transfer=transfer))
    samples, extras = full_range(samples, 2 ** info["bitspersample"] - 1), info["extrachannels"]
    colours = samples.shape[2] - len(extras)
    black, alpha = ([colours + extras.index(kind)] if kind in extras else [] for kind in (CHANNEL.BLACK, CHANNEL.ALPHA))
    page = from_samples(samples[..., [*range(colours), *black, *alpha]], colours + len(black), info["iccprofile"])
    if black:
        return replace(page, pixels=~page.pixels)  # it stores full ink as 0
    if info["transfer"] in (None, imagecodecs.JPEGXL.TRANSFER_FUNCTION.GAMMA):
        return page
    if info["primaries"] == imagecodecs.JPEGXL.PRIMARIES.CUSTOM and not transfer:
        return page
    return cicp.apply_code_points(page, info["primaries"], transfer or info["transfer"])


def _boxes(data: bytes) -> dict[bytes, bytes]:
    """The first box of each name, unpacked."""
    found: dict[bytes, bytes] = {}
    for name, body in () if data.startswith(SIGNATURE) else boxes(data):
        if name == b"brob":
            name, body = body[:4], bytes(imagecodecs.brotli_decode(body[4:]))
        found.setdefault(name, body)
    return found
