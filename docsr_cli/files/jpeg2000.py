"""Reading and writing JPEG 2000. OpenJPEG codes the samples; no binding of it reads or writes all the boxes."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np

from docsr_cli.files.boxes import box, boxes
from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.metadata import Fields, described, to_exif, xmp_and_stamp
from docsr_cli.files.samples import from_samples, full_range, saved_by_pillow, to_samples, unsupported
from docsr_cli.image.page import INCH_METRES, Dpi, Header, Page, known_dpi

CODESTREAM = b"\xff\x4f\xff\x51"
GREY, SRGB, SYCC, CMYK = 17, 16, 18, 12  # enumerated colour spaces
XMP_UUID, EXIF_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac"), b"JpgTiffExif->JP2"
STAMP_UUID = bytes.fromhex("5f0c9a6e3b7d4e21a8d4c1f27b90e635")
LOSSLESS_BITS = 1  # a pixel; a scan in fewer was cut to a rate, even if its wavelet is the reversible one


def read_headers(blank: Header) -> list[Header]:
    data = blank.path.read_bytes()
    codestream, found = _parsed(data)
    fields = Fields(found.get(EXIF_UUID), found.get(XMP_UUID) or found.get(b"xml "))
    header = replace(blank, stored_size=_size(codestream), stored_dpi=_dpi(dict(boxes(found.get(b"res ", b"")))))
    return [described(replace(header, coding="lossy" if is_lossy(data) else "lossless"), fields)]


def read_page(header: Header) -> Page:
    return decode(header.path.read_bytes())


def is_lossy(data: bytes) -> bool:
    codestream, _ = _parsed(data)
    style = codestream.index(b"\xff\x52", 4 + int.from_bytes(codestream[4:6]))
    return codestream[style + 13] == 0 or 8 * len(codestream) < LOSSLESS_BITS * math.prod(_size(codestream))


def decode(data: bytes) -> Page:
    codestream, found = _parsed(data)
    colour = found.get(b"colr", b"\1")
    icc, space = (colour[3:], None) if colour[0] in (2, 3) else (None, int.from_bytes(colour[3:7]) or None)
    if space not in (None, GREY, SRGB, SYCC, CMYK):
        raise unsupported(f"the JPEG 2000 colour space number {space}")
    components = [codestream[start : start + 3] for start in range(42, 42 + 3 * codestream[41], 3)]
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
    if compression.lossy and page.bits == 8 and page.alpha is None:
        rate = max(samples.size / compression.budget, 1)
        data = saved_by_pillow(page, "JPEG2000", no_jp2=True, irreversible=True, mct=1, quality_layers=[rate])
    else:
        data = bytes(imagecodecs.jpeg2k_encode(samples, codecformat="j2k", reversible=True, planar=False, numthreads=1))
    return EncodedPage.save(page, path, [data])


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    (page,) = pages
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
    xmp, stamp = xmp_and_stamp(page.metadata, stamp_line)
    extras = {EXIF_UUID: to_exif(page.metadata), XMP_UUID: xmp, STAMP_UUID: stamp}
    with path.open("wb") as file:
        file.write(box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ") + box(b"jp2h", header))
        file.writelines(box(b"uuid", name + body) for name, body in extras.items() if body)
        file.write(box(b"jp2c", page.data.read_bytes()))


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
