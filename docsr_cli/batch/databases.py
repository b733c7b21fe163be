"""Building a database from files, in a worker."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record
from docsr_cli.files.database import load_builtin, write_database
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.reading import check_size, read_headers, read_page
from docsr_cli.files.stamp import Stamp, seal
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.settings import Scanner


def build(
    document: Document, scanner: Scanner, max_pixels: int, stamp: Stamp, draft: Path, workers: Workers
) -> list[Record]:
    from docsr_cli.patches.build import build_database

    started = time.monotonic()
    headers = [header for path in document.inputs for header in read_headers(path)]
    scans = [header for header in headers if not header.problem]
    if not scans:
        raise FileError(document.name, "there is no scanned page to learn from; render the PDF first, with pdftoppm")
    for header in scans:
        check_size(header, math.prod(header.size), max_pixels)

    def pages() -> Iterator[Plane]:
        for header in scans:
            yield on_white(read_page(header))

    with about(document.name):
        database = build_database(pages(), load_builtin(), scanner, workers)
    with about(document.output):
        write_database(database, draft, stamp.unsealed)
        seal(draft)
    notes = tuple(f"{one.path}, page {one.page} is not used: {one.problem}" for one in headers if one.problem)
    return [Record(document.name, document.output, None, "done", time.monotonic() - started, notes=notes)]
