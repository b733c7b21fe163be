"""A run, in the parent process: each document is skipped or drafted, given its name, and checked."""

import os
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from docsr_cli.batch import checkpoint
from docsr_cli.batch.executor import MOST_SLOTS, Pool
from docsr_cli.batch.pagination import Contents
from docsr_cli.batch.pipeline import Pipeline, assignments
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record, failure_record
from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.paths import exists, is_file
from docsr_cli.files.staging import publish, staging
from docsr_cli.files.stamp import Stamp, content_hash, read_stamp, source_hash


class Progress(Protocol):
    """Any thread may call it."""

    def begun(self, document: Document, pages: int, finished_before: int) -> None: ...

    def page_finished(self, document: Document) -> None: ...

    def under_way(self, pages: float) -> None: ...


@dataclass(frozen=True)
class Run:
    """What the documents of one command share."""

    pool: Pool
    progress: Progress
    overwrite: bool
    turn: threading.Lock = field(default_factory=threading.Lock)  # documents hand in their pages one after another
    content_hash: Callable[..., str] = field(default_factory=lambda: lru_cache(8)(content_hash))  # once for --split

    def map[Key](self, function: str, calls: Mapping[Key, tuple[Any, ...]]) -> Generator[tuple[Key, Any]]:
        """Each call's value as it ends, with few under way. After a failure, none is left running."""
        running: dict[Future[Any], Key] = {}

        def down_to(count: int) -> Generator[tuple[Key, Any]]:
            while len(running) > count:
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(ended), ended.result()

        try:
            with self.turn:
                for key, arguments in calls.items():
                    yield from down_to(self.pool.slots - 1)
                    running[self.pool.submit(function, *arguments)] = key
            yield from down_to(0)
        finally:
            wait(running)


type Step = Callable[[Document, Run], list[Record]]
type Drafter = Callable[[Document, Stamp, Path, Run], list[Record]]


def run_documents(documents: Iterable[Document], step: Step, run: Run) -> Generator[tuple[Document, list[Record]]]:
    """Each document's records, as it ends. A thread follows each of the few that are under way."""
    upcoming = iter(documents)
    running: dict[Future[list[Record]], Document] = {}
    with ThreadPoolExecutor(MOST_SLOTS) as threads:
        try:
            while True:
                for document in islice(upcoming, max(run.pool.slots - len(running), 0)):
                    running[threads.submit(_failing_alone, step, document, run)] = document
                if not running:
                    return
                for ended in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                    yield running.pop(ended), ended.result()
                run.progress.under_way(run.pool.poll())
        except BaseException:
            run.pool.close()  # first, so that nothing writes into the folders that the threads now remove
            raise


def update(document: Document, run: Run, settings: str, draft_file: Drafter) -> list[Record]:
    """Make the output, whole or not at all, unless it is up to date."""
    output, stamp = document.output, wanted_stamp(document, settings, run)
    with about(output):
        if current := current_stamp(output, stamp, run.overwrite):
            os.utime(output)
            checkpoint.discard(output)
            return skipped_records(document, current)
    with staging(output) as draft:
        records = draft_file(document, stamp, draft, run)
        with about(output):
            current_stamp(output, stamp, run.overwrite)  # somebody may have put a file there in the meantime
        publish(draft, output)
    return records


def draft_pages(pipeline: Pipeline, document: Document, stamp: Stamp, draft: Path, run: Run) -> list[Record]:
    """Have each page made, unless a stopped run has left it finished, and then have them joined."""
    contents: Contents = run.pool.submit("pagination.paginate", document, pipeline).result()
    resumable = checkpoint.checkpoint(document.output, stamp) if len(contents.tasks) > 1 else nullcontext()
    with resumable as kept:
        folders = [(kept or draft.parent) / str(index) for index in range(len(contents.tasks))]
        results = {folder: result for folder in folders if (result := checkpoint.load(folder))}
        run.progress.begun(document, len(folders), len(results))
        pending = {
            folder: (task, pipeline, folder)
            for task, folder in zip(contents.tasks, folders, strict=True)
            if folder not in results
        }
        with closing(run.map("page.process_page", pending)) as finished:
            for folder, result in finished:
                results[folder] = result
                if kept:
                    checkpoint.save(result, folder)
                run.progress.page_finished(document)
        in_order = [results[folder] for folder in folders]
        return run.pool.submit("assembly.assemble", document, contents, in_order, pipeline, stamp, draft).result()


def skipped_records(document: Document, stamp: Stamp) -> list[Record]:
    """What the stamp remembers of each page, numbered as in the output."""
    skipped = Record(document.name, document.output, None, "skipped")
    pages = enumerate(zip(stamp.fits, stamp.legibility, strict=True), 1)
    return [
        replace(skipped, page=page, fit_rmse=fit, legibility=legibility, cause=cause)
        for page, (fit, (legibility, cause)) in pages
    ] or [skipped]


def with_sources(records: list[Record], document: Document, pipeline: Pipeline, run: Run) -> list[Record]:
    """A stamp does not say which input and page each of its pages came from, so skipped ones are looked up."""
    if not (document.pages or document.joined) or any(record.status != "skipped" for record in records):
        return records
    pages = run.pool.submit("pagination.paginate", document, pipeline).result().pages
    return [replace(record, input=page.name, page=page.number) for record, page in zip(records, pages, strict=True)]


def wanted_stamp(document: Document, settings: str, run: Run) -> Stamp:
    """It holds everything that decides the output's bytes."""
    own = assignments({"frames": document.rescans, "pages": document.pages, "format": document.format})
    source = source_hash(document.sources, document.output)
    return Stamp(" ".join([settings, *own]), source, run.content_hash(document.inputs))


def current_stamp(output: Path, wanted: Stamp, overwrite: bool) -> Stamp | None:
    """The output's stamp if it is up to date, None if it may be written, and otherwise an error."""
    if exists(output) and not is_file(output):
        raise DocsrError("the output's name is taken by a folder or a device; choose another -o")
    if overwrite or not exists(output):
        return None
    found = read_stamp(output)
    if found and (found.settings, found.content) == (wanted.settings, wanted.content):
        return found
    if found and (found.source == wanted.source or found.content == wanted.content):
        return None
    why = "docsr made it from another input" if found else "docsr did not make it, or it has been changed since"
    raise DocsrError(f"the file exists, and {why}; move it away, or replace it with --overwrite")


def _failing_alone(step: Step, document: Document, run: Run) -> list[Record]:
    """A record for each page, or one for the whole file if it fails."""
    started = time.monotonic()
    try:
        return step(document, run)
    except DocsrError as error:
        record = failure_record(error if isinstance(error, FileError) else FileError(document.name, str(error)))
        return [replace(record, input=document.name, output=document.output, seconds=time.monotonic() - started)]
