"""Laying the words that were read from a page's scans on those scans, as invisible text."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from statistics import fmean
from typing import Any, NamedTuple

from pikepdf import Dictionary, Matrix, Name, Rectangle

from docsr_cli.files.pdf.content import erase, fresh_name, overlap, written
from docsr_cli.files.pdf.document import entries_of
from docsr_cli.files.pdf.font import DESCENT, EM, WIDTH, BlankFont, deflated
from docsr_cli.files.pdf.own_text import extract_text
from docsr_cli.files.pdf.reading import Layout
from docsr_cli.files.pdf.scans import Scan
from docsr_cli.image.page import Orientation
from docsr_cli.text.words import PageText, Place, Word, space_between

DOUBLED = 0.6  # a word that is so like the visible text in its place is that text
LEAST_SPACE = 0.27  # of the print's height; viewers take a narrower gap for kerning
WIDEST_SPACE = 1.0  # a space fills its gap up to this
LEVEL_SLOPE = 0.2  # the words of a line that slopes less are laid level, like steps
ONE_LINE, MOST_STRAY = 0.4, 0.3  # heights: the rise that Poppler takes for one line, and how far words move for it
KERNING = 0.2  # of their width; letters that are further apart, or closer, break their word in some viewers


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
        _remove_old_text(layout)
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
        shown = "\n".join(_show_lines(text, layout.to_places.inverse(), font, name))
        page.contents_add(deflated(pdf, f"q BT 3 Tr\n{shown}\nET Q\n".encode()), prepend=True)
    return text, visible


def _remove_old_text(layout: Layout) -> None:
    """With its fonts, which take room and often break PDF/A."""
    needed = {mark.state.font for mark in layout.content.marks if mark.letters and mark not in layout.old_text}
    fonts = {mark.state.font for mark in layout.old_text} - needed - {()}
    for route in (*fonts, *(mark.route for mark in layout.old_text)):
        erase(route)
    data, layout.page.obj.Resources = written(layout.pdf, layout.content.root)
    layout.page.obj.Contents = deflated(layout.pdf, data)
    layout.page.remove_unreferenced_resources()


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


class _Foot(NamedTuple):
    """The ends of a word's baseline in the page's own space, as complex numbers, and its height."""

    start: complex
    end: complex
    height: float

    @property
    def way(self) -> complex:
        return (self.end - self.start) / abs(self.end - self.start)


def _show_lines(text: PageText, to_page: Matrix, font: BlankFont, name: str) -> Iterator[str]:
    last = None
    for line in (line for block in text.blocks for line in block):
        directions = [unicodedata.bidirectional(letter) for word in line for letter in word.text]
        if directions.count("R") + directions.count("AL") > directions.count("L"):
            line = line[::-1]  # viewers expect the order on the page
        (left, top), (right, bottom) = line[0].corners[0], line[-1].corners[1]
        is_upside_down, is_sideways = left - right > abs(top - bottom), abs(left - right) < abs(top - bottom)
        feet = [_find_foot(word, to_page) for word in line]
        spaces = [*map(space_between, line, line[1:], strict=False), " " * is_sideways]  # PDFium ends no such line
        found = zip(line, feet if is_upside_down else _level(feet), spaces, strict=True)
        words = [(_in_visual_order(word.text), foot, space) for word, foot, space in found if foot.start != foot.end]
        if not words:
            continue
        if last and abs(((words[0][1].start - last.start) / last.way).imag) < ONE_LINE * last.height:
            # PDFium would sort the two lines into one, but for something between them at another height.
            yield f"{_begin(name, last.end + 1j * last.way * last.height, last.way, last.height)} {font.encode(' ')} Tj"
        yield from (_show_whole if is_upside_down else _show_words)(words, font, name)
        last = None if is_sideways or is_upside_down else words[-1][1]


def _show_words(words: Sequence[tuple[str, _Foot, str]], font: BlankFont, name: str) -> Iterator[str]:
    """Each word is stretched over its letters, and a space over the gap to the next."""
    for index, (text, (start, end, height), space) in enumerate(words):
        length, way = abs(end - start), (end - start) / abs(end - start)
        gap = ((words[index + 1][1].start - end) / way).real if words[index + 1 :] else len(space) * height
        if space and gap < LEAST_SPACE * height:
            length, gap = max(length + gap - LEAST_SPACE * height, length / 2), LEAST_SPACE * height
        elif not space and abs(gap) < WIDEST_SPACE * height:  # so that no viewer sees a space there
            length = max(length + gap, length / 2)
        yield f"{_begin(name, start, way, height)} {_stretch(length / len(text), height)} {font.encode(text)} Tj"
        if space:
            yield f"{_stretch(min(gap, WIDEST_SPACE * height), height)} {font.encode(space)} Tj"


def _show_whole(words: Sequence[tuple[str, _Foot, str]], font: BlankFont, name: str) -> Iterator[str]:
    """In one instruction, whose letters have one width: PDFium would sort several from left to right."""
    start, end, height = words[0][1].start, words[-1][1].end, fmean(foot.height for _, foot, _ in words)
    pitch = sum(abs(foot.end - foot.start) for _, foot, _ in words) / sum(len(text) for text, *_ in words)
    way, at, parts = (end - start) / abs(end - start), 0.0, []
    for text, foot, space in words:
        wider = min(max(abs(foot.end - foot.start) / len(text) - pitch, -KERNING * pitch), KERNING * pitch)
        moves = [((foot.start - start) / way).real - at, *[wider] * (len(text) - 1), *[0] * len(space)]
        parts += [
            f"{-WIDTH * move / pitch:.0f} {font.encode(letter)}"
            for move, letter in zip(moves, text + space, strict=True)
        ]
        at += sum(moves) + pitch * len(moves)
    yield f"{_begin(name, start, way, height)} {_stretch(pitch, height)} [{' '.join(parts)}] TJ"


def _begin(name: str, start: complex, way: complex, height: float) -> str:
    turn = f"{way.real:.4f} {way.imag:.4f} {-way.imag:.4f} {way.real:.4f}"
    return f"{name} {height:.2f} Tf {turn} {start.real:.2f} {start.imag:.2f} Tm"


def _stretch(pitch: float, height: float) -> str:
    """The instruction that makes each character so wide."""
    return f"{100 * EM * pitch / (WIDTH * height):.1f} Tz"


def _find_foot(word: Word, to_page: Matrix) -> _Foot:
    top_left, top_right, bottom_right, bottom_left = (complex(*to_page.transform(place)) for place in word.corners)
    up = (top_left - bottom_left + top_right - bottom_right) / 2
    return _Foot(bottom_left - up * DESCENT / EM, bottom_right - up * DESCENT / EM, max(abs(up), 0.01))


def _level(feet: Sequence[_Foot]) -> Sequence[_Foot]:
    """Along an edge of the page, if they are only a little askew: Poppler breaks a word or a line that rises."""
    chord = sum(foot.end - foot.start for foot in feet)
    way = max((1, 1j, -1, -1j), key=lambda way: (chord / way).real)
    if abs((chord / way).imag) > LEVEL_SLOPE * (chord / way).real:
        return feet
    rises = [((foot.start + foot.end) / 2 / way).imag for foot in feet]
    middle, spread = (max(rises) + min(rises)) / 2, (max(rises) - min(rises)) / min(foot.height for foot in feet)
    kept = ONE_LINE / spread if ONE_LINE < spread < ONE_LINE + 2 * MOST_STRAY else 1

    def move(point: complex, rise: float) -> complex:
        return complex((point / way).real, middle + kept * (rise - middle)) * way

    return [
        _Foot(move(start, rise), move(end, rise), height)
        for (start, end, height), rise in zip(feet, rises, strict=True)
    ]


def _in_visual_order(text: str) -> str:
    return text[::-1] if any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text) else text
