"""Running tasks in worker processes, behind `concurrent.futures`.

Each worker is a `ProcessPoolExecutor` of one process, so that its death breaks only its own task.
"""

import multiprocessing
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import LifoQueue
from typing import Protocol

from docsr_cli.batch import worker
from docsr_cli.batch.worker import SHARE, THREADS
from docsr_cli.errors import DocsrError
from docsr_cli.settings import memory_limit, usable_cores

MOST_SLOTS = 400  # each document under way has a thread, and holds up to two locks
WORKER_BYTES = 700 * 2**20  # what a worker needs for an ordinary page; under a memory limit, fewer run at once


class WorkerLost(DocsrError):
    """The process ended in the middle of a task."""


class Stopped(Exception):
    """The pool was closed before the task ended."""


class Pool(Protocol):
    cores: int
    slots: int  # how many tasks keep it busy

    def submit[**P, Value](self, task: Callable[P, Value], *args: P.args, **kwargs: P.kwargs) -> Future[Value]:
        """Call a function in a worker. It and its arguments are pickled."""

    def poll(self) -> float:
        """The summed finished shares of the running tasks. It raises if the pool cannot go on."""

    def close(self) -> None:
        """Stop at once, whatever is running."""


def call[**P, Value](pool: Pool, task: Callable[P, Value], *args: P.args, **kwargs: P.kwargs) -> Value:
    """The value of one task, for the main thread, which has to keep polling."""
    future = pool.submit(task, *args, **kwargs)
    while not wait([future], timeout=0.1).done:
        pool.poll()
    return future.result()


def default_workers() -> int:
    """One for each core, or as many as a container's memory holds."""
    limit = memory_limit()
    return min(max(limit // WORKER_BYTES, 1), usable_cores()) if limit else usable_cores()


class WorkerProcess:
    """A process that starts with its first task, and again after its death."""

    _starting = threading.Lock()

    def __init__(self) -> None:
        self.gauges = multiprocessing.RawArray("d", [1, 0])  # THREADS and SHARE
        self._executor: ProcessPoolExecutor | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def submit[Value](self, task: Callable[[], Value], folder: Path) -> Future[Value]:
        with self._lock:
            if self._is_closed:
                raise Stopped
            self._executor = self._executor or self._start()
            return self._executor.submit(worker.serve, task, folder)

    def run[Value](self, task: Callable[[], Value], folder: Path) -> Value:
        try:
            return self.submit(task, folder).result()
        except BrokenExecutor:
            if self._is_closed:
                raise Stopped from None
            self._executor = None
            raise WorkerLost("its worker died; if memory ran out, use a smaller page or scale") from None
        finally:
            self.gauges[SHARE] = 0

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._executor:
                self._executor.kill_workers()
                self._process.join()  # the pool does not wait, and a dying worker may still write

    def _start(self) -> ProcessPoolExecutor:
        """A fork spares a second interpreter's start, but is safe only while this process has no other thread."""
        can_fork = sys.platform == "linux" and threading.active_count() == 1 and "numpy" not in sys.modules
        context = multiprocessing.get_context("fork" if can_fork else "spawn")
        executor = ProcessPoolExecutor(1, context, worker.begin, (self.gauges,))
        with self._starting, worker.interrupts_held():
            others = set(multiprocessing.active_children())
            executor.submit(bool)
            (self._process,) = set(multiprocessing.active_children()) - others
        return executor


class LocalPool:
    """Workers on this machine. They share its cores, so that a page takes up those that no other needs."""

    def __init__(self, jobs: int | None, preload: Callable[[], object] = bool) -> None:
        self.cores, count = jobs or usable_cores(), jobs or default_workers()
        self.slots = min(count + (count > 1), MOST_SLOTS)
        self._workers = [WorkerProcess() for _ in range(count)]
        self._idle: LifoQueue[WorkerProcess] = LifoQueue()
        for process in reversed(self._workers):
            self._idle.put(process)
        self._workers[0].submit(preload, Path.cwd())
        self._threads = ThreadPoolExecutor(count)
        self._turn, self._counting, self._unfinished = threading.Lock(), threading.Lock(), 0

    def submit[**P, Value](self, task: Callable[P, Value], *args: P.args, **kwargs: P.kwargs) -> Future[Value]:
        self._count(+1)
        return self._threads.submit(self._run, partial(task, *args, **kwargs))

    def poll(self) -> float:
        return sum(process.gauges[SHARE] for process in self._workers)

    def close(self) -> None:
        for process in self._workers:
            process.close()

    def _run[Value](self, task: Callable[[], Value]) -> Value:
        """A task that loses its worker runs once more with nothing beside it, in case memory ran out."""
        try:
            with suppress(WorkerLost):
                return self._run_holding(1, task)
            return self._run_holding(len(self._workers), task)
        finally:
            self._count(-1)

    def _run_holding[Value](self, count: int, task: Callable[[], Value]) -> Value:
        with self._turn:
            held = [self._idle.get() for _ in range(count)]
        try:
            return held[0].run(task, Path.cwd())
        finally:
            for process in held:
                self._idle.put(process)

    def _count(self, change: int) -> None:
        with self._counting:
            self._unfinished += change
            threads = max(self.cores // min(max(self._unfinished, 1), len(self._workers)), 1)
            for process in self._workers:
                process.gauges[THREADS] = threads
