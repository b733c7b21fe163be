"""Joining a document's finished pages into its file, in a worker."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

from docsr_cli.batch.checkpoint import PageResult
from docsr_cli.batch.pagination import Contents, SourcePage
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record, remember
from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.failures import about
from docsr_cli.files.stamp import Stamp
from docsr_cli.files.writing import replace_scans, write_pages
from docsr_cli.image.page import Header
from docsr_cli.image.tiling import Workers


def assemble(
    document: Document,
    contents: Contents,
    results: list[PageResult],
    pipeline: Pipeline,
    stamp: Stamp,
    draft: Path,
    workers: Workers,
) -> list[Record]:
    """Write the draft, and return a record for each of its pages."""
    records = contents.page_records(document, [result.record for result in results])
    kept = remember(records, [member.name for member in document.members])
    stamp = replace(stamp, pages=kept, is_whole=contents.is_whole)
    images: list[list[tuple[Header, EncodedPage]]] = [[] for _ in contents.pages]
    for task, result in zip(contents.tasks, results, strict=True):
        images[task.position] += [(task.header, result.encoded)] if result.encoded else []
    sections = [list(pages) for _, pages in groupby(range(len(images)), lambda at: _copied_from(contents.pages[at]))]
    first_header = contents.pages[0].header
    encrypted_as = first_header.path if first_header.protection and document.format == "pdf" else None
    is_plain = len(sections) == 1 and (first_header.in_place or not encrypted_as)
    drafts: list[Path] = []
    with about(document.output):
        for section in sections:
            first, path = section[0], draft if is_plain else draft.with_name(f"section-{len(drafts)}")
            own = [image for position in section for image in images[position]]
            if source := _copied_from(contents.pages[first]):
                numbers = [contents.pages[position].number for position in section] if document.pages else None
                notes = replace_scans(source, own, stamp, path, numbers)
                records[first] = replace(records[first], notes=(*records[first].notes, *notes))
            else:
                write_pages([page for _, page in own], document.format, stamp, path)
            drafts.append(path)
        if not is_plain:
            from docsr_cli.files.pdf.joining import join_pdfs

            for (first, *_), notes in zip(sections, join_pdfs(drafts, stamp, draft, encrypted_as), strict=True):
                records[first] = replace(records[first], notes=(*records[first].notes, *notes))
        if languages := pipeline.finishing.ocr:
            from docsr_cli.batch.ocr import make_searchable

            make_searchable(draft, [page for own in images for _, page in own], languages, stamp, workers.threads)
    return records


def _copied_from(page: SourcePage) -> Path | None:
    """A run of pages from one PDF is written as a copy of it, and a run of any others as a new file."""
    return page.header.path if page.in_place else None
