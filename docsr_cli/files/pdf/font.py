"""The font of a text layer: it shows nothing, and knows only which characters its codes stand for."""

import io
import zlib
from itertools import batched
from typing import Any

import pikepdf
from pikepdf import Dictionary, Name

NAME = "DocsrBlank"  # without the prefix of a subset, of which PDF/A-1 asks more
EM, WIDTH, ASCENT, DESCENT = 1000, 500, 800, -200  # every character has the same box
UNICODE_MAP = """/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def /CMapType 2 def
1 begincodespacerange <0000> <FFFF> endcodespacerange
{}endcmap CMapName currentdict /CMap defineresource pop end end"""


class BlankFont:
    """Codes are given out as characters are met, so `complete` comes last."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf, self._codes = pdf, {" ": 1}
        self.dictionary: Any = pdf.make_indirect(Dictionary(Type=Name.Font, Subtype=Name.Type0))

    def encode(self, text: str) -> str:
        """As a string of a content stream."""
        return f"<{''.join(f'{self._codes.setdefault(letter, len(self._codes) + 1):04X}' for letter in text)}>"

    def complete(self) -> None:
        if len(self._codes) == 1:
            return
        pdf, name, program = self._pdf, Name(f"/{NAME}"), _build_truetype()
        descriptor = Dictionary(Type=Name.FontDescriptor, FontName=name, FontBBox=[0, DESCENT, WIDTH, ASCENT], Flags=5)
        descriptor.update(
            {"/Ascent": ASCENT, "/Descent": DESCENT, "/CapHeight": ASCENT, "/ItalicAngle": 0, "/StemV": 80}
        )
        descriptor.FontFile2 = pdf.make_stream(program, Length1=len(program))
        glyphs = Dictionary(Type=Name.Font, Subtype=Name.CIDFontType2, BaseFont=name, DW=WIDTH)
        glyphs.CIDSystemInfo = Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0)
        glyphs.FontDescriptor = pdf.make_indirect(descriptor)
        glyphs.CIDToGIDMap = deflated(pdf, b"\0\0" + b"\0\1" * len(self._codes))
        pairs = [f"<{code:04X}> <{letter.encode('utf-16-be').hex()}>\n" for letter, code in self._codes.items()]
        tables = (f"{len(part)} beginbfchar\n{''.join(part)}endbfchar\n" for part in batched(pairs, 100, strict=False))
        self.dictionary.BaseFont, self.dictionary.Encoding = name, Name("/Identity-H")
        self.dictionary.DescendantFonts = [pdf.make_indirect(glyphs)]
        self.dictionary.ToUnicode = deflated(pdf, UNICODE_MAP.format("".join(tables)).encode())


def deflated(pdf: pikepdf.Pdf, data: bytes) -> pikepdf.Stream:
    """A stream that is small while it waits to be saved."""
    return pdf.make_stream(zlib.compress(data), Filter=Name.FlateDecode)


def _build_truetype() -> bytes:
    """Its one glyph is a diagonal without area, which gives viewers a box to select and nothing to paint."""
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    pen, names = TTGlyphPen(None), [".notdef", "blank"]
    pen.moveTo((0, DESCENT))
    pen.lineTo((WIDTH, ASCENT))
    pen.closePath()
    builder = FontBuilder(EM)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({})
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (WIDTH, 0)))
    builder.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    builder.setupNameTable({"familyName": NAME, "styleName": "Regular", "psName": NAME})
    builder.setupPost()
    builder.save(file := io.BytesIO())
    return file.getvalue()
