"""Joining several PDFs into one."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pikepdf

from docsr_cli.files.pdf.document import opened
from docsr_cli.files.pdf.writing import save
from docsr_cli.files.stamp import Stamp, seal

OPEN_AT_ONCE = 200  # a source stays open until its pages are saved


def join_pdfs(sources: Sequence[Path], stamp: Stamp, path: Path) -> None:
    """Scratch files go beside `path`."""
    if len(sources) > OPEN_AT_ONCE:
        groups = [sources[start : start + OPEN_AT_ONCE] for start in range(0, len(sources), OPEN_AT_ONCE)]
        sources = [path.with_name(f"{path.name}-{len(groups)}-{number}") for number in range(len(groups))]
        for group, scratch in zip(groups, sources, strict=True):
            join_pdfs(group, stamp, scratch)
        return join_pdfs(sources, stamp, path)
    with ExitStack() as stack, pikepdf.new() as joined:
        version = "1.5"
        for source in sources:
            pdf = stack.enter_context(opened(source))
            joined.add_pages_from(pdf)
            version = max(version, pdf.pdf_version)
        save(joined, stamp.unsealed, path, min_version=version)
    return seal(path)
