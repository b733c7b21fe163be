"""Worker processes on this machine, started when needed and kept for the whole run."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Hashable
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from docsr_cli.errors import DocsrError
from docsr_cli.settings import usable_cores

if TYPE_CHECKING:
    from docsr_cli.image.tiling import Workers

Task = Callable[["Workers"], Any]

# The core brings its own threads, so that --jobs is the whole budget.
SINGLE_THREADED = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
    "1",
)


class WorkerLost(DocsrError):
    """The process ended in the middle of a task."""


class Pool(Protocol):
    """Somewhere to run tasks. A task's result is its value or a DocsrError."""

    def cores(self) -> int: ...

    def submit(self, key: Hashable, task: Task, threads: int) -> None: ...

    def collect(self, on_progress: Callable[[Any, float], None]) -> tuple[Any, Any]:
        """Wait for the key and the result of any one task."""

    def close(self) -> None:
        """Stop at once, whatever is running."""


class WorkerProcess:
    """A fresh interpreter, never a fork: the parent may have threads."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # inherited: Ctrl-C is the parent's
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "docsr_cli.batch.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=None if os.environ.get("DOCSR_DEBUG") else subprocess.DEVNULL,  # decoders chatter there
                env=os.environ | SINGLE_THREADED,
            )
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, threads: int, order: tuple[Task, Path] | None = None) -> None:
        """Start a task in a working directory, or give the running one more threads."""
        try:
            self.connection.send((threads, order))
        except OSError:
            self._process.kill()  # `receive` reports it

    def receive(self) -> tuple[bool, Any]:
        """Whether the task has ended, and then its result, else its finished share."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            self.kill()
            code = self._process.returncode
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            return True, WorkerLost(f"its worker died ({cause}); if memory ran out, use a smaller page or scale")

    def kill(self) -> None:
        with self._process:
            self._process.kill()
        self.connection.close()


_spare: list[WorkerProcess] = []


def start_spare_worker() -> None:
    """Let a worker do its imports while this process does its own. The next pool takes it over."""
    _spare.append(WorkerProcess())


class LocalPool:
    """A pool whose tasks share this machine's cores, so that one task can use those that no other needs."""

    def __init__(self, cores: int | None) -> None:
        self._cores = cores or usable_cores()
        self._idle = [_spare.pop()] if _spare else []
        self._busy: dict[WorkerProcess, Hashable] = {}

    def cores(self) -> int:
        return self._cores

    def submit(self, key: Hashable, task: Task, threads: int) -> None:
        self._idle = [worker for worker in self._idle if worker.is_alive]
        worker = self._idle.pop() if self._idle else WorkerProcess()
        self._busy[worker] = key
        worker.send(threads, (task, Path.cwd()))

    def widen(self, key: Hashable, threads: int) -> None:
        next(worker for worker, running in self._busy.items() if running is key).send(threads)

    def collect(self, on_progress: Callable[[Any, float], None]) -> tuple[Any, Any]:
        while True:
            ready = wait([worker.connection for worker in self._busy])
            worker = next(worker for worker in self._busy if worker.connection in ready)
            has_ended, value = worker.receive()
            if has_ended:
                self._idle.append(worker)
                return self._busy.pop(worker), value
            on_progress(self._busy[worker], value)

    def close(self) -> None:
        for worker in (*self._busy, *self._idle):
            worker.kill()
        self._busy, self._idle = {}, []
