"""Writing a PDF: a copy with its scans replaced, or a new one with a page for each image."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pikepdf
from pikepdf import Array, ContentStreamInstruction, Dictionary, Matrix, Name, Operator, Rectangle

from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.pdf import images
from docsr_cli.files.pdf.catalog import copy_pages
from docsr_cli.files.pdf.content import Node, erase, fresh_name, operator, substitute, written
from docsr_cli.files.pdf.copying import Part, empty_like
from docsr_cli.files.pdf.document import kept_open, list_extras, opened, write_fields
from docsr_cli.files.pdf.moving import fit_on_paper, move_page, move_scan, new_placement
from docsr_cli.files.pdf.reading import POINTS_AN_INCH, Layout
from docsr_cli.files.pdf.scans import Scan
from docsr_cli.image.page import Header, Orientation
from docsr_cli.image.transform import Corners

ASSUMED_DPI = 300  # a PDF page must have a size, even if the scan's is unknown
LONGEST_STRING = 30_000  # PDF/A allows 32,767 bytes
UNSIGNED = "the PDF was signed; its copy is unsigned"
SPACES = {1: Name.DeviceGray, 3: Name.DeviceRGB, 4: Name.DeviceCMYK}
CODING_KEYS = {"/Length", "/DL", "/Filter", "/DecodeParms", "/Decode", "/ColorSpace", "/Alternates"}
OBJECT_KEYS = {"/OC", "/Metadata", "/StructParent", "/Name"}  # what a form can take over from an image
JPEG_FILTERS = {"jpeg": Name.DCTDecode, "deflated jpeg": [Name.FlateDecode, Name.DCTDecode]}


def write(pages: Sequence[EncodedPage], stamp_line: str, path: Path) -> None:
    with pikepdf.new() as pdf:
        store, sheets = ImageStore(pdf), []
        for page in pages:
            dpi = page.dpi or (ASSUMED_DPI, ASSUMED_DPI)
            width, height = (round(page.size[axis] / dpi[axis] * POINTS_AN_INCH, 4) for axis in (0, 1))
            box, placement = Rectangle(0, 0, width, height), Matrix().scaled(width, height)
            if page.paper:
                box, fit = fit_on_paper(box, page.paper)
                placement = placement @ fit
            drawing, resources = store.drawing(page.layers or (page,))
            contents = pdf.make_stream(b"q %s %s Q" % (operator(placement), drawing.encode()))
            sheet = Dictionary(Type=Name.Page, MediaBox=box.as_array(), Resources=resources, Contents=contents)
            sheets.append(pdf.make_indirect(sheet))
        _set_pages(pdf, sheets)
        write_fields(pdf, pages[0].metadata)
        store.attach_data()
        save(pdf, stamp_line, path, min_version="1.5")


def write_copy(
    source: Path, scans: Sequence[tuple[Header, EncodedPage]], stamp_line: str, path: Path, kept: Collection[int] | None
) -> list[str]:
    with _copied(source, kept) as (pdf, pages, find_image, version, notes):
        store = ImageStore(pdf)
        drawn = sorted(
            (pair for pair in scans if pair[1].corners or not pair[0].shared_as), key=lambda pair: pair[0].page
        )
        for number, pairs in groupby(drawn, lambda pair: pair[0].page):
            layout = Layout(pdf, pages[number])
            for header, encoded in pairs:
                scan = layout.scans[header.index]
                placement = new_placement(scan, header.orientation, encoded.corners or Corners())
                if not encoded.is_kept and header.shared_as:
                    move_scan(scan, placement)
                elif not encoded.is_kept:
                    _draw_in_place(store.add(encoded), scan, placement)
                if encoded.corners:
                    move_page(layout, header.orientation, encoded.corners, encoded.paper)
            data, layout.page.obj.Resources = written(pdf, layout.content.root)
            layout.page.obj.Contents = pdf.make_stream(data)
        for header, encoded in scans:
            if header.shared_as and not encoded.is_kept:
                store.replace(find_image(header.shared_as), encoded)
        was_signed = _remove_signatures(pdf)
        store.attach_data()
        needs_newer = any(page.bits == 16 or page.mask or page.layers for _, page in scans)
        save(
            pdf,
            stamp_line,
            path,
            encryption=pdf.is_encrypted,
            min_version=max(version, "1.5" if needs_newer else "1.3"),
        )
    return list(dict.fromkeys(notes + [UNSIGNED] * was_signed))


def save(pdf: pikepdf.Pdf, stamp_line: str, path: Path, **options: Any) -> None:
    """The caller seals the file."""
    pdf.docinfo["/Docsr"] = stamp_line.rpartition("; records=")[0]
    head, mark, records = stamp_line.partition("; records=")
    ends = reversed(range(len(records), 0, -LONGEST_STRING))  # from the end, so that the seal stays in one piece
    first, *others = [records[max(end - LONGEST_STRING, 0) : end] for end in ends] or [""]
    line = head + mark + first
    pdf.trailer["/Docsr"] = [line, *others] if others else line  # the trailer is never encrypted or compressed
    with path.open("wb") as file:
        pdf.save(file, fix_metadata_version=False, deterministic_id=not pdf.is_encrypted, **options)


class ImageStore:
    """Makes a PDF's image objects. Their data stays in its files until it is saved, so that no page is held."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._profiles: dict[bytes, Array] = {}
        self._waiting: list[tuple[Any, Path, dict[str, Any]]] = []

    def add(self, page: EncodedPage, **entries: Any) -> Any:
        """An image, or a form that draws its layers. Either fills the unit square."""
        stream = self._pdf.make_stream(b"")
        self._fill(stream, page, {f"/{key}": value for key, value in entries.items()})
        return stream

    def replace(self, image: Any, page: EncodedPage) -> None:
        """Give an image new pixels. Its masks, intent and other entries stay."""
        entries = {key: value for key, value in image.items() if key not in CODING_KEYS}
        if images.keeps_space(image, page.channels) and not page.palette:
            entries["/ColorSpace"] = image.ColorSpace
        self._fill(image, page, entries)

    def drawing(self, layers: Sequence[EncodedPage], **entries: Any) -> tuple[str, Dictionary]:
        """The instructions that draw these images in turn, and their resources."""
        drawn = {f"/Scan{index or ''}": self.add(layer, **entries) for index, layer in enumerate(layers)}
        turned = (
            _turn_upright(f"{name} Do", one.metadata.orientation) for name, one in zip(drawn, layers, strict=True)
        )
        return " ".join(turned), Dictionary(XObject=Dictionary(drawn))

    def attach_data(self) -> None:
        """qpdf reads a stream from a file only on the word of JSON, which also empties the stream's dictionary."""
        files = {
            "obj:{} {} R".format(*stream.objgen): {"stream": {"dict": {}, "datafile": str(data)}}
            for stream, data, _ in self._waiting
        }
        update = json.dumps({"qpdf": [{"jsonversion": 2}, files]}, ensure_ascii=False)
        self._pdf.update_from_qpdf_json(io.BytesIO(os.fsencode(update)))
        for stream, _, entries in self._waiting:
            for key, value in entries.items():
                stream[key] = value

    def _fill(self, stream: Any, page: EncodedPage, entries: dict[str, Any]) -> None:
        entries = entries | {"/Type": Name.XObject}
        if page.layers:
            masks = {key[1:]: entries[key] for key in ("/SMask", "/Mask") if key in entries}
            drawing, resources = self.drawing(page.layers, **masks)
            page.data.write_text(drawing)
            entries = {key: value for key, value in entries.items() if key in OBJECT_KEYS | {"/Type"}}
            entries |= {"/Subtype": Name.Form, "/BBox": [0, 0, 1, 1], "/Resources": resources}
        else:
            if not entries.get("/ImageMask") and "/ColorSpace" not in entries:
                entries["/ColorSpace"] = self._space(page)
            if page.mask and page.mask.bits == 1:
                entries["/Mask"] = self.add(page.mask, ImageMask=True)
                entries.pop("/SMask", None)
            elif page.mask:
                entries["/SMask"] = self.add(page.mask)
            entries |= {"/Subtype": Name.Image} | _coding(page)
        self._waiting.append((stream, page.data, entries))

    def _space(self, page: EncodedPage) -> Any:
        space: Any = SPACES[3 if page.palette else page.channels]
        if icc := page.icc:
            key = hashlib.sha256(icc).digest()
            if key not in self._profiles:
                self._profiles[key] = Array([Name.ICCBased, self._pdf.make_stream(icc, N=page.channels)])
            space = self._profiles[key]
        return Array([Name.Indexed, space, len(page.palette) // 4 - 1, page.palette_rgb]) if page.palette else space


def _turn_upright(drawing: str, turn: Orientation) -> str:
    """The unit square onto itself. The matrix that is named last acts first."""
    steps = ("1 0 0 -1 0 1 cm",) * turn.flip_down + ("-1 0 0 1 1 0 cm",) * turn.flip_across
    steps += ("0 -1 -1 0 1 1 cm",) * turn.transpose
    return " ".join(["q", *steps, drawing, "Q"]) if steps else drawing


def _coding(page: EncodedPage) -> dict[str, object]:
    width, height = page.size
    entries: dict[str, object] = {"/Width": width, "/Height": height, "/BitsPerComponent": page.bits}
    if page.codec in JPEG_FILTERS:
        inverted = {"/Decode": [1, 0] * 4} if page.channels == 4 else {}  # as a JPEG stores CMYK
        return entries | {"/Filter": JPEG_FILTERS[page.codec]} | inverted
    if page.codec == "jpx":
        return entries | {"/Filter": Name.JPXDecode}
    if page.codec == "group4":
        return entries | {"/Filter": Name.CCITTFaxDecode, "/DecodeParms": Dictionary(K=-1, Columns=width, Rows=height)}
    rows = Dictionary(
        Predictor=15, Colors=1 if page.palette else page.channels, BitsPerComponent=page.bits, Columns=width
    )
    return entries | {"/Filter": Name.FlateDecode, "/DecodeParms": rows}


def _draw_in_place(picture: Any, scan: Scan, placement: Matrix) -> None:
    """Draw the picture, opaque, where the scan's last image was, and its images no longer."""
    route = scan.last_group
    holder = next(node for node in reversed(route[:-1]) if node.resources is not None)
    taken = (
        holder.resources.get("/XObject", {}),
        holder.resources.get("/ExtGState", {}),
        holder.added.get("/XObject", {}),
    )
    name = fresh_name("/Scan", *taken)
    holder.added.setdefault("/XObject", {})[name] = picture
    drawing = [Node(operator(placement @ route[-1].matrix.inverse()))]
    if not scan.members[-1].state.is_plain:
        holder.added.setdefault("/ExtGState", {})[name] = Dictionary(ca=1, BM=Name.Normal, SMask=Name("/None"))
        drawing.append(Node(f"{name} gs".encode()))
    drawing.append(Node(ContentStreamInstruction([Name(name)], Operator("Do"))))
    substitute(route, [route[-1], Node(children=drawing)])
    for mark in scan.members:
        erase(mark.route)


class _Copy(NamedTuple):
    pdf: pikepdf.Pdf
    pages: dict[int, pikepdf.Page]  # by their numbers in the source
    find_image: Callable[[tuple[int, int]], Any]  # by its object number in the source
    version: str
    notes: list[str]


@contextmanager
def _copied(source: Path, numbers: Collection[int] | None) -> Iterator[_Copy]:
    """A document to change, with only these pages."""
    with kept_open(source) as whole:  # --split asks for every page in turn, and opening takes time
        if numbers is not None and len(numbers) < len(whole.pages):
            part = Part(whole, [number - 1 for number in sorted(numbers)])
            with empty_like(source if whole.is_encrypted else None) as pdf:
                copy_pages(pdf, [part])
                drawn = (image for page in part.pages for image in images.drawn_by(page.get("/Resources", {})))
                kept_open.held_bytes += sum(map(images.stored_bytes, drawn))
                pages = dict(zip(sorted(numbers), pdf.pages, strict=True))
                notes = part.notes + [UNSIGNED] * ("signature" in list_extras(whole))
                yield _Copy(pdf, pages, lambda key: pdf.copy_foreign(whole.get_object(key)), whole.pdf_version, notes)
            return
    with opened(source) as pdf:
        yield _Copy(pdf, dict(enumerate(pdf.pages, 1)), pdf.get_object, pdf.pdf_version, [])


def _set_pages(pdf: pikepdf.Pdf, pages: list[Any]) -> None:
    """All at once: adding or removing one takes time in proportion to their number."""
    tree = pdf.Root.Pages
    tree.Kids, tree.Count = Array(pages), len(pages)
    for page in pages:
        page.Parent = tree


def _remove_signatures(pdf: Any) -> bool:
    """A signature covers the original's bytes, so in a copy it would show as forged."""
    listed = [one for one in pdf.Root.get("/AcroForm", {}).get("/Fields", ()) if isinstance(one, Dictionary)]
    fields = [*listed, *(one.obj for one in pdf.acroform.fields)]  # qpdf knows only those that have a widget
    signed = [one for one in fields if isinstance(one.get("/V"), Dictionary) and "/ByteRange" in one.V]
    if not signed and "/Perms" not in pdf.Root:
        return False
    pdf.acroform.disable_digital_signatures()
    for field in signed:
        if "/V" in field:
            del field.V
    return True
