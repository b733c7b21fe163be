"""Reading a PDF's pages as a viewer shows them, or the scans on them that a copy is to have replaced."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pikepdf
from pikepdf import Matrix, Name, Rectangle

from docsr_cli.files.metadata import described
from docsr_cli.files.pdf import images
from docsr_cli.files.pdf.content import Mark, cut_after, overlap, read_content
from docsr_cli.files.pdf.document import (
    check_end,
    describe_protection,
    entries_of,
    items_of,
    kept_open,
    list_extras,
    read_fields,
)
from docsr_cli.files.pdf.scans import Grid, Scan, area, bounds, find_scans, to_pixels
from docsr_cli.image.page import Dpi, Header, Orientation, Page, known_dpi

POINTS_AN_INCH = 72
UNSCANNED_DPI = 150  # for a blank or typeset page in a file that has no scan to take a resolution from
NOT_A_SCAN = "it is not a scanned page"
NOTICEABLE = 0.01  # of a page; a missing logo or form is passed over, as viewers do
FINEST_INSET_DPI = 601  # a small scan that is finer than this is drawn at the resolution of the others
LETTER = Rectangle(0, 0, 612, 792)  # what viewers show for a page without a size


@dataclass
class Layout:
    """Where things are on a page."""

    pdf: pikepdf.Pdf
    page: pikepdf.Page

    def __post_init__(self) -> None:
        self.content = read_content(self.pdf, self.page)
        missing = sum(area(bounds(mark)) for mark in self.content.marks if mark.kind == "missing")
        if missing > NOTICEABLE * area(self.box):
            raise ValueError(f"an image of page {self.page.index + 1} is missing")
        self.scans = find_scans(self.content.marks, self.box)

    @cached_property
    def box(self) -> Rectangle:
        """The part that is shown, in the page's own space."""
        media, crop = (Rectangle(box) for box in (self.page.mediabox, self.page.cropbox))
        return next(box for box in (overlap(media, crop), media, LETTER) if area(box))

    @cached_property
    def to_inches(self) -> Matrix:
        """From the page's own space to the page as it is shown, with y upwards."""
        unit = float(self.page.obj.get("/UserUnit", 1)) / POINTS_AN_INCH
        return Matrix().scaled(unit, unit) @ Matrix().rotated(-int(self.page.obj.get("/Rotate", 0)))

    @cached_property
    def to_places(self) -> Matrix:
        """From the page's own space to places on the page as it is shown (see image/transform.py)."""
        shown = self.to_inches.transform(self.box)
        return (
            self.to_inches
            @ Matrix().translated(-shown.llx, -shown.ury)
            @ Matrix().scaled(1 / shown.width, -1 / shown.height)
        )

    @cached_property
    def old_text(self) -> set[Mark]:
        """What an earlier OCR has left: text that paints nothing, or lies under a scan of the whole page."""
        marks, under = self.content.marks, []
        if self.scans and (first := self.scans[0].members[0]).state.is_plain and images.is_opaque(first.image):
            shown = overlap(overlap(bounds(first), first.state.clip), self.box)
            under = marks[: marks.index(first)] if area(shown) > (1 - NOTICEABLE) * area(self.box) else []
        hidden = [mark for mark in marks if mark.kind == "hidden text"]
        return {mark for mark in hidden + under if mark.letters}

    @property
    def annotations(self) -> list[Any]:
        """Those that may show."""
        found = (one for one in self.page.obj.get("/Annots", ()) if isinstance(one, pikepdf.Dictionary))
        return [one for one in found if one.get("/Subtype") not in (Name.Link, Name.Popup)]

    @cached_property
    def shows_more(self) -> bool:
        """Whether anything shows but the largest scan and what lies under it."""
        marks, members = self.content.marks, self.scans[0].members
        over = (mark for mark in marks[marks.index(members[0]) :] if mark not in members)
        return bool(self.annotations) or any(mark.kind != "hidden text" for mark in over)

    @cached_property
    def is_cropped(self) -> bool:
        """Whether the page hides a part of its largest scan."""
        shown = (overlap(overlap(bounds(mark), mark.state.clip), self.box) for mark in self.scans[0].members)
        return sum(map(area, shown)) < (1 - NOTICEABLE) * sum(area(bounds(mark)) for mark in self.scans[0].members)

    @cached_property
    def finest_scan(self) -> Scan:
        """The one that gives the whole page its resolution."""
        dpi = [min(self.resolution(scan.grid)[0]) for scan in self.scans]
        return self.scans[dpi.index(max(one for one in dpi if one <= max(dpi[0], FINEST_INSET_DPI)))]

    def shown_grid(self, dpi: Dpi = (UNSCANNED_DPI, UNSCANNED_DPI)) -> Grid:
        """Upright pixels over the page, in line with those of its finest scan."""
        matrix = self.to_inches @ Matrix().scaled(*dpi)
        if self.scans:
            scan = self.finest_scan.grid
            dpi, orientation = self.resolution(scan)
            matrix = self.to_inches @ Matrix().scaled(*(dpi[::-1] if orientation.transpose else dpi))
            across, up = (scan.placement @ matrix).transform((0, 0))
            matrix = matrix @ Matrix().translated(-across, -up)
        return Grid.over(matrix.transform(self.box), matrix)

    def resolution(self, grid: Grid) -> tuple[Dpi, Orientation]:
        """Along the grid's rows and columns, and what turns it upright."""
        a, b, c, d, _, _ = (grid.matrix.inverse() @ self.to_inches).shorthand
        orientation = Orientation(False, a < 0, d < 0) if abs(a) >= abs(b) else Orientation(True, c > 0, b > 0)
        return (1 / math.hypot(a, b), 1 / math.hypot(c, d)), orientation

    @cached_property
    def window(self) -> tuple[Mark, Rectangle] | None:
        """The image and the part of its pixels, if that is all there is to see."""
        visible = [mark for mark in self.content.marks if mark.kind != "hidden text"]
        if not self.scans or not self.scans[0].is_one_image or self.annotations:
            return None
        (mark,) = self.scans[0].members
        is_whole = images.is_opaque(mark.image) or (len(visible) == 1 and images.own_alpha(mark.image) is not None)
        if mark is not visible[-1] or not mark.state.is_plain or not is_whole:
            return None
        matrix = to_pixels(mark)
        shown = matrix.transform(self.box)
        drawn = overlap(overlap(shown, matrix.transform(mark.state.clip)), Rectangle(0, 0, *images.size(mark.image)))
        is_square = math.isclose(
            area(shown), area(self.box) * abs(matrix.a * matrix.d - matrix.b * matrix.c), rel_tol=1e-3
        )
        fills_page = max(shown.width - drawn.width, shown.height - drawn.height) < 2  # page sizes are rounded
        return (mark, drawn) if is_square and fills_page and area(drawn) else None


def read_headers(blank: Header) -> list[Header]:
    check_end(blank.path)
    with kept_open(blank.path) as pdf:
        blank = replace(blank, protection=describe_protection(pdf))
        if not blank.in_place:
            blank = described(replace(blank, extras=tuple(list_extras(pdf))), read_fields(pdf))
        describe = _scan_headers if blank.in_place else _page_header
        pages = (describe(replace(blank, page=number), Layout(pdf, page)) for number, page in enumerate(pdf.pages, 1))
        headers = [header for page in pages for header in page]
    return _with_shared_fixed(headers) if blank.in_place else _at_usual_resolution(headers)


def read_page(header: Header) -> Page:
    with kept_open(header.path) as pdf:
        layout = Layout(pdf, pdf.pages[header.page - 1])
        if header.in_place:
            return _read_scan(layout, layout.scans[header.index])
        if layout.window:
            mark, part = layout.window
            (width, height), top = header.stored_size, images.size(mark.image)[1] - round(part.ury)
            return _read_image(pdf, mark.image).turned(lambda pixels: pixels[top:, round(part.llx) :][:height, :width])
        grid = replace(layout.shown_grid(header.stored_dpi or (UNSCANNED_DPI, UNSCANNED_DPI)), size=header.stored_size)
        return _render(layout, layout.content.marks, layout.scans[:1], grid, {"/Annots": layout.annotations})


def read_stream(header: Header) -> tuple[str, bytes] | None:
    """The data of the scan's largest image, if that is a JPEG or JPEG 2000 file."""
    with kept_open(header.path) as pdf:
        scans = Layout(pdf, pdf.pages[header.page - 1]).scans[header.index :]
        image = max((mark.image for mark in scans[0].members), key=images.stored_bytes) if scans else None
        return images.read_stream(image) if isinstance(image, pikepdf.Stream) else None


def _scan_headers(blank: Header, layout: Layout) -> list[Header]:
    headers = []
    for index, scan in enumerate(layout.scans):
        image = scan.members[0].image
        problem = "a see-through image lies over text" if scan.covers_typesetting(layout.content.marks) else None
        header = replace(
            _scan_header(blank, layout, scan), index=index, problem=problem, has_old_text=bool(layout.old_text)
        )
        header = replace(header, fixed_by=_fixed_by(layout), pinned_by=_pinned_by(layout))
        if scan.is_one_image:
            header = replace(header, shared_as=image.objgen, is_mask=images.is_stencil(image))
        headers.append(header)
    return headers or [replace(blank, problem=NOT_A_SCAN)]


def _fixed_by(layout: Layout) -> str | None:
    if len(layout.scans) > 1:
        return "the page holds several scans"
    image = layout.scans[0].members[0].image
    has_mask = layout.scans[0].is_one_image and images.masks(image) and images.own_alpha(image) is None
    return "its scan has a mask of another size" if has_mask else None


def _pinned_by(layout: Layout) -> str | None:
    if layout.shows_more or any(mark.kind == "text" and mark not in layout.old_text for mark in layout.content.marks):
        return "the text, drawings or annotations on it would leave their places"
    if layout.page.obj.get("/Annots"):
        return "its links would leave their words"
    return "the page shows only a part of its scan" if layout.is_cropped else None


def _with_shared_fixed(headers: list[Header]) -> list[Header]:
    draws = Counter(header.shared_as for header in headers if header.shared_as)
    cause = "its scan is shared with another page"
    return [replace(one, fixed_by=cause) if one.shared_as and draws[one.shared_as] > 1 else one for one in headers]


def _scan_header(blank: Header, layout: Layout, scan: Scan) -> Header:
    dpi, orientation = layout.resolution(scan.grid)
    return replace(
        blank,
        stored_size=scan.grid.size,
        stored_dpi=known_dpi(*dpi),
        orientation=orientation,
        coding=scan.coding,
        stored_bytes=scan.stored_bytes,
    )


def _page_header(blank: Header, layout: Layout) -> list[Header]:
    has_text = any(mark.kind in ("text", "hidden text") for mark in layout.content.marks)
    blank = replace(blank, notes=blank.notes + ("its text can be searched only in a PDF output",) * has_text)
    if hidden := sorted(set(filter(None, map(_hidden_part, items_of(layout.page.obj.get("/Annots")))))):
        blank = replace(blank, notes=(*blank.notes, f"its {' and '.join(hidden)} are kept only in a copy of the PDF"))
    if not layout.scans:
        grid = layout.shown_grid()
        return [replace(blank, stored_size=grid.size, stored_dpi=(UNSCANNED_DPI, UNSCANNED_DPI), problem=NOT_A_SCAN)]
    header = _scan_header(blank, layout, layout.scans[0])
    if layout.window:
        return [replace(header, stored_size=Grid.over(layout.window[1], Matrix()).size)]
    header = replace(header, stored_dpi=_scan_header(blank, layout, layout.finest_scan).dpi, orientation=Orientation())
    return [replace(header, stored_size=layout.shown_grid().size)]


def _hidden_part(annotation: Any) -> str | None:
    """What an annotation has that its picture does not show."""
    entries = entries_of(annotation)
    kind = entries.get("/Subtype")
    if kind in (Name.Link, Name.FileAttachment):
        return "links" if kind == Name.Link else "attachments"
    is_shown = kind == Name.Widget or (kind == Name.FreeText and "/AP" in entries)
    return "comments" if entries.get("/Contents") and not is_shown else None


def _at_usual_resolution(headers: list[Header]) -> list[Header]:
    """Blank and typeset pages take the resolution of the file's scans."""
    dpi = statistics.median_low([max(one.dpi) for one in headers if one.dpi and not one.problem] or [UNSCANNED_DPI])

    def resized(header: Header) -> Header:
        width, height = (max(round(side * dpi / UNSCANNED_DPI), 1) for side in header.stored_size)
        return replace(header, stored_size=(width, height), stored_dpi=(dpi, dpi))

    return [resized(header) if header.problem else header for header in headers]


def _read_scan(layout: Layout, scan: Scan) -> Page:
    """Several images are drawn with all that lies under them, so that the result can simply cover it."""
    if scan.is_one_image:
        return _read_image(layout.pdf, scan.members[0].image)
    marks = layout.content.marks
    cut_after(scan.last_group)
    return _render(layout, marks[: marks.index(scan.members[-1]) + 1], [scan], scan.grid, {})


def _read_image(pdf: pikepdf.Pdf, image: Any) -> Page:
    page = images.decode(image) if images.is_plain(image) else None
    if page is None:
        from docsr_cli.files.pdf.rendering import render_image

        page = render_image(pdf, image)
        _count_as_held([image])
    if (mask := images.own_alpha(image)) is not None:
        alpha = _read_image(pdf, mask).pixels
        return replace(page, alpha=alpha) if alpha.dtype == page.pixels.dtype else page
    return page


def _render(layout: Layout, marks: list[Mark], scans: list[Scan], grid: Grid, entries: dict[str, Any]) -> Page:
    from docsr_cli.files.pdf.rendering import render_content

    if "/Group" in layout.page.obj:
        entries = entries | {"/Group": layout.page.obj.Group}
    drawn = [mark for mark in marks if mark.kind == "image"]
    _count_as_held([mark.image for mark in drawn])
    lettering = [mark for scan in scans for mark in scan.lettering]
    return render_content(layout.pdf, layout.content, drawn, lettering, grid, entries)


def _count_as_held(drawn: list[Any]) -> None:
    """qpdf keeps the data of each stream that has been copied out for PDFium."""
    kept_open.held_bytes += sum(map(images.stored_bytes, drawn))
