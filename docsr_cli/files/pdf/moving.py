"""Turning a PDF page with all that is on it, so that its straightened scan lies square, and laying it on paper.

Quarter turns go into /Rotate and the rest is about the page's middle, so destinations stay near their places.
"""

import math
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Matrix, Rectangle

from docsr_cli.files.pdf.content import UNIT_SQUARE, Node, operator, overlap, substitute
from docsr_cli.files.pdf.reading import POINTS_AN_INCH, Layout
from docsr_cli.files.pdf.scans import Scan, union
from docsr_cli.image.page import Orientation
from docsr_cli.image.paper import Paper
from docsr_cli.image.transform import Corners

POINT_LISTS = "/QuadPoints", "/Vertices", "/L", "/CL"
STALE_KEYS = "/CropBox", "/TrimBox", "/BleedBox", "/ArtBox", "/Thumb"
ROUNDING = 0.01  # of the page's size: by so much a scan may fall short of its page, and still be all of it


def new_placement(scan: Scan, orientation: Orientation, corners: Corners) -> Matrix:
    """From the unit square to the page's own space, for a picture that is stored as the scan was."""
    (x, y), right, down = corners.top_left, corners.top_right, corners.bottom_left
    to_scan = Matrix(right[0] - x, right[1] - y, down[0] - x, down[1] - y, x, y)
    upright = _to_places(orientation)
    return upright @ to_scan @ upright.inverse() @ scan.grid.placement


def _to_places(orientation: Orientation) -> Matrix:
    """From a stored image's unit square to places on the upright one."""
    matrix = Matrix(0, 1, -1, 0, 1, 0) if orientation.transpose else Matrix(1, 0, 0, -1, 0, 1)
    across, down = orientation.flip_across, orientation.flip_down
    return matrix @ Matrix(1 - 2 * across, 0, 0, 1 - 2 * down, int(across), int(down))


def move_scan(scan: Scan, placement: Matrix) -> None:
    """Draw a scan of one image there."""
    (mark,) = scan.members
    substitute(mark.route, [Node(children=[Node(operator(placement @ mark.state.matrix.inverse())), mark.route[-1]])])


def fit_on_paper(box: Rectangle, paper: Paper, unit: float = 1) -> tuple[Rectangle, Matrix]:
    """The paper's own box, in units of so many points, and the matrix that fits `box` into its middle."""
    width, height = (round(side * POINTS_AN_INCH / unit, 4) for side in paper.inches((box.width, box.height)))
    zoom = min(width / box.width, height / box.height)
    middle = Matrix().translated(-(box.llx + box.urx) / 2, -(box.lly + box.ury) / 2)
    return Rectangle(0, 0, width, height), middle @ Matrix(zoom, 0, 0, zoom, width / 2, height / 2)


def move_page(layout: Layout, orientation: Orientation, corners: Corners, paper: Paper | None) -> None:
    """Its scan is already drawn at `new_placement`. The caller writes the content tree."""
    page, scan, old = layout.page.obj, layout.scans[0], layout.box
    placement = new_placement(scan, orientation, corners)
    rightwards = _to_places(orientation).inverse() @ placement
    degrees = math.degrees(math.atan2(rightwards.b, rightwards.a))
    quarters = round(degrees / 90)
    matrix = _about(old, Matrix().rotated(90 * quarters - degrees))
    box = picture = (placement @ matrix).transform(UNIT_SQUARE)
    if not corners.is_cut:
        drawn = scan.grid.placement.transform(UNIT_SQUARE)
        is_only_scan = overlap(drawn, old).width > (1 - ROUNDING) * old.width and (
            overlap(drawn, old).height > (1 - ROUNDING) * old.height
        )
        whole = matrix.transform(old)
        box = union(overlap(picture, whole), old) if is_only_scan and not layout.shows_more else whole
    if paper:
        box, fit = fit_on_paper(box, paper, float(page.get("/UserUnit", 1)))
        matrix = matrix @ fit
    root = layout.content.root
    clip = f"{old.llx:f} {old.lly:f} {old.width:f} {old.height:f} re W n".encode() * layout.is_cropped
    root.children = [Node(children=[Node(operator(matrix)), Node(clip), *(root.children or [])])]
    for key in STALE_KEYS:
        if key in page:
            del page[key]
    page.MediaBox = page.CropBox = box.as_array()
    page.Rotate = 90 * (quarters % 4)
    for annotation in page.get("/Annots", ()):
        if isinstance(annotation, Dictionary) and "/Rect" in annotation:
            _move_annotation(layout.pdf, annotation, matrix)


def _about(box: Rectangle, matrix: Matrix) -> Matrix:
    middle = Matrix().translated((box.llx + box.urx) / 2, (box.lly + box.ury) / 2)
    return middle.inverse() @ matrix @ middle


def _move_annotation(pdf: pikepdf.Pdf, annotation: Any, matrix: Matrix) -> None:
    old = Rectangle(annotation.Rect)
    annotation.Rect = matrix.transform(old).as_array()
    for key in POINT_LISTS:
        if isinstance(annotation.get(key), Array):
            annotation[key] = _moved_points(annotation[key], matrix)
    if "/InkList" in annotation:
        annotation.InkList = [_moved_points(stroke, matrix) for stroke in annotation.InkList]
    if isinstance(annotation.get("/AP"), Dictionary):
        annotation.AP = _moved_appearance(pdf, annotation.AP, old, matrix)


def _moved_points(numbers: Any, matrix: Matrix) -> Array:
    values = [float(number) for number in numbers]
    return Array([value for point in zip(values[::2], values[1::2], strict=False) for value in matrix.transform(point)])


def _moved_appearance(pdf: pikepdf.Pdf, appearance: Any, old: Rectangle, matrix: Matrix) -> Any:
    """A viewer fits a form's box into the annotation's rectangle, so the form takes that fit into its own matrix.

    It is copied, since other annotations may share it.
    """
    if isinstance(appearance, Dictionary):
        return Dictionary({key: _moved_appearance(pdf, one, old, matrix) for key, one in appearance.items()})
    if not isinstance(appearance, pikepdf.Stream) or "/BBox" not in appearance:
        return appearance
    own = Matrix(appearance.Matrix) if "/Matrix" in appearance else Matrix()
    box = own.transform(Rectangle(*(float(side) for side in appearance.BBox.as_list())))
    if not box.width * box.height:
        return appearance
    fit = Matrix(old.width / box.width, 0, 0, old.height / box.height, old.llx, old.lly)
    entries = {key: value for key, value in appearance.items() if key not in ("/Length", "/Filter", "/DecodeParms")}
    entries["/Matrix"] = (own @ Matrix().translated(-box.llx, -box.lly) @ fit @ matrix).as_array()
    return pdf.make_stream(appearance.read_bytes(), Dictionary(entries))
