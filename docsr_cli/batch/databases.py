"""Building a database from files, and keeping the loaded one for a worker's next page."""

import math
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from docsr_cli.batch.job import DatabaseFile, Job, Recipe, Record
from docsr_cli.batch.parts import main_images
from docsr_cli.files.database import load_builtin, load_database, write_database
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.reading import check_size, read_headers, read_page
from docsr_cli.files.stamp import Stamp, seal
from docsr_cli.finish.conversion import on_white
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.patches.database import Database


@lru_cache(maxsize=1)
def loaded(database: DatabaseFile) -> Database:
    return load_database(database.path)


def build(job: Job, recipe: Recipe, stamp: Stamp, draft: Path, workers: Workers) -> Record:
    from docsr_cli.patches.build import build_database

    started = time.monotonic()
    headers = [header for path in job.inputs for header in main_images(read_headers(path))]
    scans = [header for header in headers if not header.problem]
    if not scans:
        raise FileError(job.name, "there is no scanned page to learn from; render the PDF first, with pdftoppm")
    for header in scans:
        check_size(header, math.prod(header.size), recipe.max_pixels)

    def pages() -> Iterator[Plane]:
        for header in scans:
            yield on_white(read_page(header))

    with about(job.name):
        database = build_database(pages(), load_builtin(), recipe.scanner, workers)
    with about(job.output):
        write_database(database, draft, stamp.unsealed)
        seal(draft)
    notes = tuple(f"{one.path}, page {one.page} is not used: {one.problem}" for one in headers if one.problem)
    return Record(job.name, job.output, None, "done", time.monotonic() - started, notes=notes)
