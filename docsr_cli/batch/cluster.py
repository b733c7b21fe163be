"""Running tasks on a Dask cluster whose machines see the same files under the same paths."""

import asyncio
import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from docsr_cli.batch.executor import MOST_SLOTS, Stopped, WorkerLost, WorkerProcess
from docsr_cli.batch.pipeline import weights_hash
from docsr_cli.batch.process import WORKER_ENVIRONMENT
from docsr_cli.errors import DocsrError, UsageError
from docsr_cli.version import __version__

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 600  # how long a cluster may have no workers; a queue system can take minutes to start them
_per_thread = threading.local()


class ClusterPool:
    """A pool that gives every task one of the cluster's threads."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            cause = "--scheduler needs Dask; install docsr again from its clone, with: pip install '.[cluster]'"
            raise UsageError(cause) from error
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)

        async def knock() -> None:  # a Client that has failed to connect hangs when it is discarded
            credentials = distributed.Security().get_connection_args("client")
            await (await distributed.comm.connect(address, CONNECT_SECONDS, **credentials)).close()

        try:
            asyncio.run(knock())
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise DocsrError(f"no Dask scheduler answers at {address}; check the address, and that it runs") from error
        self._address, self._executor = address, self._client.get_executor(pure=False)
        self._unfinished: set[Future[Any]] = set()
        self._lock, self._is_closed = threading.Lock(), False
        self.slots, self._counted, self._staffed = 2, float("-inf"), time.monotonic()
        self.poll()

    def submit[**P, Value](self, task: Callable[P, Value], *args: P.args, **kwargs: P.kwargs) -> Future[Value]:
        outcome: Future[Value] = Future()

        def settle(remote: Future[Any]) -> None:
            if self._client.status != "running":
                return  # `poll` reports it
            with suppress(InvalidStateError):
                if remote.cancelled() or (error := remote.exception()):
                    outcome.set_exception(_explained(None if remote.cancelled() else error))
                else:
                    outcome.set_result(remote.result())

        with self._lock:
            if self._is_closed:
                raise Stopped
            self._unfinished = {future for future in self._unfinished if not future.done()} | {outcome}
            if self._client.status == "running":
                call = partial(task, *args, **kwargs)
                self._executor.submit(_run_remotely, call, Path.cwd(), _build()).add_done_callback(settle)
        return outcome

    def poll(self) -> float:
        """Twice as many slots as threads, so that each has its next task waiting and an adaptive cluster grows."""
        if (now := time.monotonic()) - self._counted > 2:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception as error:  # the type depends on how far the client has got in closing
                cause = f"the scheduler at {self._address} has gone; start it and run again, finished pages are kept"
                raise DocsrError(cause) from error
            self.slots, self._counted = min(max(2 * threads, 2), MOST_SLOTS), now
            self.cores, self._staffed = max(threads, 1), now if threads else self._staffed
        if now - self._staffed > PATIENCE_SECONDS:
            raise DocsrError(f"the cluster at {self._address} has no workers; start some and run again")
        return 0

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._client.close()
        for future in self._unfinished:
            with suppress(InvalidStateError):
                future.set_exception(Stopped())


def _explained(error: BaseException | None) -> DocsrError:
    if isinstance(error, DocsrError):
        return error
    cause = f"{type(error).__name__}: {error}" if error else "it was cancelled"
    return DocsrError(f"the cluster could not run it ({cause}); check that docsr is on every worker")


def _build() -> str:
    return f"{__version__} (weights {weights_hash()})"


def _run_remotely(task: Callable[[], Any], folder: Path, build: str) -> Any:
    """Each Dask thread keeps a worker process of its own, so that a crash takes no other task with it."""
    if build != _build():
        raise DocsrError(f"a worker has docsr {_build()}, not {build}; install one version everywhere")
    if not folder.is_dir():
        raise DocsrError(f"a worker cannot see {folder}; run docsr from a folder that all machines share")
    if not hasattr(_per_thread, "worker"):
        multiprocessing.current_process().daemon = False  # a daemon may have no children; ours end with it anyway
        os.environ.update(WORKER_ENVIRONMENT)
        _per_thread.worker = WorkerProcess()
    with suppress(WorkerLost):
        return _per_thread.worker.run(task, folder)
    return _per_thread.worker.run(task, folder)
