"""--dry-run, in the parent process: the same decisions as a run, and nothing written."""

import errno
import os
from pathlib import Path

from docsr_cli.batch.pagination import Contents
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record
from docsr_cli.batch.run import Run, current_stamp, skipped_records, wanted_stamp
from docsr_cli.files.failures import about
from docsr_cli.files.paths import exists, is_folder


def rehearse(document: Document, run: Run, pipeline: Pipeline) -> list[Record]:
    stamp = wanted_stamp(document, pipeline.settings, run)
    with about(document.output):
        if current := current_stamp(document.output, stamp, run.overwrite):
            return skipped_records(document, current)
        _check_writable(document.output)
    contents: Contents = run.pool.submit("pagination.paginate", document, pipeline).result()
    run.progress.begun(document, len(contents.tasks), 0)
    records, calls = {}, {index: (task, pipeline) for index, task in enumerate(contents.tasks)}
    for index, record in run.map("preview.preview_page", calls):
        records[index] = record
        run.progress.page_finished(document)
    return contents.page_records(document, [records[index] for index in sorted(records)])


def _check_writable(output: Path) -> None:
    folder = next(parent for parent in output.absolute().parents if exists(parent))
    if fault := errno.ENOTDIR if not is_folder(folder) else 0 if os.access(folder, os.W_OK | os.X_OK) else errno.EACCES:
        raise OSError(fault, os.strerror(fault))
