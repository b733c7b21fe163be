"""Joining a document's finished pages into its file, in a worker."""

import math
from dataclasses import replace
from pathlib import Path

from docsr_cli.batch.checkpoint import PageResult
from docsr_cli.batch.pagination import Contents
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record
from docsr_cli.files.failures import about
from docsr_cli.files.stamp import Stamp
from docsr_cli.files.writing import write_pages


def assemble(
    document: Document, contents: Contents, results: list[PageResult], pipeline: Pipeline, stamp: Stamp, draft: Path
) -> list[Record]:
    """Write the draft, and return a record for each of its pages."""
    records = _page_records(document, contents, results)
    stamp = replace(stamp, fits=tuple(record.fit_rmse for record in records))
    encoded = [(task, result.encoded) for task, result in zip(contents.tasks, results, strict=True) if result.encoded]
    with about(document.output):
        if not contents.pages[0].in_place:
            write_pages([page for _, page in encoded], document.format, stamp, draft)
            return records
        from docsr_cli.files.pdf_writing import replace_images

        notes = replace_images(document.inputs[0], {task.header.address: page for task, page in encoded}, stamp, draft)
    return [replace(records[0], notes=(*records[0].notes, *notes)), *records[1:]]


def _page_records(document: Document, contents: Contents, results: list[PageResult]) -> list[Record]:
    """A PDF page may have no image, or several, of which the largest speaks for it."""
    images: list[list[Record]] = [[] for _ in contents.pages]
    pairs = zip(contents.tasks, results, strict=True)
    for task, result in sorted(pairs, key=lambda pair: -math.prod(pair[0].header.size)):
        images[task.position].append(result.record)
    records = []
    for page, own in zip(contents.pages, images, strict=True):
        record = own[0] if own else Record(page.name, document.output, page.number, "skipped")
        seconds, notes = sum(image.seconds for image in own), (*record.notes, *page.notes)
        records.append(
            replace(record, input=page.name, output=document.output, page=page.number, seconds=seconds, notes=notes)
        )
    return records
