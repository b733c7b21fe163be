"""--text: the text of an output's pages in a file of its own, as plain text or as hOCR."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import TextIO

from docsr_cli.text.words import Block, Line, PageText, Word, space_between
from docsr_cli.version import __version__

HOCR_START = f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title></title>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
<meta name="ocr-system" content="docsr {__version__}"/>
<meta name="ocr-capabilities" content="ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrp_wconf"/>
</head>
<body>
"""
HOCR_END = "</body>\n</html>\n"
type Size = tuple[int, int]


class Transcript:
    def __init__(self, file: TextIO, kind: str) -> None:
        self._file, self._kind, self._pages = file, kind, 0

    def add_page(self, text: PageText, size: Size) -> None:
        """`size` is the page's in pixels. In plain text, a form feed comes between pages."""
        if self._kind == "txt":
            self._file.write("\f" * bool(self._pages) + str(text))
        else:
            title = f"bbox 0 0 {size[0]} {size[1]}; ppageno {self._pages}"
            self._file.write(f'<div class="ocr_page" id="page_{self._pages + 1}" title="{title}">\n')
            self._file.writelines(_mark_up_block(block, size) for block in text.blocks)
            self._file.write("</div>\n")
        self._pages += 1


@contextmanager
def open_transcript(path: Path, kind: str) -> Iterator[Transcript]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(HOCR_START * (kind == "hocr"))
        yield Transcript(file, kind)
        file.write(HOCR_END * (kind == "hocr"))


def _mark_up_block(block: Block, size: Size) -> str:
    box = _bound((word for line in block for word in line), size)
    lines = "".join(_mark_up_line(line, size) for line in block)
    return f'<div class="ocr_carea" title="{box}"><p class="ocr_par" title="{box}">\n{lines}</p></div>\n'


def _mark_up_line(line: Line, size: Size) -> str:
    spaces = [*map(space_between, line, line[1:], strict=False), ""]
    words = "".join(
        f'<span class="ocrx_word" title="{_bound([word], size)}; x_wconf {round(100 * word.confidence)}">'
        f"{escape(''.join(filter(str.isprintable, word.text)))}</span>{space}"
        for word, space in zip(line, spaces, strict=True)
    )
    return f'<span class="ocr_line" title="{_bound(line, size)}">{words}</span>\n'


def _bound(words: Iterable[Word], size: Size) -> str:
    axes = zip(*(corner for word in words for corner in word.corners), strict=True)
    across, down = ([round(min(max(at, 0), 1) * side) for at in axis] for axis, side in zip(axes, size, strict=True))
    return f"bbox {min(across)} {min(down)} {max(across)} {max(down)}"
