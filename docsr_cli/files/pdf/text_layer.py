"""Laying the words that were read from a page's scans on those scans, as invisible text."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from pikepdf import Dictionary, Matrix, Name, Rectangle

from docsr_cli.files.pdf.content import erase, fresh_name, overlap, written
from docsr_cli.files.pdf.document import entries_of
from docsr_cli.files.pdf.font import DESCENT, EM, WIDTH, BlankFont, deflated
from docsr_cli.files.pdf.own_text import extract_text
from docsr_cli.files.pdf.reading import Layout
from docsr_cli.files.pdf.scans import Scan
from docsr_cli.image.page import Orientation
from docsr_cli.text.words import Line, PageText, Place, Word, space_between

DOUBLED = 0.6  # a word that is so like the visible text in its place is that text
LEAST_SPACE = 0.2  # of the print's height; viewers take a narrower gap for kerning
WIDEST_SPACE = 1.0  # a space fills its gap up to this


@dataclass(frozen=True)
class ScanText:
    """What was read from one of a page's scans."""

    index: int  # of the scan
    text: PageText
    read_as: Orientation = Orientation()  # these differ where a shared image lies another way than where it was read
    shown_as: Orientation = Orientation()


def add_text_layer(
    layout: Layout, scans: Sequence[ScanText], font: BlankFont, *, replaces_old: bool
) -> tuple[PageText, PageText]:
    """Returns the new text and the page's own visible text, both with places on the page as it is shown."""
    pdf, page = layout.pdf, layout.page
    if replaces_old and layout.old_text:
        for mark in layout.old_text:
            erase(mark.route)
        data, page.obj.Resources = written(pdf, layout.content.root)
        page.obj.Contents = deflated(pdf, data)
    has_visible = any(mark.kind == "text" and mark not in layout.old_text for mark in layout.content.marks)
    visible = extract_text(pdf, page) if has_visible else PageText()
    own = [(_middle(word), word.text) for word in visible.words]
    blocks = [block for scan in scans for block in _place(scan, layout).blocks]
    text = PageText(tuple(blocks)).select(lambda word: None if _is_doubled(word, own) else word)
    if text.blocks:
        resources = entries_of(page.obj.get("/Resources"))
        fonts = entries_of(resources.get("/Font"))
        name = fresh_name("/Docsr", fonts)
        page.obj.Resources = Dictionary(resources | {"/Font": Dictionary(fonts | {name: font.dictionary})})
        lines = (line for block in text.blocks for line in block)
        shown = "\n".join(part for line in lines for part in _show_line(line, layout.to_places.inverse(), font, name))
        page.contents_add(deflated(pdf, f"q BT 3 Tr\n{shown}\nET Q\n".encode()), prepend=True)
    return text, visible


def _place(read: ScanText, layout: Layout) -> PageText:
    """The words that the page shows, at their places on it."""
    scan = layout.scans[read.index]
    upright = _to_unit_square(read.read_as) @ _to_unit_square(read.shown_as).inverse()
    to_page = upright @ _to_unit_square(layout.resolution(scan.grid)[1]) @ scan.grid.placement
    shown, covers = overlap(layout.box, scan.finest.state.clip), list(_find_covers(layout, scan))
    to_places = to_page @ layout.to_places

    def place(word: Word) -> Word | None:
        middle = to_page.transform(_middle(word))
        if not _holds(shown, middle) or any(_holds(cover, middle) for cover in covers):
            return None
        return Word(word.text, word.confidence, tuple(map(to_places.transform, word.corners)))

    return read.text.select(place)


def _to_unit_square(orientation: Orientation) -> Matrix:
    """From places on the upright image to the square that a PDF draws the stored one in."""
    across, down = orientation.flip_across, orientation.flip_down
    flips = Matrix(1 - 2 * across, 0, 0, 1 - 2 * down, int(across), int(down))
    return flips @ (Matrix(0, 1, 1, 0, 0, 0) if orientation.transpose else Matrix()) @ Matrix(1, 0, 0, -1, 0, 1)


def _find_covers(layout: Layout, scan: Scan) -> Iterator[Rectangle]:
    """The solid boxes over the scan. What somebody has blacked out must not become searchable."""
    marks = layout.content.marks
    yield from (mark.solid for mark in marks[marks.index(scan.members[-1]) :] if mark.solid is not None)
    annotation: Any
    for annotation in layout.annotations:
        is_filled = annotation.get("/Subtype") == Name.Square and len(annotation.get("/IC", ())) > 0
        if "/Rect" in annotation and is_filled and annotation.get("/CA", 1) == 1:
            yield Rectangle(annotation.Rect)


def _is_doubled(word: Word, visible: Sequence[tuple[Place, str]]) -> bool:
    across, down = zip(*word.corners, strict=True)
    box = Rectangle(min(across), min(down), max(across), max(down))
    there = "".join(text for middle, text in visible if _holds(box, middle))
    return bool(there) and SequenceMatcher(None, there.casefold(), word.text.casefold()).ratio() >= DOUBLED


def _middle(word: Word) -> Place:
    (left, top), _, (right, bottom), _ = word.corners
    return (left + right) / 2, (top + bottom) / 2


def _holds(box: Rectangle, point: Place) -> bool:
    return box.llx <= point[0] <= box.urx and box.lly <= point[1] <= box.ury


def _show_line(line: Line, to_page: Matrix, font: BlankFont, name: str) -> Iterator[str]:
    """Each word is stretched over its letters, and a space over the gap to the next. Points are complex numbers."""
    directions = [unicodedata.bidirectional(letter) for word in line for letter in word.text]
    if directions.count("R") + directions.count("AL") > directions.count("L"):  # viewers expect the order on the page
        line = line[::-1]
    feet = [_find_foot(word, to_page) for word in line]
    for index, (word, (start, end, height)) in enumerate(zip(line, feet, strict=True)):
        if not (length := abs(end - start)) or not height:
            continue
        way, space, gap = (end - start) / length, "", 0.0
        if index + 1 < len(line):
            space, gap = space_between(word, line[index + 1]), ((feet[index + 1][0] - end) / way).real
            if space and gap < LEAST_SPACE * height:
                length, gap = max(length + gap - LEAST_SPACE * height, length / 2), LEAST_SPACE * height
            elif not space and abs(gap) < WIDEST_SPACE * height:  # so that no viewer sees a space there
                length = max(length + gap, length / 2)
        matrix = f"{way.real:.4f} {way.imag:.4f} {-way.imag:.4f} {way.real:.4f} {start.real:.2f} {start.imag:.2f}"
        percent = 100 * EM / (WIDTH * height)  # of horizontal scaling, for a character one unit wide
        yield f"{name} {height:.2f} Tf {matrix} Tm {percent * length / len(word.text):.1f} Tz"
        yield f"{font.encode(_in_visual_order(word.text))} Tj"
        if space:
            yield f"{percent * min(gap, WIDEST_SPACE * height):.1f} Tz {font.encode(space)} Tj"


def _find_foot(word: Word, to_page: Matrix) -> tuple[complex, complex, float]:
    """The ends of its baseline, and its height."""
    top_left, top_right, bottom_right, bottom_left = (complex(*to_page.transform(place)) for place in word.corners)
    up = (top_left - bottom_left + top_right - bottom_right) / 2
    return bottom_left - up * DESCENT / EM, bottom_right - up * DESCENT / EM, abs(up)


def _in_visual_order(text: str) -> str:
    return text[::-1] if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text) else text
