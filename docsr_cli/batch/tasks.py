"""The tasks that need NumPy or a codec. The parent hands these to a pool, and only a worker imports the rest."""

from pathlib import Path
from typing import TYPE_CHECKING

from docsr_cli.batch import worker
from docsr_cli.batch.checkpoint import PageResult
from docsr_cli.batch.operations import DatabaseFile
from docsr_cli.batch.pagination import Contents, PageTask
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record
from docsr_cli.files.stamp import Stamp
from docsr_cli.settings import Scanner

if TYPE_CHECKING:
    from docsr_cli.image.tiling import Workers


def preload() -> None:
    """Import what nearly every task needs, while the parent is busy with its own start."""
    from docsr_cli.batch import page  # noqa: F401


def process_page(task: PageTask, pipeline: Pipeline, folder: Path) -> PageResult:
    from docsr_cli.batch import page

    worker.collect_garbage()
    return page.process_page(task, pipeline, folder, _granted_workers())


def preview_page(task: PageTask, pipeline: Pipeline) -> Record:
    from docsr_cli.batch import preview

    return preview.preview_page(task, pipeline)


def assemble(
    document: Document, contents: Contents, results: list[PageResult], pipeline: Pipeline, stamp: Stamp, draft: Path
) -> list[Record]:
    from docsr_cli.batch import assembly

    return assembly.assemble(document, contents, results, pipeline, stamp, draft)


def review_pages(document: Document, pipeline: Pipeline, records: list[Record], illustrates: bool) -> list[Record]:
    from docsr_cli.batch import review

    return review.review_pages(document, pipeline, records, illustrates)


def read_scanner(database: DatabaseFile) -> Scanner:
    """What the database was built for. Loading it also shows, before any page is begun, that it is sound."""
    return database.load().scanner


def build_database(document: Document, scanner: Scanner, max_pixels: int, stamp: Stamp, draft: Path) -> list[Record]:
    from docsr_cli.batch import databases

    return databases.build(document, scanner, max_pixels, stamp, draft, _granted_workers())


def describe_file(path: Path, max_pixels: int) -> list[dict[str, object]]:
    from docsr_cli.batch import description

    return description.describe_file(path, max_pixels)


def _granted_workers() -> Workers:
    from docsr_cli.batch.threads import GrantedWorkers

    return GrantedWorkers.of(worker.gauges)
