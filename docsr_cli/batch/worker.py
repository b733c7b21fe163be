"""Inside a worker process: it runs one task at a time, explains what goes wrong, and dies with its parent."""

import ctypes
import gc
import inspect
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from docsr_cli.errors import OUT_OF_MEMORY, DocsrError, ran_out_of_memory

type Task = tuple[str, tuple[Any, ...]]  # `module.function` in this package, and its arguments
THREADS, SHARE = range(2)  # the gauges: the threads that the parent grants, and the finished share of the task
# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX: threads share one heap, which keeps this much when freed
MALLOC_OPTIONS = {-1: 256 * 2**20, -3: 32 * 2**20, -8: 1}
_gauges: MutableSequence[float] = [1, 0]
_pages_begun = itertools.count()


def perform(task: Task) -> Any:
    """The function's value, or a DocsrError. A function with the parameter `workers` is given its threads."""
    module, name = task[0].split(".")
    try:
        function = getattr(import_module(f"{__package__}.{module}"), name)
        if "workers" not in inspect.signature(function).parameters:
            return function(*task[1])
        from docsr_cli.batch.threads import GrantedWorkers

        return function(*task[1], workers=GrantedWorkers.of(_gauges))
    except Exception as error:
        if os.environ.get("DOCSR_DEBUG"):
            traceback.print_exc()
        if ran_out_of_memory(error):
            raise DocsrError(OUT_OF_MEMORY) from None
        if isinstance(error, DocsrError):
            raise
        if isinstance(error, ImportError):
            raise DocsrError(f"a library cannot be imported ({error}); install docsr again") from None
        cause = f"docsr itself failed ({type(error).__name__}: {error})"
        raise DocsrError(f"{cause}; please report this, with the output under DOCSR_DEBUG=1") from None


def begin(gauges: MutableSequence[float]) -> None:
    global _gauges
    _gauges = gauges
    _reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with Path(os.devnull).open("wb") as nowhere:  # decoders chatter
        for stream in (1,) if os.environ.get("DOCSR_DEBUG") else (1, 2):
            os.dup2(nowhere.fileno(), stream)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")
    gc.set_threshold(500_000)  # by default, collecting takes a good part of the time that imports do


def serve(task: Task, folder: Path) -> Any:
    os.chdir(folder)
    if task[0] == "page.process_page" and next(_pages_begun):
        gc.collect()  # what the last page left in cycles
        if not gc.get_freeze_count():
            gc.freeze()  # the libraries' objects, so that later collections take no time
    return perform(task)


def preload() -> None:
    """Import what nearly every task needs, while the parent is busy with its own start."""
    import_module(f"{__package__}.page")


@contextmanager
def interrupts_held() -> Iterator[None]:
    """A process that starts meanwhile inherits this, so that Ctrl-C does not reach it before `begin`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _reuse_freed_memory() -> None:
    """By default each tile's arrays go back to the system, and faulting them in again is a fifth of a page's work."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in MALLOC_OPTIONS.items():
            mallopt(option, value)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
