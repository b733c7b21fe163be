"""Reading and writing JPEG, alone or inside a TIFF or PDF, and telling when it has lost data."""

import io
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from docsr_cli.files.encoded import Compression, EncodedPage
from docsr_cli.files.metadata import Fields, described, to_exif, to_tags
from docsr_cli.files.samples import from_pillow, saved_by_pillow, unsupported
from docsr_cli.image.page import Header, Page, known_dpi

# Quality and chroma sampling: the first, unless a PDF or TIFF would then grow faster than its pixels.
SETTINGS = ((95, "4:4:4"), (90, "4:4:4"), (90, "4:2:0"), (85, "4:2:0"), (75, "4:2:0"), (60, "4:2:0"), (45, "4:2:0"))
FULL_CHROMA_QUALITY = 90  # a --quality below it also halves the chroma, as encoders usually do
START, END = b"\xff\xd8", b"\xff\xd9"
TABLES, SCAN, LINE_COUNT, COMMENT = 0xC4, 0xDA, 0xDC, 0xFE
APP0, APP1, APP2, APP13, APP14, APP15 = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xEF
FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, 0xC5, 0xC6, 0xC7, 0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF}
SEQUENTIAL = {0xC0, 0xC1}
PROGRESSIVE = 0xC2
MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # restarts belong to the coded data
RESTART = re.compile(rb"\xff[\xd0-\xd7]")
STRAY_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w+)")  # these two are libjpeg's words
LOSSES = re.compile("missing|premature|bad huffman|bad arithmetic|instead of|inconsistent progression", re.IGNORECASE)
JFIF, EXIF, XMP = b"JFIF\0", b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
ICC, PHOTOSHOP, IPTC = b"ICC_PROFILE\0", b"Photoshop 3.0\0", b"8BIM\4\4"
LONGEST_BODY = 65533
TALLEST = 65500  # a sheet feeder that does not know the height yet writes 0, or more than this
HOLE = bytes(64)  # so many zeros in the coded data are a blank area or a hole, and only a hole leaves bytes over
FILLER = bytes(range(0x55, 0x95))  # any bytes that are no marker
INNER_HOLE = re.compile(rb"(?<!\0)\0{256,}+[^\xff]")  # padding is followed by a marker


@dataclass(frozen=True)
class Segment:
    marker: int
    body: bytes
    coded: bytes = b""  # what follows the header of a scan

    def __bytes__(self) -> bytes:
        return struct.pack(">2BH", 0xFF, self.marker, len(self.body) + 2) + self.body + self.coded


def read_headers(blank: Header) -> list[Header]:
    """A JPEG's further frames are previews."""
    data = blank.path.read_bytes()
    segments = list(_segments(data))
    unit, across, down = struct.unpack_from(">B2H", b"".join(_bodies(segments, APP0, JFIF)).ljust(7, b"\0"), 2)
    per_inch = {1: 1, 2: 2.54}.get(unit, 0)
    dpi = known_dpi(across * per_inch, down * per_inch)
    fields = Fields(
        next(_bodies(segments, APP1, EXIF), None),
        next(_bodies(segments, APP1, XMP), None),
        _iptc(b"".join(_bodies(segments, APP13, PHOTOSHOP))),
        {"Comment": b"\n".join(_bodies(segments, COMMENT, b""))},
    )
    is_measured = 0 < _frame(segments)[0][1] <= TALLEST or any(one.marker == LINE_COUNT for one in segments)
    if not is_measured and segments[-1].coded + END not in data:
        raise ValueError("it has neither a height nor an end")
    size, _ = _frame(_essentials(segments))
    return [described(replace(blank, stored_size=size, stored_dpi=dpi, coding="lossy"), fields)]


def read_page(header: Header) -> Page:
    data = header.path.read_bytes()
    icc = b"".join(part[2:] for part in sorted(_bodies(list(_segments(data)), APP2, ICC)))
    return replace(decode(data), icc=icc or None)


def read_stream(header: Header) -> tuple[str, bytes]:
    return "jpeg", bare(header.path.read_bytes())


def decode(data: bytes, height: int | None = None) -> Page:
    """CMYK is taken to be stored inverted. `height` is the one that a container states."""
    return from_pillow(JpegImageFile(io.BytesIO(checked(data, height))))


def checked(data: bytes, height: int | None = None) -> bytes:
    """The bare JPEG, or ValueError if it has lost data. libjpeg only warns of that, and fills the gap with grey."""
    stored = list(_segments(data))
    segments = _essentials(stored, height)
    complaint = _complaint(segments)
    if stray := STRAY_BYTES.search(complaint):
        is_cropped = _frame(segments)[0][1] < _frame(stored)[0][1] and not _complaint(stored)
        complaint = "" if is_cropped else _behind_stray_bytes(segments, int(stray[1]), stray[2])
    if _zeros_are_noise(segments) and any(INNER_HOLE.search(one.coded) for one in segments if HOLE in one.coded):
        complaint = "a part of it is missing"
    if LOSSES.search(complaint):
        raise ValueError(f"its JPEG data has lost pixels: {complaint.rpartition(': ')[2]}")
    return _joined(segments)


def bare(data: bytes, height: int | None = None) -> bytes:
    """The same pixels, without metadata, previews or stray bytes."""
    return _joined(_essentials(list(_segments(data)), height))


def attempts(page: Page, compression: Compression) -> Iterator[bytes]:
    """The page as a JPEG at each quality that is allowed, the best first."""
    chosen = compression.quality
    settings = [(chosen, "4:4:4" if chosen >= FULL_CHROMA_QUALITY else "4:2:0")] if chosen else SETTINGS
    for quality, chroma in settings:
        yield saved_by_pillow(page, "JPEG", quality=quality, subsampling=chroma if page.channels == 3 else "4:4:4")


def is_common(data: bytes) -> bool:
    """Whether every decoder reads it, as a PDF requires: arithmetic and lossless coding are rare."""
    return _frame(list(_segments(data)))[1] in (*SEQUENTIAL, PROGRESSIVE)


def chroma_sampling(data: bytes) -> tuple[int, int] | None:
    """The pixels across and down that share a colour. None unless it is sequential grey or YCbCr, as TIFF's is."""
    segments = list(_segments(data))
    frame = next(one for one in segments if one.marker in FRAMES)
    names, (luma, *chroma) = frame.body[6::3], frame.body[7::3]
    is_rgb = names == b"RGB" or any(body[6:7] == b"\0" for body in _bodies(segments, APP14, b"Adobe"))
    if frame.marker not in SEQUENTIAL or (chroma and (is_rgb or chroma != [0x11, 0x11])):
        return None
    return divmod(luma, 16) if luma in (0x11, 0x21, 0x22, 0x41, 0x42) and (chroma or luma == 0x11) else None


def encode(page: Page, path: Path, compression: Compression) -> EncodedPage:
    return EncodedPage.save(page, path, [next(attempts(page, compression))])


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    (page,) = pages
    coded = list(_segments(page.data.read_bytes()))
    is_jfif = any(one.marker == APP0 for one in coded)  # it also says that the colours are YCbCr
    density = (1, *(min(round(dpi), 65535) for dpi in page.dpi)) if page.dpi else (0, 1, 1)
    metadata, icc, room = page.metadata, page.icc or b"", LONGEST_BODY - len(ICC) - 2
    exif, iptc = to_exif(metadata, page.dpi) if to_tags(metadata) or not is_jfif else b"", metadata.iptc or b""
    parts = [icc[start : start + room] for start in range(0, len(icc), room)]
    bodies = [
        (APP0, is_jfif and JFIF + struct.pack(">3B2H2B", 1, 1, *density, 0, 0)),
        (APP1, exif and EXIF + exif),
        (APP15, b"docsr\0" + stamp_line.encode()) if "Comment" in metadata.texts else (COMMENT, stamp_line.encode()),
        (APP1, metadata.xmp and XMP + metadata.xmp),
        *((APP2, ICC + bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)),
        (APP13, iptc and PHOTOSHOP + IPTC + bytes(2) + len(iptc).to_bytes(4) + iptc + bytes(len(iptc) % 2)),
        (COMMENT, metadata.texts.get("Comment", "").encode()),
    ]
    described = [Segment(marker, body) for marker, body in bodies if body and len(body) <= LONGEST_BODY]
    path.write_bytes(_joined(described + [one for one in coded if one.marker != APP0]))


def _segments(data: bytes) -> Iterator[Segment]:
    found = MARKER.search(data, len(START))
    while found and found[0] != END:
        start = found.end()
        end = start + max(int.from_bytes(data[start : start + 2]), 2)
        marker, found = found[0][1], MARKER.search(data, end)
        coded = data[end : found.start() if found else None] if marker == SCAN else b""
        yield Segment(marker, data[start + 2 : end], coded)


def _joined(segments: list[Segment]) -> bytes:
    return b"".join([START, *map(bytes, segments), END])


def _bodies(segments: list[Segment], marker: int, prefix: bytes) -> Iterator[bytes]:
    return (one.body[len(prefix) :] for one in segments if one.marker == marker and one.body.startswith(prefix))


def _iptc(resources: bytes) -> bytes | None:
    _, found, rest = resources.partition(IPTC)
    start = (rest[0] + 2) // 2 * 2 + 4 if rest else 0  # past the resource's padded name and its length
    return rest[start : start + int.from_bytes(rest[start - 4 : start])] if found else None


def _frame(segments: list[Segment]) -> tuple[tuple[int, int], int]:
    """The size and the coding process."""
    frame = next((one for one in segments if one.marker in FRAMES), None)
    if frame is None or not any(one.marker == SCAN for one in segments):
        raise ValueError("its JPEG data has no pixels")
    bits, height, width = struct.unpack_from(">B2H", frame.body)
    if bits != 8:
        raise unsupported(f"{bits}-bit JPEG")
    return (width, height), frame.marker


def _essentials(segments: list[Segment], height: int | None = None) -> list[Segment]:
    """What a decoder needs, with the true height, and with nothing harmless that libjpeg would complain of first."""
    (_, stated), process = _frame(segments)
    kept = []
    for one in segments:
        if one.marker == APP0 and one.body.startswith(JFIF):
            kept.append(Segment(APP0, JFIF + struct.pack(">3B2H2B", 1, 1, 0, 1, 1, 0, 0)))
        elif one.marker == SCAN and process in SEQUENTIAL:  # some phones leave these constants at zero
            kept.append(replace(one, body=one.body[:-3] + b"\0\x3f\0"))
        elif one.marker == APP14 or (one.marker < APP0 and one.marker != LINE_COUNT):
            kept.append(one)
    height = next((int.from_bytes(one.body) for one in segments if one.marker == LINE_COUNT), None) or height
    if 0 < stated <= TALLEST and not (height and height < stated):
        return kept
    return _with_height(kept, height or _rows_present(kept))


def _with_height(segments: list[Segment], height: int) -> list[Segment]:
    return [
        replace(one, body=one.body[:1] + height.to_bytes(2) + one.body[3:]) if one.marker in FRAMES else one
        for one in segments
    ]


def _rows_present(segments: list[Segment]) -> int:
    """The height of a page that never states one: the most rows of blocks that its data fills."""

    def is_too_tall(height: int) -> bool:
        complaint = _complaint(_with_height(segments, height))
        return bool(complaint) and not STRAY_BYTES.search(complaint)

    heights = range(8, TALLEST, 8)
    return heights[max(bisect_left(heights, True, key=is_too_tall) - 1, 0)]


def _complaint(segments: list[Segment]) -> str:
    """libjpeg's first warning or error, from a decoding at an eighth of the size."""
    is_cmyk = next(one for one in segments if one.marker in FRAMES).body[5] == 4
    try:
        simplejpeg.decode_jpeg(_joined(segments), "CMYK" if is_cmyk else "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        return _shortage(segments) if "subsampling" in str(error).lower() else str(error)
    return ""


def _shortage(segments: list[Segment]) -> str:
    """For the samplings that TurboJPEG refuses. A scan is whole if what follows it changes no pixel."""
    filler = b"".join(FILLER + bytes([0xFF, restart]) for restart in range(0xD0, 0xD8)) + FILLER
    padded = [replace(one, coded=one.coded + filler) if one.marker == SCAN else one for one in segments]
    try:
        plain, other = (JpegImageFile(io.BytesIO(_joined(one))).tobytes() for one in (segments, padded))
    except OSError as error:
        return str(error)
    return "" if plain == other and not _skips_restarts(segments) else "a part of it is missing"


def _skips_restarts(segments: list[Segment]) -> bool:
    restarts = (pair for one in segments for pair in enumerate(RESTART.findall(one.coded)))
    return any(found[1] != 0xD0 + number % 8 for number, found in restarts)  # they count from 0 to 7


def _zeros_are_noise(segments: list[Segment]) -> bool:
    """Whether zero bits stand for anything but the end of a block, so that no blank area is coded as a run of them."""
    tables = b"".join(_bodies(segments, TABLES, b""))
    while len(tables) > 17 and tables[0] != 0x10:  # the first for AC coefficients: its class, 16 counts, its symbols
        tables = tables[17 + sum(tables[1:17]) :]
    return _frame(segments)[1] in SEQUENTIAL and len(tables) > 17 and tables[17] != 0


def _behind_stray_bytes(segments: list[Segment], count: int, marker: str) -> str:
    """libjpeg gives only its first complaint. Bytes that it skips are padding, unless a loss put it out of step."""
    scans = [one for one in segments if one.marker == SCAN]
    has_hole = any(HOLE in one.coded[: -count - 8] for one in scans)
    has_merged_scans = len(scans) > 1 and count > len(HOLE) and not scans[-1].coded.endswith(HOLE)
    if _skips_restarts(scans) or has_hole or has_merged_scans:
        return "a part of it is missing"
    last = segments[-1]
    return _complaint([*segments[:-1], replace(last, coded=last.coded[:-count])]) if marker == "d9" else ""
