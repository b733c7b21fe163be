"""A worker process: it runs the tasks that its parent sends, one at a time, and dies with the parent."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from docsr_cli.errors import DocsrError
from docsr_cli.tiling import Workers

Task = Callable[[Workers], Any]
PROGRESS, RESULT = "progress", "result"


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
    threading.Thread(target=_die_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")
    sending, last_report = threading.Lock(), 0.0

    def report(share: float) -> None:
        nonlocal last_report
        with sending:
            if time.monotonic() - last_report > 0.1:
                last_report = time.monotonic()
                connection.send((PROGRESS, float(share)))

    while True:
        task, threads, folder = connection.recv()
        os.chdir(folder)
        result = perform(task, Workers(threads, report))
        with sending:
            connection.send((RESULT, result))


def _die_with_parent() -> None:
    """Standard input is a pipe that the parent never writes to. It closes however the parent ends."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
