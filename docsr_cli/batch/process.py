"""Setting up a process that runs a batch: its signals, limits and environment, which the workers inherit."""

import gc
import os
import signal
import sys
from contextlib import suppress

OPEN_FILES = 8192  # a worker takes about ten, so the usual 1024 would not do for a hundred cores
WORKER_ENVIRONMENT = {
    # The core brings its own threads, so that --jobs is the whole budget.
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")},
    "OMP_THREAD_LIMIT": "1",  # Tesseract's threads spin while they wait, which takes minutes on a busy machine
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "PYTHONSAFEPATH": "1",  # or a signal.py in the user's folder would stand in for Python's
    "PYTHONWARNINGS": "ignore",
}


def prepare_process() -> None:
    """Only for a process that is docsr's own."""
    for number in (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    _allow_more_open_files()
    os.environ.update(WORKER_ENVIRONMENT)
    gc.set_threshold(100_000)  # by default, collecting takes a good part of the time that imports do


def _allow_more_open_files() -> None:
    with suppress(ImportError, ValueError):  # not POSIX, or the system has a lower limit of its own
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, OPEN_FILES) if hard >= 0 else OPEN_FILES, hard))


def _stop(number: int, frame: object) -> None:
    """Unwind, which removes the temporary files. A second Ctrl-C must not cut that short."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)
