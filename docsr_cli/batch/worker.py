"""Inside a worker process: it runs one task at a time, explains what goes wrong, and dies with its parent."""

import ctypes
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager
from pathlib import Path

from docsr_cli.errors import OUT_OF_MEMORY, DocsrError, ran_out_of_memory

THREADS, SHARE = range(2)  # the gauges: the threads that the parent grants, and the finished share of the task
# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX: threads share one heap, which keeps this much when freed
MALLOC_OPTIONS = {-1: 256 * 2**20, -3: 32 * 2**20, -8: 1}
gauges: MutableSequence[float] = [1, 0]
_pages_begun = itertools.count()


def perform[Value](task: Callable[[], Value]) -> Value:
    """The task's value, or a DocsrError."""
    try:
        return task()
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


def begin(shared: MutableSequence[float]) -> None:
    global gauges
    gauges = shared
    _reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with Path(os.devnull).open("wb") as nowhere:  # decoders chatter
        for stream in (1,) if os.environ.get("DOCSR_DEBUG") else (1, 2):
            os.dup2(nowhere.fileno(), stream)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")
    gc.set_threshold(500_000)  # by default, collecting takes a good part of the time that imports do


def serve[Value](task: Callable[[], Value], folder: Path) -> Value:
    os.chdir(folder)
    return perform(task)


def collect_garbage() -> None:
    """Before a page: free what the last one left in cycles."""
    if multiprocessing.parent_process() and next(_pages_begun):
        gc.collect()
        if not gc.get_freeze_count():
            gc.freeze()  # the libraries' objects, so that later collections take no time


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
