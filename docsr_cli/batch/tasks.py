"""The tasks that workers run. The parent imports this to name them, so heavy imports wait inside each."""

from __future__ import annotations

import math
import shutil
import time
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from docsr_cli.batch.job import BUILD_DB, DatabaseFile, Job, Recipe, Record
from docsr_cli.batch.parts import Part, Split, split
from docsr_cli.files.failures import about
from docsr_cli.files.piece import Piece
from docsr_cli.files.stamp import Stamp
from docsr_cli.files.writing import write_pages
from docsr_cli.image.page import Orientation
from docsr_cli.settings import Scanner

if TYPE_CHECKING:
    from docsr_cli.image.tiling import Workers


@dataclass(frozen=True)
class Order:
    """A job that has to be made, and where to draft it."""

    job: Job
    recipe: Recipe
    stamp: Stamp
    draft: Path
    illustrates: bool


@dataclass(frozen=True)
class Made:
    piece: Piece | None  # None leaves a PDF's image as it is
    record: Record


def begin(order: Order, workers: Workers) -> Split | list[Record]:
    """Make the whole draft if that is one piece of work, else say what the pieces are."""
    if order.recipe.command == BUILD_DB:
        from docsr_cli.batch.databases import build

        return [build(order.job, order.recipe, order.stamp, order.draft, workers)]
    divided = split(order.job, order.recipe)
    if len(divided.parts) > 1:
        return divided
    return finish(order, divided, [make_part(order, part, workers) for part in divided.parts], workers)


def make_part(order: Order, part: Part, workers: Workers) -> Made:
    """Read, transform and compress one image."""
    from docsr_cli.batch.transform import transform
    from docsr_cli.files.encoding import encode

    job, header, started = order.job, part.frames[0], time.monotonic()
    with about(job.name, part.page):
        page, record = transform(job, order.recipe, part, order.illustrates, workers)
    data, piece = order.draft.with_name(f"piece-{part.index}"), None
    is_unchanged = part.scale == 1 and order.recipe.mode is None
    with about(job.output):
        if is_unchanged and header.format == job.format == "jpeg" and header.orientation == Orientation():
            piece = Piece(shutil.copyfile(header.path, data), page.size, page.dpi, page.channels, page.bits)
        elif not (is_unchanged and part.in_place):
            if part.in_place:
                stored = header.orientation.stored
                alpha = None if page.alpha is None else stored(page.alpha)
                page = replace(page, pixels=stored(page.pixels), alpha=alpha)
            was_jpeg = header.jpeg_bytes or (math.inf if header.format == "jpeg" else 0)
            piece = encode(page, job.format, data, jpeg_budget=was_jpeg * math.prod(part.size) / math.prod(header.size))
    notes = record.notes
    if job.format == "pdf" and not part.in_place and not page.dpi:
        notes += ("its resolution is unknown, so the PDF page is laid out at 300 dpi",)
    return Made(piece, replace(record, seconds=time.monotonic() - started, notes=notes))


def finish(order: Order, divided: Split, made: list[Made], workers: Workers) -> list[Record]:
    """Join the pieces into the draft."""
    job, records = order.job, _page_records(order.job, divided, made)
    stamp = replace(order.stamp, fits=tuple(record.fit_rmse for record in records))
    with about(job.output):
        if not divided.in_place:
            write_pages([one.piece for one in made if one.piece], job.format, stamp, order.draft)
            return records
        from docsr_cli.files.pdf_writing import replace_images

        pieces = {part.frames[0].address: one.piece for part, one in zip(divided.parts, made, strict=True) if one.piece}
        notes = replace_images(job.inputs[0], pieces, stamp, order.draft)
    return [replace(records[0], notes=(*records[0].notes, *notes)), *records[1:]]


def review(job: Job, recipe: Recipe, records: list[Record], illustrates: bool, workers: Workers) -> list[Record]:
    from docsr_cli.batch.review import review_pages

    return review_pages(job, recipe, records, illustrates)


def stored_scanner(database: DatabaseFile, workers: Workers) -> Scanner:
    """What the database was built for. Loading it also shows, before any page is begun, that it is sound."""
    from docsr_cli.batch.databases import loaded

    return loaded(database).scanner


def inspect(path: Path, max_pixels: int, workers: Workers) -> list[dict[str, object]]:
    from docsr_cli.batch.facts import describe_file

    return describe_file(path, max_pixels)


def _page_records(job: Job, divided: Split, made: list[Made]) -> list[Record]:
    """A PDF page may have no image, or several, of which the largest speaks for it."""
    records = {page: Record(job.name, job.output, page, "skipped") for page in range(1, divided.pages + 1)}
    for page, pairs in groupby(zip(divided.parts, made, strict=True), lambda pair: pair[0].page):
        images = [one.record for _, one in sorted(pairs, key=lambda pair: -math.prod(pair[0].size))]
        records[page] = replace(images[0], seconds=sum(image.seconds for image in images))
    for page, note in dict.fromkeys(divided.notes):
        records[page] = replace(records[page], notes=(*records[page].notes, note))
    return list(records.values())
