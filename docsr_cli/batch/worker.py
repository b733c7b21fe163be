"""A worker process: it runs the tasks that its parent sends, one at a time, and dies with the parent."""

import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from docsr_cli.batch.pool import Task
from docsr_cli.errors import DocsrError
from docsr_cli.image.tiling import Item, Value, Workers

ITEMS_A_THREAD = 16  # in one round; fewer takes up new cores sooner, but leaves threads waiting for the round's end


@dataclass(frozen=True)
class GrowingWorkers(Workers):
    """Workers that take up the cores which fall idle towards the end of a batch."""

    granted: Callable[[], int] = lambda: 1

    def during(self, start: float, end: float) -> "GrowingWorkers":
        return replace(self, on_progress=super().during(start, end).on_progress)

    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        done = 0
        while done < len(items):
            threads = self.granted()
            end = min(done + (ITEMS_A_THREAD * threads if threads > 1 else 1), len(items))
            stretch = Workers(threads, self.on_progress).during(done / len(items), end / len(items))
            yield from stretch.map(work, items[done:end])
            done = end


def perform(task: Task, workers: Workers) -> Any:
    """The task's value, or the DocsrError that it failed with."""
    try:
        return task(workers)
    except DocsrError as error:
        return error
    except Exception as error:
        if os.environ.get("DOCSR_DEBUG"):
            sys.excepthook(*sys.exc_info())
        cause = f"{type(error).__name__}: {error}"
        return DocsrError(f"docsr itself failed ({cause}); please report this, with the output under DOCSR_DEBUG=1")


def serve(connection: Connection) -> None:
    """The other end of `WorkerProcess.send` and `receive`."""
    tasks: SimpleQueue[tuple[Task, str]] = SimpleQueue()
    sending, last_report, threads = threading.Lock(), 0.0, 1

    def listen() -> None:
        nonlocal threads
        try:
            while True:
                threads, order = connection.recv()
                if order:
                    tasks.put(order)
        finally:  # the connection closes however the parent ends
            os._exit(1)

    def report(share: float) -> None:
        nonlocal last_report
        with sending:
            if time.monotonic() - last_report > 0.1:
                last_report = time.monotonic()
                connection.send((False, float(share)))

    threading.Thread(target=listen, daemon=True).start()
    warnings.simplefilter("ignore")
    gc.set_threshold(100_000)  # by default, collecting takes a good part of the time that imports do
    while True:
        task, folder = tasks.get()
        os.chdir(folder)
        result = perform(task, GrowingWorkers(threads, report, lambda: threads))
        with sending:
            connection.send((True, result))
        gc.collect()
        if not gc.get_freeze_count():
            gc.freeze()  # the libraries' objects, so that later collections take no time


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
