"""Joining compressed pages into a new file of any format, with its stamp. Writers are imported on demand."""

from collections.abc import Sequence
from pathlib import Path

from docsr_cli.files import containers
from docsr_cli.files.piece import Piece
from docsr_cli.files.stamp import Stamp, seal

SINGLE_PAGE = {"png": containers.png, "jpeg": containers.jpeg, "webp": containers.webp, "jp2": containers.jp2}


def write_pages(pieces: Sequence[Piece], kind: str, stamp: Stamp, path: Path) -> None:
    if kind == "tiff":
        from docsr_cli.files import tiff

        tiff.write(pieces, stamp, path)
    elif kind == "pdf":
        from docsr_cli.files import pdf_writing

        pdf_writing.write(pieces, stamp, path)
    else:
        (piece,) = pieces
        with path.open("wb") as file:
            file.writelines(SINGLE_PAGE[kind](piece, stamp.unsealed))
    seal(path)
