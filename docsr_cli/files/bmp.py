"""Reading and writing BMP. Pillow does neither for the profile that a version 5 header points to."""

import struct
from collections.abc import Sequence
from pathlib import Path

from PIL.BmpImagePlugin import BmpImageFile

from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.pillow import frame_headers, frame_page, opened
from docsr_cli.files.samples import saved_by_pillow
from docsr_cli.image.page import Header, Page

FILE_HEADER, PLAIN_HEADER, V5_HEADER = 14, 40, 124  # bytes
V5_FIELDS = struct.Struct("<16x4s48x3I4x")  # the colour space, the intent, and the profile's offset and length
EMBEDDED_PROFILE, FOR_PICTURES = b"DEBM", 4


def read_headers(blank: Header) -> list[Header]:
    return frame_headers(blank, opened(blank, BmpImageFile))


def read_page(header: Header) -> Page:
    info, icc = header.path.read_bytes()[FILE_HEADER:], None
    if int.from_bytes(info[:4], "little") == V5_HEADER:
        space, _, start, length = V5_FIELDS.unpack_from(info, PLAIN_HEADER)
        icc = info[start : start + length] if space == EMBEDDED_PROFILE else None
    image = opened(header, BmpImageFile)
    image.info["icc_profile"] = icc
    return frame_page(header, image)


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    return EncodedPage.save(page, path, [saved_by_pillow(page, "BMP", dpi=page.dpi or (0, 0))])


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    """BMP has no field for text, so the stamp follows the pixels."""
    (page,) = pages
    data = page.data.read_bytes()
    pixels_at, info, rest = int.from_bytes(data[10:14], "little"), data[FILE_HEADER:54], data[54:]
    if icc := page.icc:
        fields = V5_FIELDS.pack(EMBEDDED_PROFILE, FOR_PICTURES, V5_HEADER + len(rest), len(icc))
        info, rest, pixels_at = struct.pack("<I", V5_HEADER) + info[4:] + fields, rest + icc, pixels_at + len(fields)
    body = info + rest + stamp_line.encode() + bytes(8)
    path.write_bytes(struct.pack("<2sI4xI", b"BM", FILE_HEADER + len(body), pixels_at) + body)
