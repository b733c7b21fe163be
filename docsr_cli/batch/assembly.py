"""Joining a document's finished pages into its file, in a worker."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

from docsr_cli.batch.checkpoint import PageResult
from docsr_cli.batch.pagination import Contents, SourcePage
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document, text_beside
from docsr_cli.batch.records import Record, remember
from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.failures import about
from docsr_cli.files.stamp import Stamp, content_hash
from docsr_cli.files.writing import replace_scans, write_pages
from docsr_cli.image.page import Header

DESCRIPTIVE = ("Title", "Author", "Description", "Keywords", "Copyright", "Comment")


def assemble(
    document: Document,
    contents: Contents,
    results: list[PageResult],
    pipeline: Pipeline,
    stamp: Stamp,
    draft: Path,
) -> list[Record]:
    """Write the draft, with that of any text file beside it, and return a record for each of its pages."""
    records = contents.page_records(document, [result.record for result in results])
    finishing, names = pipeline.finishing, [member.name for member in document.members]

    def stamp_for(records: list[Record]) -> Stamp:
        text = content_hash([text_beside(draft, finishing.text)]) if finishing.text else None
        return replace(stamp, pages=remember(records, names), is_whole=contents.is_whole, text=text)

    with about(document.output):
        if document.format != "pdf" and finishing.text:
            from docsr_cli.batch.searchable import transcribe_images

            transcribe_images(results, finishing.text, draft)
        is_final = document.format != "pdf" or not finishing.ocr
        records = _join_pages(document, contents, results, records, stamp_for(records) if is_final else stamp, draft)
        if document.format == "pdf":
            from docsr_cli.batch.searchable import complete_pdf

            records = complete_pdf(draft, contents, results, records, finishing, stamp_for)
    return records


def _join_pages(
    document: Document, contents: Contents, results: list[PageResult], records: list[Record], stamp: Stamp, draft: Path
) -> list[Record]:
    images: list[list[tuple[Header, EncodedPage]]] = [[] for _ in contents.pages]
    for task, result in zip(contents.tasks, results, strict=True):
        images[task.position] += [(task.header, result.encoded)] if result.encoded else []
    sections = [list(pages) for _, pages in groupby(range(len(images)), lambda at: _copied_from(contents.pages[at]))]
    first_header = contents.pages[0].header
    encrypted_as = first_header.path if first_header.protection and document.format == "pdf" else None
    is_plain = len(sections) == 1 and (first_header.in_place or not encrypted_as)
    drafts: list[Path] = []
    for section in sections:
        first, path = section[0], draft if is_plain else draft.with_name(f"section-{len(drafts)}")
        own = [image for position in section for image in images[position]]
        if source := _copied_from(contents.pages[first]):
            numbers = [contents.pages[position].number for position in section] if document.pages else None
            notes = replace_scans(source, own, stamp, path, numbers)
            records[first] = replace(records[first], notes=(*records[first].notes, *notes))
        else:
            write_pages([page for _, page in own], document.format, stamp, path)
            for position in section[1:] if document.format == "pdf" else ():
                notes = _note_other_description(contents.pages[position].header, contents.pages[first].header)
                records[position] = replace(records[position], notes=(*records[position].notes, *notes))
        drafts.append(path)
    if not is_plain:
        from docsr_cli.files.pdf.joining import join_pdfs

        for (first, *_), notes in zip(sections, join_pdfs(drafts, stamp, draft, encrypted_as), strict=True):
            records[first] = replace(records[first], notes=(*records[first].notes, *notes))
    return records


def _note_other_description(page: Header, first: Header) -> list[str]:
    """A new PDF has the description of its first page."""
    texts = page.metadata.texts
    lost = [name for name in DESCRIPTIVE if name in texts and texts[name] != first.metadata.texts.get(name)]
    words = ", ".join(f"{name.lower()} {texts[name]!r}" for name in lost)
    return [f"the output has another page's description, and not its {words}"] if lost else []


def _copied_from(page: SourcePage) -> Path | None:
    """A run of pages from one PDF is written as a copy of it, and a run of any others as a new file."""
    return page.header.path if page.in_place else None
