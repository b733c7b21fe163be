"""Joining several PDFs into one."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import batched
from pathlib import Path

from docsr_cli.files.pdf.catalog import copy_pages
from docsr_cli.files.pdf.copying import Part, empty_like
from docsr_cli.files.pdf.document import opened
from docsr_cli.files.pdf.writing import save
from docsr_cli.files.stamp import Stamp, seal

OPEN_AT_ONCE = 200  # a source stays open until its pages are saved


def join_pdfs(sources: Sequence[Path], stamp: Stamp, path: Path, encrypted_as: Path | None) -> list[list[str]]:
    """Returns the notes for each source. Scratch files go beside `path`."""
    if len(sources) > OPEN_AT_ONCE:
        groups = list(batched(sources, OPEN_AT_ONCE, strict=False))
        scratch = [path.with_name(f"{path.name}-{len(groups)}-{number}") for number in range(len(groups))]
        inner = [join_pdfs(group, stamp, file, encrypted_as) for group, file in zip(groups, scratch, strict=True)]
        for notes, more in zip(inner, join_pdfs(scratch, stamp, path, encrypted_as), strict=True):
            notes[0] += more
        return [own for notes in inner for own in notes]
    with ExitStack() as stack, empty_like(encrypted_as) as joined:
        pdfs = [stack.enter_context(opened(source)) for source in sources]
        parts = [Part(pdf, range(len(pdf.pages))) for pdf in pdfs]
        copy_pages(joined, parts)
        for part in parts:
            if part.pdf.is_encrypted and part.pdf.trailer.Encrypt.get("/O") != joined.trailer.Encrypt.get("/O"):
                part.notes.append(
                    "the output has the owner password of the first file, which may be another than its own"
                )
        save(
            joined,
            stamp.unsealed,
            path,
            encryption=joined.is_encrypted,
            min_version=max(pdf.pdf_version for pdf in pdfs),
        )
    seal(path)
    return [part.notes for part in parts]
