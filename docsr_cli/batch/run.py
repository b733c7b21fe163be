"""One document's way, in the parent process: it is skipped, or drafted page by page and given its name."""

import errno
import os
import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from docsr_cli.batch import checkpoint, tasks
from docsr_cli.batch.executor import Pool
from docsr_cli.batch.pagination import Contents, paginate
from docsr_cli.batch.pipeline import Pipeline, assignments
from docsr_cli.batch.plan import Document, text_beside
from docsr_cli.batch.records import Record, recall
from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.paths import exists, is_file, is_folder
from docsr_cli.files.staging import publish, staging
from docsr_cli.files.stamp import Stamp, content_hash, origin_of, read_stamp, source_hash


class Progress:
    """Who is told how a run goes; this one does not listen. Any thread may call it."""

    def planned(self, files: int) -> None: ...

    def begun(self, document: Document, pages: int, finished_before: int) -> None: ...

    def page_finished(self, document: Document) -> None: ...

    def under_way(self, pages: float, cores: int) -> None: ...


@dataclass(frozen=True)
class Run:
    """What the documents of one job share."""

    pool: Pool
    progress: Progress
    overwrite: bool
    turn: threading.Lock = field(default_factory=threading.Lock)  # documents hand in their pages one after another

    def map[Key, Value](self, calls: Mapping[Key, Callable[[], Value]]) -> Generator[tuple[Key, Value]]:
        """Each call's value as it ends, with few under way. A failure is raised once those have ended too."""
        running: dict[Future[Value], Key] = {}
        failures: list[BaseException] = []

        def down_to(count: int) -> Generator[tuple[Key, Value]]:
            while len(running) > count:
                for ended in wait(running, return_when=FIRST_COMPLETED).done:
                    key = running.pop(ended)
                    if failure := ended.exception():
                        failures.append(failure)
                    else:
                        yield key, ended.result()

        try:
            with self.turn:
                for key, call in calls.items():
                    yield from down_to(self.pool.slots - 1)
                    if failures:
                        break
                    running[self.pool.submit(call)] = key
            yield from down_to(0)
        finally:
            wait(running)
        if failures:
            raise failures[0]


type Drafter = Callable[[Document, Stamp, Path, Run], list[Record]]


def update(document: Document, run: Run, settings: str, draft_file: Drafter) -> list[Record]:
    """Make the output, whole or not at all, unless it is up to date."""
    output, hashes = document.output, {path: content_hash([path]) for path in document.inputs}
    stamp = wanted_stamp(document, settings)
    with about(output):
        if current := _up_to_date(document, stamp, run.overwrite):
            for path in filter(None, (output, document.text_output)):
                os.utime(path)
            checkpoint.discard(output)
            return skipped_records(document, current)
    checkpoint.discard_outdated(output, stamp)
    with staging(output) as draft:
        try:
            records = draft_file(document, stamp, draft, run)
        except DocsrError:
            _check_unchanged(hashes)  # a file that is being saved looks damaged
            raise
        _check_unchanged(hashes)
        with about(output):
            current_stamp(output, stamp, run.overwrite)  # somebody may have put a file there in the meantime
        if document.text:
            _publish_with_text(draft, document, document.text, run.overwrite)
        else:
            publish(draft, output, document.inputs)
    checkpoint.discard(output)
    return records


def draft_pages(pipeline: Pipeline, document: Document, stamp: Stamp, draft: Path, run: Run) -> list[Record]:
    """Have each page made, unless an earlier run has left it finished, and then have them joined."""
    hashes = {path: content_hash([path]) for path in document.inputs}
    contents = _paginate(document, pipeline, run)
    resumable = checkpoint.checkpoint(document.output, stamp) if len(contents.tasks) > 1 else nullcontext()
    with resumable as kept:
        work = {(kept or draft.parent) / str(index): task for index, task in enumerate(contents.tasks)}
        results = {folder: result for folder in work if (result := checkpoint.load(folder))}
        run.progress.begun(document, len(work), len(results))
        pending = {folder: partial(tasks.process_page, work[folder], pipeline, folder) for folder in work}
        with closing(run.map({folder: call for folder, call in pending.items() if folder not in results})) as finished:
            for folder, result in finished:
                _check_unchanged({header.path: hashes[header.path] for header in work[folder].frames})
                results[folder] = result
                if kept:
                    checkpoint.save(result, folder)
                run.progress.page_finished(document)
        in_order = [results[folder] for folder in work]
        return run.pool.submit(tasks.assemble, document, contents, in_order, pipeline, stamp, draft).result()


def rehearse(document: Document, run: Run, pipeline: Pipeline) -> list[Record]:
    """--dry-run: the same decisions as a run, and nothing written."""
    stamp = wanted_stamp(document, pipeline.settings)
    with about(document.output):
        if current := _up_to_date(document, stamp, run.overwrite):
            return skipped_records(document, current)
        _check_writable(document.output)
    contents = _paginate(document, pipeline, run)
    run.progress.begun(document, len(contents.tasks), 0)
    calls = {index: partial(tasks.preview_page, task, pipeline) for index, task in enumerate(contents.tasks)}
    records = {}
    for index, record in run.map(calls):
        records[index] = record
        run.progress.page_finished(document)
    return contents.page_records(document, [records[index] for index in calls])


def skipped_records(document: Document, stamp: Stamp) -> list[Record]:
    """What the stamp remembers of each page."""
    names = [member.name for member in document.members]
    skipped = Record(document.name, document.output, None, "skipped")
    return [recall(page, names, skipped) for page in stamp.pages] or [skipped]


def wanted_stamp(document: Document, settings: str) -> Stamp:
    """It holds everything that decides the output's bytes."""
    own = assignments({"frames": document.rescans, "pages": document.pages, "format": document.format})
    content = content_hash(document.inputs)
    source = content if document.is_piped else source_hash(document.sources, document.output)
    stamp = Stamp(" ".join([settings, *own]), source, content)
    if (len(document.inputs) == 1 and document.inputs == document.sources) or document.is_piped:
        return stamp
    return replace(stamp, origins=tuple(origin_of(path, document.output) for path in document.inputs))


def current_stamp(output: Path, wanted: Stamp, overwrite: bool) -> Stamp | None:
    """The output's stamp if it is up to date, None if it may be written, and otherwise an error."""
    if exists(output) and not is_file(output):
        raise DocsrError("the output's name is taken by a folder or a device; choose another -o")
    if overwrite or not exists(output):
        return None
    found = read_stamp(output)
    if found and (found.settings, found.content) == (wanted.settings, wanted.content) and all(found.pages):
        return found
    if found and (found.source == wanted.source or found.content == wanted.content):
        return None
    why = "docsr made it from another input" if found else "docsr did not make it, or it has been changed since"
    raise DocsrError(f"the file exists, and {why}; move it away, or replace it with --overwrite")


def _up_to_date(document: Document, wanted: Stamp, overwrite: bool) -> Stamp | None:
    """The output's stamp, if neither it nor its text file has to be made."""
    current, text = current_stamp(document.output, wanted, overwrite), document.text_output
    if not (current and text):
        return current
    _check_replaceable(text, [current.text], overwrite)
    return current if exists(text) else None


def _check_replaceable(text: Path, known: list[str | None], overwrite: bool) -> None:
    """A text file has no stamp of its own: it is docsr's if it has one of the `known` hashes."""
    if exists(text) and not is_file(text):
        raise FileError(text, "the text file's name is taken by a folder or a device; choose another -o")
    if exists(text) and not overwrite and content_hash([text]) not in known:
        why = "docsr did not make it, or it has been changed since"
        raise FileError(text, f"the file exists, and {why}; move it away, or replace it with --overwrite")


def _publish_with_text(draft: Path, document: Document, kind: str, overwrite: bool) -> None:
    """Wherever a run stops, no text file lies beside an output that it is not the text of."""
    output, text, drafted = document.output, text_beside(document.output, kind), text_beside(draft, kind)
    old = read_stamp(output) if exists(output) else None
    _check_replaceable(text, [content_hash([drafted]), old.text if old else None], overwrite)
    publish(drafted, ready := draft.with_name("ready"), [*document.inputs, output, text])
    with about(text):
        text.unlink(missing_ok=True)
        publish(draft, output, document.inputs)
        ready.replace(text)


def _paginate(document: Document, pipeline: Pipeline, run: Run) -> Contents:
    """The document's pages, unless they are a trial that would replace the finished book."""
    contents = run.pool.submit(paginate, document, pipeline).result()
    if not (contents.is_whole or run.overwrite) and exists(document.output):
        found, count = read_stamp(document.output), len(contents.pages)
        if found and found.is_whole and len(found.pages) > count:
            cause = f"the file exists with all its {len(found.pages)} pages, and --pages would leave {count}"
            raise FileError(document.output, f"{cause}; choose another -o, or replace it with --overwrite")
    return contents


def _check_unchanged(hashes: Mapping[Path, str]) -> None:
    for path, before in hashes.items():
        if content_hash([path]) != before:
            raise FileError(path, "the file changed while docsr was reading it; run the same command again")


def _check_writable(output: Path) -> None:
    folder = next(parent for parent in output.absolute().parents if exists(parent))
    if not is_folder(folder):
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
