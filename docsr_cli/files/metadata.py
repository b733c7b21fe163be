"""Carrying dates, captions, authors, copyright and XMP from one format's fields to another's.

Left out are the location, thumbnails, docsr's own stamp, and what describes pixels that no longer exist.
"""

import io
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from xml.dom import minidom

from PIL import ExifTags, Image, TiffTags

from docsr_cli.files.exif import Tags, read_tags
from docsr_cli.image.page import Dpi, Header, Metadata, Orientation, known_dpi

Tag = ExifTags.Base
TEXT_TAGS = {  # the same in TIFF and EXIF
    "Title": Tag.DocumentName,
    "Description": Tag.ImageDescription,
    "Make": Tag.Make,
    "Model": Tag.Model,
    "Page Name": Tag.PageName,
    "Software": Tag.Software,
    "Creation Time": Tag.DateTime,
    "Author": Tag.Artist,
    "Host Computer": Tag.HostComputer,
    "Copyright": Tag.Copyright,
}
WINDOWS_TAGS = {
    "Windows Title": Tag.XPTitle,
    "Windows Comment": Tag.XPComment,
    "Windows Author": Tag.XPAuthor,
    "Keywords": Tag.XPKeywords,
    "Subject": Tag.XPSubject,
}
EXIF_TAGS = (
    Tag.ExifVersion,
    Tag.DateTimeOriginal,
    Tag.DateTimeDigitized,
    Tag.OffsetTime,
    Tag.OffsetTimeOriginal,
    Tag.OffsetTimeDigitized,
    Tag.SubsecTime,
    Tag.SubsecTimeOriginal,
    Tag.SubsecTimeDigitized,
    Tag.UserComment,
    Tag.ImageUniqueID,
    Tag.CameraOwnerName,
)
RAW_TAGS = (Tag.ExifVersion, Tag.UserComment)  # the others are text
GEOMETRY_TAGS = (Tag.Orientation, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)
READ_TAGS = {*TEXT_TAGS.values(), *WINDOWS_TAGS.values(), *EXIF_TAGS, *GEOMETRY_TAGS}
TiffTags.TAGS_V2_GROUPS[Tag.ExifOffset] |= {  # Pillow would guess their types from their values
    tag: TiffTags.TagInfo(tag, tag.name, TiffTags.UNDEFINED if tag in RAW_TAGS else TiffTags.ASCII, 1)
    for tag in EXIF_TAGS
}
UTF_16 = b"UNICODE\0"  # an EXIF comment starts with the name of its encoding
DATE, EXIF_DATE = "Creation Time", "%Y:%m:%d %H:%M:%S"
IPTC_TEXTS = {5: "Title", 80: "Author", 116: "Copyright", 120: "Description"}  # by dataset, in record 2
IPTC_LEFT_OUT = {26, 27, 90, 92, 95, 100, 101, 200, 201, 202}  # places and previews
XMP_LEFT_OUT = {  # patterns for names, by namespace
    "http://ns.adobe.com/exif/1.0/": "GPS.*|Pixel[XY]Dimension",
    "http://ns.adobe.com/tiff/1.0/": "Orientation|Image(Width|Length)|.*Resolution.*|BitsPerSample|Compression",
    "http://ns.adobe.com/xap/1.0/": "Thumbnails|PageInfo",
    "http://ns.adobe.com/photoshop/1.0/": "City|State|Country",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "Location|CountryCode",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "Location.*",
    "http://ns.adobe.com/xmp/note/": ".*",  # these point to previews and depth maps elsewhere in a phone's file
    "http://ns.google.com/photos/1.0/container/": ".*",
    "http://ns.google.com/photos/1.0/image/": ".*",
    "http://ns.adobe.com/hdr-gain-map/1.0/": ".*",
    "http://www.aiim.org/pdfa/ns/id/": ".*",  # a claim about the PDF that the packet was in
}
STAMP = re.compile(r"docsr( .*; content=\w+; (records|fit)=|$)")
STAMP_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/"><xmp:CreatorTool>{}</xmp:CreatorTool>'
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)


@dataclass(frozen=True)
class Fields:
    """A file's metadata as it is stored."""

    exif: bytes | Tags | None = None  # a TIFF structure, or its tags
    xmp: bytes | str | None = None
    iptc: bytes | None = None
    texts: Mapping[str, bytes | str] | None = None


def described(header: Header, fields: Fields, *, is_upright: bool = False) -> Header:
    """The header with its metadata, its orientation, and the tags' resolution unless it has one already.

    `is_upright` says that the decoder turns the pixels itself.
    """
    notes = list(header.notes)
    texts, xmp, iptc = {}, None, None
    with _noting("IPTC", notes):
        datasets = [one for one in _datasets(fields.iptc or b"") if one[0] != 2 or one[1] not in IPTC_LEFT_OUT]
        iptc = b"".join(struct.pack(">3BH", 0x1C, *one[:2], len(one[2])) + one[2] for one in datasets) or None
        texts = {IPTC_TEXTS[one[1]]: _text(one[2]) for one in datasets if one[0] == 2 and one[1] in IPTC_TEXTS}
    tags = fields.exif or Tags()
    if isinstance(tags, bytes):
        tags = read_tags(io.BytesIO(re.sub(rb"^(Exif\0\0)+", b"", tags)), READ_TAGS)
    if not tags.is_intact:
        notes.append("its EXIF is damaged, and some of it is left out")
    with _noting("XMP", notes):
        xmp = _filtered_xmp(fields.xmp) if fields.xmp else None
    found = [(name, _text(tags.stored.get(tag))) for name, tag in TEXT_TAGS.items()]
    found += [(name, _windows_text(tags.stored.get(tag))) for name, tag in WINDOWS_TAGS.items()]
    found += [(name, _text(value)) for name, value in (fields.texts or {}).items()]
    texts |= {name: text for name, text in found if text and not STAMP.match(text)}
    details = ((tag, tags.stored.get(tag, b"")) for tag in EXIF_TAGS)
    exif = {int(tag): one if tag in RAW_TAGS else one.rstrip(b"\0") for tag, one in details if one.strip(b"\0")}
    return replace(
        header,
        stored_dpi=header.stored_dpi or _tagged_dpi(tags.numbers),
        orientation=Orientation.from_exif(None if is_upright else tags.numbers.get(Tag.Orientation)),
        metadata=Metadata(texts, exif, xmp, iptc, tags.is_big_endian),
        notes=tuple(notes),
    )


def parse_date(text: str) -> datetime | None:
    """Read a date as EXIF, ISO 8601 or RFC 1123 write it. PNG allows any text."""
    from email.utils import parsedate_to_datetime

    with suppress(ValueError):
        return datetime.fromisoformat(re.sub(r"^(\d{4})[:/.](\d\d)[:/.]", r"\1-\2-", text))
    with suppress(ValueError):
        return parsedate_to_datetime(text if ":" in text else f"{text} 00:00")
    return None


def to_tags(metadata: Metadata, dpi: Dpi | None = None, *, is_big_endian: bool = False) -> dict[int, Any]:
    """TIFF and EXIF tags for a structure of this byte order. Text is UTF-8, as their readers have come to expect."""
    texts, exif = dict(metadata.texts), dict(metadata.exif)
    if DATE in texts and (date := parse_date(texts.pop(DATE))):
        texts[DATE] = date.strftime(EXIF_DATE)
        exif |= {Tag.OffsetTime: date.strftime("%:z").encode()} if date.tzinfo else {}
    if is_big_endian != metadata.is_big_endian and (comment := exif.get(Tag.UserComment, b"")).startswith(UTF_16):
        exif[Tag.UserComment] = UTF_16 + re.sub(b"(?s)(.)(.)", rb"\2\1", comment.removeprefix(UTF_16))
    tags: dict[int, Any] = {tag: texts[name].encode() for name, tag in TEXT_TAGS.items() if name in texts}
    tags |= {tag: f"{texts[name]}\0".encode("utf-16-le") for name, tag in WINDOWS_TAGS.items() if name in texts}
    if metadata.orientation != Orientation():
        tags[Tag.Orientation] = next(code for code in range(9) if Orientation.from_exif(code) == metadata.orientation)
    if dpi:
        tags |= {Tag.XResolution: float(dpi[0]), Tag.YResolution: float(dpi[1]), Tag.ResolutionUnit: 2}
    return tags | ({Tag.ExifOffset: exif} if exif else {})


def to_exif(metadata: Metadata, dpi: Dpi | None = None) -> bytes:
    """A TIFF structure, without JPEG's prefix; empty if there is nothing to say."""
    exif = Image.Exif()
    exif.endian = ">" if metadata.is_big_endian else "<"
    exif.update(to_tags(metadata, dpi, is_big_endian=metadata.is_big_endian))
    return exif.tobytes().removeprefix(b"Exif\0\0") if len(exif) else b""


def xmp_and_stamp(metadata: Metadata, stamp_line: str) -> tuple[bytes, bytes]:
    """The page's own packet and the stamp apart from it; or, if it has none, a packet that holds the stamp."""
    return (
        (metadata.xmp, stamp_line.encode() + bytes(8))
        if metadata.xmp
        else (STAMP_PACKET.format(stamp_line).encode(), b"")
    )


@contextmanager
def _noting(what: str, notes: list[str]) -> Iterator[None]:
    """Parsers raise errors of every type on bad data."""
    try:
        yield
    except Exception:
        notes.append(f"its {what} is damaged, and is left out")


def _datasets(iptc: bytes) -> Iterator[tuple[int, int, bytes]]:
    start = 0
    while iptc[start : start + 1] == b"\x1c":
        record, number, length = struct.unpack_from(">2BH", iptc, start + 1)
        if length & 0x8000:  # only a preview is so long, and it comes last
            return
        start += 5 + length
        yield record, number, iptc[start - length : start]


def _filtered_xmp(packet: bytes | str) -> bytes | None:
    def is_left_out(node: Any) -> bool:
        pattern = XMP_LEFT_OUT.get(node.namespaceURI, "(?i)gps.*")
        return bool(re.fullmatch(pattern, node.localName))

    text = (packet.encode() if isinstance(packet, str) else packet).strip(b"\0 \t\r\n")
    if re.search(rb"<xmp:CreatorTool>docsr [^<]*; seal=", text):  # it holds nothing else
        return None
    root: Any = minidom.parseString(text).documentElement
    for element in root.getElementsByTagName("*"):
        for attribute in filter(is_left_out, list(element.attributes.values())):
            element.removeAttributeNode(attribute)
        if is_left_out(element):
            element.parentNode.removeChild(element)
    return f'<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{root.toxml()}<?xpacket end="w"?>'.encode()


def _text(value: object) -> str:
    """These fields name no encoding, and Pillow takes them all for Latin-1."""
    if not isinstance(value, str | bytes):
        return ""
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return text.replace("\0", " ").strip()


def _windows_text(value: object) -> str:
    return value.decode("utf-16-le", "ignore").strip("\0") if isinstance(value, bytes) else ""


def _tagged_dpi(tags: Mapping[int, float]) -> Dpi | None:
    """Tags state pixels an inch (the default) or a centimetre."""
    across, down, unit = (tags.get(tag) for tag in (Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit))
    per_inch = {None: 1, 2.0: 1, 3.0: 2.54}.get(unit)
    return known_dpi(across * per_inch, (down or across) * per_inch) if across and per_inch else None
