"""Progress on standard error, in pages: a bar on a terminal, and lines otherwise."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import click

from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import printable
from docsr_cli.batch.run import Progress

LAYOUT = "{percentage:3.0f}%|{bar}| {n:.1f}/{total:.0f} pages{desc} [{elapsed}<{remaining}]"


@dataclass
class _Count:
    pages: int
    finished: int


class PageProgress(Progress):
    """A file that has not been opened yet counts as long as those that have."""

    def __init__(self, quiet: bool) -> None:
        self.cores, self._quiet = 1, quiet
        self._files, self._files_ended, self._pages_ended = 0, 0, 0
        self._open: dict[object, _Count] = {}
        self._lock, self._prints_lines = threading.RLock(), not quiet and not sys.stderr.isatty()
        self._bar: Any = None

    def planned(self, files: int) -> None:
        self._files = files
        if sys.stderr.isatty() and not self._quiet:
            from tqdm import tqdm

            self._bar = tqdm(total=files, bar_format=LAYOUT, leave=False, dynamic_ncols=True, smoothing=0, miniters=0)

    def begun(self, document: Document, pages: int, finished_before: int) -> None:
        with self._lock:
            self._open[_key(document)] = _Count(pages, finished_before)
            if finished_before and self._prints_lines:
                self._line(f"{document.name}: going on after {finished_before} of {pages} pages")

    def page_finished(self, document: Document) -> None:
        with self._lock:
            count = self._open[_key(document)]
            count.finished += 1
            if count.pages > 1 and self._prints_lines:
                self._line(f"{document.name}: {count.finished}/{count.pages} pages")

    def under_way(self, pages: float, cores: int) -> None:
        self.cores = cores
        if self._bar is None:
            return
        with self._lock:
            known = self._pages_ended + sum(count.pages for count in self._open.values())
            opened = self._files_ended + len(self._open)
            self._bar.total = max(round(known * self._files / opened), 1) if opened else self._files
            self._bar.desc = f", {self._files_ended}/{self._files} files" if self._files > 1 else ""
            finished = self._pages_ended + sum(count.finished for count in self._open.values()) + pages
            self._bar.update(min(max(finished, self._bar.n), self._bar.total) - self._bar.n)

    @contextmanager
    def ended(self, document: Document | None, name: object, pages: int, status: str) -> Iterator[None]:
        """Count a file, and clear the way for the lines that the body prints about it."""
        with self._lock, nullcontext() if self._bar is None else self._bar.external_write_mode():
            self._files_ended += 1
            self._pages_ended += self._open.pop(_key(document), _Count(pages, 0)).pages
            if self._prints_lines:
                self._line(f"[{self._files_ended}/{self._files}] {name}: {status}")
            yield

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _line(self, text: str) -> None:
        click.echo(printable(text), err=True)


def _key(document: Document | None) -> object:
    """It stays the same when a document turns out to need another format."""
    return document and (document.name, document.output.with_suffix(""))
