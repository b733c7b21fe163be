"""Joining pages of several PDFs into one."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pikepdf

from docsr_cli.files.pdf_writing import save
from docsr_cli.files.stamp import Stamp, seal

OPEN_AT_ONCE = 200  # a source stays open until its pages are saved


def join_pdfs(sources: Sequence[tuple[Path, Sequence[int] | None]], stamp: Stamp, path: Path) -> None:
    """These pages of each source, from 1, or all of them. Scratch files go beside `path`."""
    if len(sources) > OPEN_AT_ONCE:
        groups = [sources[start : start + OPEN_AT_ONCE] for start in range(0, len(sources), OPEN_AT_ONCE)]
        sources = [(path.with_name(f"{path.name}-{len(groups)}-{number}"), None) for number in range(len(groups))]
        for group, (scratch, _) in zip(groups, sources, strict=True):
            join_pdfs(group, stamp, scratch)
        return join_pdfs(sources, stamp, path)
    with ExitStack() as stack, pikepdf.new() as joined:
        version = "1.5"
        for source, numbers in sources:
            pdf = stack.enter_context(pikepdf.open(stack.enter_context(source.open("rb"))))
            joined.add_pages_from(pdf, None if numbers is None else [number - 1 for number in numbers])
            version = max(version, pdf.pdf_version)
        save(joined, stamp, path, min_version=version)
    return seal(path)
