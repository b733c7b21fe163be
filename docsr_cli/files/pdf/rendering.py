"""Drawing a page, or one image, with PDFium, so that a scan's pixels land exactly on the grid's."""

import ctypes
import io
import threading
from dataclasses import replace
from typing import Any

import numpy as np
import pikepdf
import pypdfium2
from pikepdf import Dictionary, Matrix, Name, Rectangle
from PIL import Image
from pypdfium2 import raw as pdfium

from docsr_cli.files.pdf import images
from docsr_cli.files.pdf.content import UNIT_SQUARE, Content, Mark, Node, erase, operator, substitute, written
from docsr_cli.files.pdf.document import entries_of
from docsr_cli.files.pdf.scans import Grid
from docsr_cli.files.samples import without_idle_channels
from docsr_cli.image.page import Page

INSET_PX = 0.02  # PDFium stretches an image over every pixel that it touches, however slightly
HARD_EDGES = pdfium.FPDF_RENDER_NO_SMOOTHTEXT | pdfium.FPDF_RENDER_NO_SMOOTHPATH
one_at_a_time = threading.Lock()  # PDFium is not thread-safe


def render_content(
    pdf: pikepdf.Pdf, content: Content, marks: list[Mark], lettering: list[Mark], grid: Grid, entries: dict[str, Any]
) -> Page:
    """The content on white, with more `entries` for its page's dictionary.

    `marks` are the images in it. The page's letters are what those of `lettering` change.
    """

    def drawn(grid: Grid, is_bilevel: bool = False) -> Page:
        data, resources = written(pdf, content.root)
        return _render(pdf, data, entries | {"/Resources": resources}, grid, is_bilevel)

    if marks and all(_is_askew(mark.state.matrix @ grid.matrix) for mark in marks):
        finer = Grid(grid.matrix @ Matrix().scaled(2, 2), (2 * grid.size[0], 2 * grid.size[1]))
        return Page(np.asarray(Image.fromarray(drawn(finer).pixels).reduce(2)))  # PDFium resamples twice, which blurs
    for mark in marks:
        _snap(mark, grid)
    page = drawn(grid, bool(marks) and all(images.is_bilevel(mark.image) for mark in marks))
    if not lettering or page.bits == 1:
        return page
    for mark in lettering:
        erase(mark.route)
    letters = (np.atleast_3d(page.pixels) != np.atleast_3d(drawn(grid).pixels)).any(2)
    return replace(page, letters=~letters if letters.mean() > 0.5 else letters)  # some paint the paper over the ink


def render_image(pdf: pikepdf.Pdf, image: Any) -> Page:
    """The image alone, without its masks. A stencil is black where it paints."""
    width, height = images.size(image)
    data = operator(_inset(Rectangle(0, 0, width, height))) + b" /Scan Do"
    entries = {"/Resources": Dictionary(XObject=Dictionary(Scan=image))}
    return _render(pdf, data, entries, Grid(Matrix(), (width, height)), images.is_bilevel(image), unmasked="/Scan")


def _snap(mark: Mark, grid: Grid) -> None:
    """Move an image's edges to the nearest edges of pixels, unless it is askew."""
    placed = mark.state.matrix @ grid.matrix
    if _is_askew(placed):
        return
    box = placed.transform(UNIT_SQUARE)
    left, bottom, right, top = map(round, (box.llx, box.lly, box.urx, box.ury))
    if left == right or bottom == top:
        return
    a, b, c, d = (float(np.sign(value)) * (abs(value) > 0.5) for value in placed.shorthand[:4])
    turn = Matrix(a, b, c, d, float(a + c < 0), float(b + d < 0))  # of the unit square onto itself
    correction = turn @ _inset(Rectangle(left, bottom, right, top)) @ placed.inverse()
    substitute(mark.route, [Node(children=[Node(operator(correction)), mark.route[-1]])])


def _is_askew(placed: Matrix) -> bool:
    return min(abs(placed.a) + abs(placed.d), abs(placed.b) + abs(placed.c)) > 0.5


def _inset(box: Rectangle) -> Matrix:
    return Matrix(box.width - 2 * INSET_PX, 0, 0, box.height - 2 * INSET_PX, box.llx + INSET_PX, box.lly + INSET_PX)


def _render(
    source: pikepdf.Pdf, data: bytes, entries: dict[str, Any], grid: Grid, is_bilevel: bool, unmasked: str | None = None
) -> Page:
    box = grid.placement.transform(UNIT_SQUARE)
    from_corner = Matrix(1, 0, 0, -1, box.llx, box.ury)  # PDFium starts from the page's top left corner, downwards
    matrix = from_corner @ grid.matrix @ Matrix(1, 0, 0, -1, 0, grid.size[1])
    file = copy_one_page(source, data, entries, box, unmasked)
    flags = pdfium.FPDF_ANNOT | pdfium.FPDF_REVERSE_BYTE_ORDER | HARD_EDGES * is_bilevel
    with one_at_a_time, pypdfium2.PdfDocument(file) as document:
        if document.get_formtype():
            _turn_fields_into_stamps(document)
        page = document[0]
        for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
            if not (decoded := pdfium.FPDFImageObj_GetBitmap(image)):  # it would be left out of the drawing
                raise ValueError("an image cannot be decoded")
            pdfium.FPDFBitmap_Destroy(decoded)
        bitmap = pypdfium2.PdfBitmap.new_native(*grid.size, pdfium.FPDFBitmap_BGR, rev_byteorder=True)
        pixels = bitmap.to_numpy()
        pixels[:] = 255
        window = pdfium.FS_RECTF(0, 0, *grid.size)
        pdfium.FPDF_RenderPageBitmapWithMatrix(bitmap, page, pdfium.FS_MATRIX(*matrix.shorthand), window, flags)
        bitmap.close()
    drawn = without_idle_channels(Page(pixels))
    if is_bilevel and drawn.channels == 1 and not ((drawn.pixels > 2) & (drawn.pixels < 253)).any():
        return Page(drawn.pixels > 127)
    return drawn


def _turn_fields_into_stamps(document: pypdfium2.PdfDocument) -> None:
    """PDFium draws fields apart from a page, in a way that takes no matrix. Other annotations it draws with it."""
    document.init_forms()  # loading the page now gives an appearance to each field that has only a value
    page = document[0]
    stamp = ctypes.create_string_buffer("Stamp\0".encode("utf-16-le"))
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        if pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_WIDGET:
            pdfium.FPDFAnnot_SetStringValue(annotation, b"Subtype", ctypes.cast(stamp, pdfium.FPDF_WIDESTRING))
        pdfium.FPDFPage_CloseAnnot(annotation)
    page.close()
    document.close_forms()


def copy_one_page(
    source: pikepdf.Pdf, data: bytes, entries: dict[str, Any], box: Rectangle, unmasked: str | None
) -> bytes:
    """A PDF of this page alone. Given the whole file, PDFium would hold on to every image that it has drawn."""
    parts = source.make_indirect(Dictionary(Page=Dictionary(entries), Layers=source.Root.get("/OCProperties", False)))
    form = entries_of(source.Root.get("/AcroForm")) if entries.get("/Annots") else {}
    parts.Form = Dictionary({key: form[key] for key in ("/DA", "/DR", "/Q", "/NeedAppearances") if key in form})
    with pikepdf.new() as pdf:
        copied: Any = pdf.copy_foreign(parts)
        sheet = pdf.add_blank_page()
        page = sheet.obj
        for key, value in copied.Page.items():
            page[key] = value
        page.MediaBox, page.Contents = box.as_array(), pdf.make_stream(data)
        if isinstance(copied.Layers, Dictionary):
            pdf.Root.OCProperties = copied.Layers
        if widgets := [one for one in page.get("/Annots", ()) if one.get("/Subtype") == Name.Widget]:
            pdf.Root.AcroForm = Dictionary(entries_of(copied.Form) | {"/Fields": widgets})
        for key in (Name.SMask, Name.Mask, Name.OC):
            if unmasked and key in page.Resources.XObject[unmasked]:
                del page.Resources.XObject[unmasked][key]
        sheet.externalize_inline_images(min_size=0)
        for image in images.drawn_by(page.Resources):
            images.check(image)
        file = io.BytesIO()
        pdf.save(file, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    return file.getvalue()
