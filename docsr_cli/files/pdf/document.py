"""Opening a PDF, and what it says about itself."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pikepdf
from pikepdf.models.metadata import decode_pdf_date, encode_pdf_date
from PIL.ExifTags import Base as Tag

from docsr_cli.errors import DocsrError
from docsr_cli.files.kept_open import KeptOpen
from docsr_cli.files.metadata import DATE, Fields, parse_date
from docsr_cli.image.page import Metadata

INFO_TEXTS = {"/Title": "Title", "/Author": "Author", "/Subject": "Description", "/Keywords": "Keywords"}
INFO_TEXTS |= {"/Creator": "Software", "/Copyright": "Copyright", "/Comment": "Comment"}
END_MARK = re.compile(rb"%%EOF|startxref\s+\d+\s")
TAIL_BYTES = 1 << 16


@contextmanager
def opened(path: Path) -> Iterator[pikepdf.Pdf]:
    try:
        # pikepdf is given no name, since it takes only those that are UTF-8
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as file, pikepdf.open(file) as pdf:
            _mend_info(pdf)
            yield pdf
    except pikepdf.PasswordError as error:
        raise DocsrError("the PDF needs a password; remove it first, for example with qpdf --decrypt") from error
    except pikepdf.PdfError as error:
        raise ValueError(str(error).rpartition(": ")[2]) from error


kept_open = KeptOpen(opened)


def entries_of(value: Any) -> dict[str, Any]:
    """Those of a dictionary. Viewers take anything else in its place for an empty one."""
    return dict(value.items()) if isinstance(value, pikepdf.Dictionary) else {}


def items_of(value: Any) -> list[Any]:
    return list(value) if isinstance(value, pikepdf.Array) else []


def describe_protection(pdf: pikepdf.Pdf) -> str | None:
    """Its encryption and restrictions in words, which are the same where those are."""
    if not pdf.is_encrypted:
        return None
    cipher = "AES" if "aes" in pdf.encryption.stream_method.name else "RC4"
    barred = [name.replace("_", " ") for name, is_allowed in pdf.allow._asdict().items() if not is_allowed]
    return f"{pdf.encryption.bits}-bit {cipher} encryption that bars {', '.join(barred) or 'nothing'}"


def list_extras(pdf: pikepdf.Pdf) -> list[str]:
    """What the document has that a file of its pages' pixels lacks."""
    names, form = (entries_of(pdf.Root.get(key)) for key in ("/Names", "/AcroForm"))
    found = {
        "bookmarks": "/First" in entries_of(pdf.Root.get("/Outlines")),
        "page labels": "/PageLabels" in pdf.Root,
        "attachments": "/EmbeddedFiles" in names and len(pdf.attachments) > 0,
        "XFA form data": "/XFA" in form,
        "signature": "/Perms" in pdf.Root or form.get("/SigFlags") == 3,
    }
    return [what for what, is_there in found.items() if is_there]


def check_end(path: Path) -> None:
    """qpdf would rebuild what it can of a file that is cut short, and drop the other pages."""
    with path.open("rb") as file:
        end, tail = file.seek(0, os.SEEK_END), b""
        while end and len(tail) < TAIL_BYTES:  # copiers and transfers pad files with zeros
            start = file.seek(max(end - TAIL_BYTES, 0))
            tail, end = (file.read(end - start) + tail).rstrip(b"\0"), start
    *before, after = END_MARK.split(tail)
    if not before or b" obj" in after:
        raise ValueError("its end is missing")


def read_fields(pdf: pikepdf.Pdf) -> Fields:
    entries, xmp = entries_of(pdf.trailer.get("/Info")), None
    strings = {key: str(value) for key, value in entries.items() if isinstance(value, pikepdf.String)}
    texts = {name: strings[key].encode() for key, name in INFO_TEXTS.items() if key in strings}
    with suppress(KeyError, ValueError):
        texts[DATE] = decode_pdf_date(strings["/CreationDate"]).isoformat().encode()
    with suppress(AttributeError, pikepdf.PdfError):
        xmp = pdf.Root.Metadata.read_bytes()
    return Fields(xmp=xmp, texts=texts)


def write_fields(pdf: pikepdf.Pdf, metadata: Metadata) -> None:
    for key, name in INFO_TEXTS.items():
        if name in metadata.texts:
            pdf.docinfo[key] = metadata.texts[name]
    taken = metadata.exif.get(Tag.DateTimeOriginal, b"").decode("latin-1")
    if date := parse_date(taken) or parse_date(metadata.texts.get(DATE, "")):
        pdf.docinfo["/CreationDate"] = encode_pdf_date(date)
    if metadata.xmp:
        pdf.Root.Metadata = pdf.make_stream(metadata.xmp, Type=pikepdf.Name.Metadata, Subtype=pikepdf.Name.XML)


def _mend_info(pdf: pikepdf.Pdf) -> None:
    """Give the document information an object of its own, with only plain values: /Info may point at anything."""
    info = entries_of(pdf.trailer.get("/Info"))
    is_other_object = info.get("/Type") not in (None, pikepdf.Name.Info)
    nested = pikepdf.Dictionary | pikepdf.Array | pikepdf.Stream
    plain = {key: value for key, value in info.items() if not (is_other_object or isinstance(value, nested))}
    pdf.trailer.Info = pdf.make_indirect(pikepdf.Dictionary(plain))
