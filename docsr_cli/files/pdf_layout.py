"""What a PDF page draws: which images, where and how large, and whether there is anything else."""

from dataclasses import dataclass, field
from typing import Any

import pikepdf
from pikepdf import Matrix, Name

SHOW_TEXT = {"Tj", "TJ", "'", '"'}
PAINT_PATH = {"S", "s", "f", "F", "f*", "B", "B*", "b", "b*", "sh"}
INVISIBLE_TEXT = (3, 7)  # rendering modes; OCR programs write their text layer so
OPERATORS = " ".join({"q", "Q", "cm", "Do", "Tr", "BI", "ID", "EI", *SHOW_TEXT, *PAINT_PATH})


@dataclass
class Layout:
    """Matrices take an image's unit square to the page as it is shown, in points, with y upwards."""

    page_area: float
    images: list[tuple[Any, Matrix]] = field(default_factory=list)
    inline_area: float = 0
    has_text: bool = False
    has_visible_text: bool = False
    has_drawings: bool = False

    @property
    def coverage(self) -> float:
        """The area of the images as a share of the page's."""
        return (sum(area(matrix) for _, matrix in self.images) + self.inline_area) / max(self.page_area, 1e-9)


def area(matrix: Matrix) -> float:
    return abs(matrix.a * matrix.d - matrix.b * matrix.c)


def read_layout(page: pikepdf.Page) -> Layout:
    unit = float(page.obj.get("/UserUnit", 1))
    shown = Matrix().scaled(unit, unit) @ Matrix().rotated(-int(page.obj.get("/Rotate", 0)))
    box = pikepdf.Rectangle(page.cropbox)
    layout = Layout(abs(box.width * box.height) * unit**2, has_drawings=bool(page.obj.get("/Annots", [])))
    _follow(page, page.obj.get("/Resources", {}), (shown, 0), layout, frozenset())
    return layout


def _follow(content: Any, resources: Any, state: tuple[Matrix, int], layout: Layout, forms: frozenset[object]) -> None:
    """Add what a page or a form draws. `forms` are those that it is inside of."""
    saved = []
    matrix, text_mode = state
    for instruction in pikepdf.parse_content_stream(content, OPERATORS):
        operator, operands = str(instruction.operator), list[Any](instruction.operands)
        if operator == "q":
            saved.append((matrix, text_mode))
        elif operator == "Q" and saved:
            matrix, text_mode = saved.pop()
        elif operator == "cm" and len(operands) == 6:
            matrix = Matrix(*map(float, operands)) @ matrix
        elif operator == "Tr" and operands:
            text_mode = int(operands[0])
        elif operator in SHOW_TEXT:
            layout.has_text = True
            layout.has_visible_text |= text_mode not in INVISIBLE_TEXT
        elif operator in PAINT_PATH:
            layout.has_drawings = True
        elif operator == "INLINE IMAGE":
            layout.inline_area += area(matrix)
        elif operator == "Do" and operands:
            drawn = resources.get("/XObject", {}).get(str(operands[0]))
            if not isinstance(drawn, pikepdf.Stream):
                continue
            if drawn.get("/Subtype") == Name.Image and area(matrix):
                layout.images.append((drawn, matrix))
            elif drawn.get("/Subtype") == Name.Form and drawn.objgen not in forms:
                inner = Matrix(*map(float, list[Any](drawn.Matrix))) @ matrix if "/Matrix" in drawn else matrix
                _follow(drawn, drawn.get("/Resources", resources), (inner, text_mode), layout, forms | {drawn.objgen})
