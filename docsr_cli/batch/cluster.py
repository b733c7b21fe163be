"""Running tasks on a Dask cluster whose machines see the same files under the same paths."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from docsr_cli.batch.pool import Task, WorkerLost, WorkerProcess
from docsr_cli.errors import DocsrError, UsageError
from docsr_cli.version import __version__

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 600  # how long a cluster may have no workers; a queue system can take minutes to start them
MAX_TASKS = 800  # each file under way holds a lock, and a process may commonly open 1024 files
_per_thread = threading.local()


class ClusterPool:
    """A pool that gives every task one of the cluster's threads."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError("--scheduler needs Dask; install it with: pip install 'docsr[cluster]'") from error
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._dask, self._address = distributed, address
        try:
            asyncio.run(self._knock())  # a Client that has failed to connect hangs when it is discarded
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise DocsrError(f"no Dask scheduler answers at {address}; check the address, and that it runs") from error
        self._running: dict[Any, Hashable] = {}
        self._count_threads()

    def cores(self) -> int:
        """Twice the cluster's threads, so that each has its next task waiting and an adaptive cluster grows."""
        return min(max(2 * self._threads, 2), MAX_TASKS)

    def submit(self, key: Hashable, task: Task, threads: int) -> None:
        future = self._client.submit(_run_remotely, task, Path.cwd(), __version__, pure=False)
        self._running[future] = key

    def collect(self, on_progress: Callable[[Any, float], None]) -> tuple[Any, Any]:
        last_staffed = time.monotonic()
        while not (ended := [future for future in self._running if future.done()]):
            time.sleep(0.02)
            if time.monotonic() - self._counted > 2:
                self._count_threads()
                last_staffed = time.monotonic() if self._threads else last_staffed
            if time.monotonic() - last_staffed > PATIENCE_SECONDS:
                raise DocsrError(f"the cluster at {self._address} has no workers; start some and run again")
        key = self._running.pop(ended[0])
        try:
            return key, ended[0].result()
        except Exception as error:  # whatever the cluster raises: tasks return their own failures
            if self._client.status != "running":
                raise self._gone() from error
            cause = f"{type(error).__name__}: {error}"
            return key, WorkerLost(f"the cluster could not run it ({cause}); check that docsr is on every worker")

    def close(self) -> None:
        self._client.close()

    async def _knock(self) -> None:
        credentials = self._dask.Security().get_connection_args("client")
        await (await self._dask.comm.connect(self._address, CONNECT_SECONDS, **credentials)).close()

    def _count_threads(self) -> None:
        try:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        except Exception as error:  # the type depends on how far the client has got in closing
            raise self._gone() from error

    def _gone(self) -> DocsrError:
        return DocsrError(f"the scheduler at {self._address} has gone; start it and run again, finished files are kept")


def _run_remotely(task: Task, folder: Path, version: str) -> Any:
    """Each Dask thread keeps a worker process of its own, so that a crash takes no other task with it."""
    if version != __version__:
        return DocsrError(f"a worker has docsr {__version__}, not {version}; install one version everywhere")
    if not folder.is_dir():
        return DocsrError(f"a worker cannot see {folder}; run docsr from a folder that all machines share")
    if not hasattr(_per_thread, "worker") or not _per_thread.worker.is_alive:
        _per_thread.worker = WorkerProcess()
    _per_thread.worker.send(1, (task, folder))
    has_ended = False
    while not has_ended:
        has_ended, value = _per_thread.worker.receive()
    return value
