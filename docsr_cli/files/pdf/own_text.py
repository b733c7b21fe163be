"""The text that a PDF page has already, as PDFium finds it."""

import re

import pikepdf
import pypdfium2

from docsr_cli.files.pdf.content import erase, written
from docsr_cli.files.pdf.reading import Layout
from docsr_cli.files.pdf.rendering import copy_one_page, one_at_a_time
from docsr_cli.text.words import WORD, PageText, Word

JOINING_HYPHEN = 2  # what PDFium gives for a hyphen that ends a line, with no line break after it


def extract_text(pdf: pikepdf.Pdf, page: pikepdf.Page) -> PageText:
    """With places on the page as it is shown."""
    layout = Layout(pdf, page)
    for mark in layout.content.marks:
        if mark.kind == "image":  # they would only be copied and held
            erase(mark.route)
    data, resources = written(pdf, layout.content.root)
    file = copy_one_page(pdf, data, {"/Resources": resources}, layout.box, None)
    with one_at_a_time, pypdfium2.PdfDocument(file) as document:
        found = document[0].get_textpage()
        codes = [pypdfium2.raw.FPDFText_GetUnicode(found, index) for index in range(found.count_chars())]
        boxes = [pikepdf.Rectangle(*found.get_charbox(index, loose=True)) for index in range(len(codes))]
    lines: list[list[Word]] = [[]]
    text = "".join("-" if code == JOINING_HYPHEN else chr(code) if code < 0x110000 else " " for code in codes)
    for word in WORD.finditer(text):
        own = [layout.to_places.transform(box) for box in boxes[word.start() : word.end()]]
        left, top = min(box.llx for box in own), min(box.lly for box in own)
        right, bottom = max(box.urx for box in own), max(box.ury for box in own)
        letters = "".join(filter(str.isprintable, word[0].encode("utf-16", "surrogatepass").decode("utf-16", "ignore")))
        if letters and right > 0 and left < 1 and bottom > 0 and top < 1:
            lines[-1].append(Word(letters, 1, ((left, top), (right, top), (right, bottom), (left, bottom))))
        if re.match(r" *\r", text[word.end() : word.end() + 4]):
            lines.append([])
    return PageText((tuple(map(tuple, lines)),)).select(lambda word: word)
