"""Writing a PDF: a copy with its scanned images replaced, or a new one with a page for each image."""

import hashlib
import io
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pikepdf
from pikepdf import Dictionary, Name

from docsr_cli.files.pdf_reading import POINTS_AN_INCH, base_space, channels_of, opened
from docsr_cli.files.piece import Piece
from docsr_cli.files.stamp import Stamp, seal

ASSUMED_DPI = 300  # a PDF page must have a size, even if the scan's is unknown
SPACES = {1: Name.DeviceGray, 3: Name.DeviceRGB, 4: Name.DeviceCMYK}
CODING_KEYS = {"/Length", "/DL", "/Filter", "/DecodeParms", "/Decode", "/ColorSpace", "/Alternates"}


def write(pieces: Sequence[Piece], stamp: Stamp, path: Path) -> None:
    with pikepdf.new() as pdf:
        profiles: dict[bytes, pikepdf.Array] = {}
        for piece in pieces:
            image = pdf.make_stream(b"", Type=Name.XObject, Subtype=Name.Image)
            if icc := piece.icc:
                key = hashlib.sha256(icc).digest()
                if key not in profiles:
                    profiles[key] = pikepdf.Array([Name.ICCBased, pdf.make_stream(icc, N=piece.channels)])
                image.ColorSpace = profiles[key]
            _fill(pdf, image, piece)
            dpi = piece.dpi or (ASSUMED_DPI, ASSUMED_DPI)
            width, height = (round(piece.size[axis] / dpi[axis] * POINTS_AN_INCH, 4) for axis in (0, 1))
            page = Dictionary(
                Type=Name.Page,
                MediaBox=[0, 0, width, height],
                Resources=Dictionary(XObject=Dictionary(Scan=image)),
                Contents=pdf.make_stream(f"q {width:.4f} 0 0 {height:.4f} 0 0 cm /Scan Do Q".encode()),
            )
            pdf.pages.append(pikepdf.Page(page))
        save(pdf, stamp, path, min_version="1.5")


def replace_images(source: Path, pieces: Mapping[tuple[int, int], Piece], stamp: Stamp, path: Path) -> list[str]:
    """Copy `source` with new data in the image objects that `pieces` names. Returns notes for the user."""
    with opened(source) as pdf:
        for address, piece in pieces.items():
            _fill(pdf, pdf.get_object(address), piece)
        was_signed = _remove_signatures(pdf)
        save(pdf, stamp, path, encryption=pdf.is_encrypted)
    seal(path)
    return ["the PDF was signed; its copy is unsigned"] * was_signed


def _fill(pdf: pikepdf.Pdf, image: Any, piece: Piece) -> None:
    """Give an image object the piece's pixels. Its masks, intent and other entries stay."""
    entries = {key: value for key, value in image.items() if key not in CODING_KEYS}
    if not image.get("/ImageMask", False):
        space = base_space(image)
        entries["/ColorSpace"] = space if channels_of(space) == piece.channels else SPACES[piece.channels]
    if piece.has_alpha:
        mask = pdf.make_stream(b"", Type=Name.XObject, Subtype=Name.Image)
        _fill(pdf, mask, Piece(piece.alpha_file, piece.size, None, 1, piece.bits))
        entries["/SMask"] = mask
    _attach(pdf, image, piece.data)
    for key, value in (entries | _coding(piece)).items():
        image[key] = value


def _coding(piece: Piece) -> dict[str, object]:
    width, height = piece.size
    entries: dict[str, object] = {"/Width": width, "/Height": height, "/BitsPerComponent": piece.bits}
    if filters := [Name(name) for name in piece.jpeg_filters]:
        entries["/Filter"] = filters if len(filters) > 1 else filters[0]
        return entries | ({"/Decode": [1, 0] * 4} if piece.channels == 4 else {})  # a JPEG stores CMYK inverted
    if piece.bits == 1:
        return entries | {"/Filter": Name.CCITTFaxDecode, "/DecodeParms": Dictionary(K=-1, Columns=width, Rows=height)}
    rows = Dictionary(Predictor=12, Colors=piece.channels, BitsPerComponent=piece.bits, Columns=width)
    return entries | {"/Filter": Name.FlateDecode, "/DecodeParms": rows}


def _attach(pdf: pikepdf.Pdf, stream: Any, data: Path) -> None:
    """Empty the stream's dictionary and have its data read from a file while saving, so that no page is held."""
    objects = {"obj:{} {} R".format(*stream.objgen): {"stream": {"dict": {}, "datafile": str(data)}}}
    update = json.dumps({"qpdf": [{"jsonversion": 2}, objects]}, ensure_ascii=False)
    pdf.update_from_qpdf_json(io.BytesIO(os.fsencode(update)))


def _remove_signatures(pdf: Any) -> bool:
    """A signature covers the original's bytes, so in a copy it would show as forged."""
    form = pdf.Root.get("/AcroForm", {})
    fields, seen, was_signed = list(form.get("/Fields", [])), set(), False
    while fields:
        field = fields.pop()
        if not isinstance(field, Dictionary) or (field.is_indirect and field.objgen in seen):
            continue
        seen.add(field.objgen)
        fields.extend(list[Any](field.get("/Kids", pikepdf.Array())))
        value = field.get("/V")
        if isinstance(value, Dictionary) and (field.get("/FT") == Name.Sig or "/ByteRange" in value):
            del field["/V"]
            was_signed = True
    if "/Perms" in pdf.Root:
        del pdf.Root["/Perms"]
        was_signed = True
    if was_signed and "/SigFlags" in form:
        del form["/SigFlags"]
    return was_signed


def save(pdf: pikepdf.Pdf, stamp: Stamp, path: Path, **options: Any) -> None:
    pdf.docinfo["/Docsr"] = str(stamp)
    pdf.trailer["/Docsr"] = stamp.unsealed  # the trailer is never encrypted or compressed
    with path.open("wb") as file:
        pdf.save(file, fix_metadata_version=False, **options)
