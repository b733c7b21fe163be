"""Wrapping a compressed page and its stamp as a PNG, JPEG, WebP or JPEG 2000 file."""

import math
import struct
import zlib
from collections.abc import Iterator

from docsr_cli.files.piece import Piece

INCH_METRES = 0.0254
PNG_CHUNK_BYTES = 1 << 20
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/"><xmp:CreatorTool>{}</xmp:CreatorTool>'
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)


def png(piece: Piece, line: str) -> Iterator[bytes]:
    def chunk(name: bytes, body: bytes) -> bytes:
        return len(body).to_bytes(4) + name + body + zlib.crc32(body, zlib.crc32(name)).to_bytes(4)

    colour_type = 2 * (piece.channels == 3) + 4 * piece.has_alpha
    yield b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">II5B", *piece.size, piece.bits, colour_type, 0, 0, 0))
    yield chunk(b"tEXt", b"Software\0" + line.encode())
    if piece.dpi:
        yield chunk(b"pHYs", struct.pack(">IIB", *(round(dpi / INCH_METRES) for dpi in piece.dpi), 1))
    if piece.gamma:
        yield chunk(b"gAMA", round(piece.gamma * 100_000).to_bytes(4))
    if icc := piece.icc:
        yield chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(icc))
    with piece.data.open("rb") as file:
        while block := file.read(PNG_CHUNK_BYTES):
            yield chunk(b"IDAT", block)
    yield chunk(b"IEND", b"")


def jpeg(piece: Piece, line: str) -> Iterator[bytes]:
    """The stamp is a comment after the first segment, which names the flavour of JPEG."""
    data = piece.data.read_bytes()
    split = 4 + int.from_bytes(data[4:6])
    yield from (data[:split], b"\xff\xfe", (len(line) + 2).to_bytes(2), line.encode(), data[split:])


def webp(piece: Piece, line: str) -> Iterator[bytes]:
    """The stamp takes the place of the two-byte XMP chunk that ends the data."""
    packet = XMP.format(line).encode()
    packet += b" " * (len(packet) % 2)
    body = piece.data.read_bytes()[8:-6] + struct.pack("<I", len(packet)) + packet
    yield from (b"RIFF", struct.pack("<I", len(body)), body)


def jp2(piece: Piece, line: str) -> Iterator[bytes]:
    """No encoder at hand writes the boxes for resolution and profile."""

    def box(name: bytes, body: bytes) -> bytes:
        return (len(body) + 8).to_bytes(4) + name + body

    samples = piece.channels + piece.has_alpha
    header = box(b"ihdr", struct.pack(">IIH4B", *piece.size[::-1], samples, piece.bits - 1, 7, 0, 0))
    if icc := piece.icc:
        header += box(b"colr", b"\2\0\0" + icc)
    header += box(b"colr", b"\1\0\0" + {1: 17, 3: 16, 4: 12}[piece.channels].to_bytes(4))
    if piece.has_alpha:
        roles = [(index, 0, index + 1) for index in range(piece.channels)] + [(piece.channels, 1, 0)]
        header += box(b"cdef", samples.to_bytes(2) + b"".join(struct.pack(">3H", *role) for role in roles))
    if piece.dpi:
        across, down = (dpi / INCH_METRES for dpi in piece.dpi)
        power = max(math.ceil(math.log10(max(across, down) / 65535)), 0)  # Pillow misreads a negative one
        fields = struct.pack(">4H2b", round(down / 10**power), 1, round(across / 10**power), 1, power, power)
        header += box(b"res ", box(b"resc", fields))
    yield box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ") + box(b"jp2h", header)
    yield box(b"jp2c", piece.data.read_bytes()) + box(b"xml ", XMP.format(line).encode())
