"""Reading and writing JPEG 2000. OpenJPEG codes the samples; no binding of it reads or writes all the boxes."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from docsr_cli.files.boxes import box, boxes
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.metadata import Fields, described, to_exif, xmp_and_stamp
from docsr_cli.files.samples import from_samples, full_range, to_samples, unsupported
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import INCH_METRES, Coding, Dpi, Header, Page, known_dpi

CODESTREAM = b"\xff\x4f\xff\x51"
GREY, SRGB, SYCC, CMYK = 17, 16, 18, 12  # enumerated colour spaces
XMP_UUID, EXIF_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac"), b"JpgTiffExif->JP2"
STAMP_UUID = bytes.fromhex("5f0c9a6e3b7d4e21a8d4c1f27b90e635")
LOSSLESS_BITS = 1  # a pixel; a scan in fewer was cut to a rate, even if its wavelet is the reversible one
LOSSLESS_SPREAD = 1.1  # how much larger one encoder's lossless code may be than another's


def read_headers(blank: Header) -> list[Header]:
    data = blank.path.read_bytes()
    codestream, found = _parsed(data)
    fields = Fields(found.get(EXIF_UUID), found.get(XMP_UUID) or found.get(b"xml "))
    header = replace(blank, stored_size=_size(codestream), stored_dpi=_dpi(dict(boxes(found.get(b"res ", b"")))))
    return [described(replace(header, coding=coding(data)), fields)]


def read_page(header: Header) -> Page:
    return decode(header.path.read_bytes())


def read_stream(header: Header) -> tuple[str, bytes]:
    return "jpx", header.path.read_bytes()


def coding(data: bytes) -> Coding:
    codestream, _ = _parsed(data)
    is_too_short = 8 * len(codestream) < LOSSLESS_BITS * math.prod(_size(codestream))
    return "lossy" if is_too_short or not imagecodecs.jpeg2k_info(codestream)["reversible"] else "reversible"


def is_cut_to_rate(data: bytes) -> bool:
    """Whether the reversible wavelet's last bits were left off. Coding the same pixels without loss then takes more."""
    codestream, _ = _parsed(data)
    samples = imagecodecs.jpeg2k_decode(codestream, keepcolorspace=True)
    return len(_code(samples, reversible=True)) > LOSSLESS_SPREAD * len(codestream)


def plain_codestream(data: bytes) -> bytes | None:
    """The codestream, if all its channels are whole, unsigned and of 8 or 16 bits."""
    codestream, _ = _parsed(data)
    return codestream if set(_components(codestream)) in ({b"\7\1\1"}, {b"\x0f\1\1"}) else None


def decode(data: bytes) -> Page:
    codestream, found = _parsed(data)
    colour = found.get(b"colr", b"\1")
    icc, space = (colour[3:], None) if colour[0] in (2, 3) else (None, int.from_bytes(colour[3:7]) or None)
    if space not in (None, GREY, SRGB, SYCC, CMYK):
        raise unsupported(f"the JPEG 2000 colour space number {space}")
    components = _components(codestream)
    depths = found[b"pclr"][3 : 3 + found[b"pclr"][2]] if b"pclr" in found else [one[0] for one in components]
    bits = (depths[0] & 0x7F) + 1
    if bits > 16 or len(set(depths)) > 1:
        raise unsupported("JPEG 2000 with over 16 bits, or with channels of different depths")
    samples = np.atleast_3d(imagecodecs.jpeg2k_decode(data))  # it applies a palette, sYCC and the channels' order
    if samples.dtype.kind == "i":
        samples = (samples.astype(np.int32) + 2 ** (bits - 1)).astype(np.uint16)
    if bits == 1 and samples.shape[2] == 1:
        return Page(samples[..., 0] > 0)
    is_cmyk = space == CMYK or (icc or b"")[16:20] == b"CMYK"
    return from_samples(full_range(samples, 2**bits - 1), 4 if is_cmyk else 1 if samples.shape[2] < 3 else 3, icc)


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    samples = to_samples(page)
    ratio = samples.nbytes / compression.budget
    options = {"reversible": False, "ratio": ratio} if compression.lossy and ratio > 1 else {"reversible": True}
    return EncodedPage.save(page, path, [_code(samples, **options)])


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    (page,) = pages
    xmp, stamp = xmp_and_stamp(page.metadata, stamp_line)
    path.write_bytes(wrap(page, {EXIF_UUID: to_exif(page.metadata), XMP_UUID: xmp, STAMP_UUID: stamp}))


def wrap(page: EncodedPage, extras: Mapping[bytes, bytes] | None = None) -> bytes:
    """A JP2 file around the page's codestream, with a box for each of the `extras`, by UUID."""
    samples = page.channels + page.has_alpha
    header = box(b"ihdr", struct.pack(">IIH4B", *page.size[::-1], samples, page.bits - 1, 7, 0, 0))
    if icc := page.icc:
        header += box(b"colr", b"\2\0\0" + icc)
    header += box(b"colr", b"\1\0\0" + (GREY if page.channels == 1 else SRGB).to_bytes(4))
    if page.has_alpha:
        roles = [(index, 0, index + 1) for index in range(page.channels)] + [(page.channels, 1, 0)]
        header += box(b"cdef", samples.to_bytes(2) + b"".join(struct.pack(">3H", *role) for role in roles))
    if page.dpi:
        across, down = (dpi / INCH_METRES for dpi in page.dpi)
        power = max(math.ceil(math.log10(max(across, down) / 65535)), 0)  # Pillow misreads a negative one
        fields = struct.pack(">4H2b", round(down / 10**power), 1, round(across / 10**power), 1, power, power)
        header += box(b"res ", box(b"resc", fields))
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ") + box(b"jp2h", header)
    described = (box(b"uuid", name + body) for name, body in (extras or {}).items() if body)
    return b"".join([start, *described, box(b"jp2c", page.data.read_bytes())])


def _code(samples: Plane, **options: Any) -> bytes:
    return bytes(imagecodecs.jpeg2k_encode(samples, codecformat="j2k", planar=False, numthreads=1, **options))


def _components(codestream: bytes) -> list[bytes]:
    """Each one's depth, and its sampling across and down."""
    return [codestream[start : start + 3] for start in range(42, 42 + 3 * codestream[41], 3)]


def _parsed(data: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    """The codestream, and the first of each other box by its name or UUID."""
    if data.startswith(CODESTREAM):
        return data, {}
    found: dict[bytes, bytes] = {}
    for outer in boxes(data):
        for name, body in boxes(outer[1]) if outer[0] == b"jp2h" else [outer]:
            found.setdefault(*((body[:16], body[16:]) if name == b"uuid" else (name, body)))
    if not found.get(b"jp2c", b"").startswith(CODESTREAM):
        raise ValueError("its JPEG 2000 data has no pixels")
    return found[b"jp2c"], found


def _size(codestream: bytes) -> tuple[int, int]:
    right, bottom, left, top = struct.unpack_from(">4I", codestream, 8)
    return right - left, bottom - top


def _dpi(resolutions: dict[bytes, bytes]) -> Dpi | None:
    """That of capture, or else that for display."""
    for name in (b"resc", b"resd"):
        down, per_down, across, per_across, *powers = struct.unpack(">4H2b", resolutions.get(name, bytes(10)))
        if per_down and per_across:
            per_metre = across / per_across * 10 ** powers[1], down / per_down * 10 ** powers[0]
            return known_dpi(*(INCH_METRES * value for value in per_metre))
    return None
