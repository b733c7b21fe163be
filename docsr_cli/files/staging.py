"""Writing a file whole or not at all, by way of a hidden folder beside it.

A run holds a lock inside each of its folders. The system drops the lock when the run dies, which is
how a later run tells litter from the work of a run that is still going.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docsr_cli.files.failures import about

STAGE_NAME = re.compile(r"\.docsr-[0-9a-f]{16}\.tmp")


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """A path at which to draft `output`. Its folder takes scratch files too, and is gone afterwards."""
    lock = None
    while lock is None:  # another run may sweep the folder away between its creation and the lock
        stage = output.parent / f".docsr-{os.urandom(8).hex()}.tmp"
        try:
            with about(output):
                stage.mkdir(parents=True)
                lock = _lock(stage)
            if lock is not None:
                yield stage / "draft"
        finally:
            _remove(stage, lock)


def publish(draft: Path, output: Path) -> None:
    """Give a finished draft its name."""
    with about(output):
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(output)


def sweep(folder: Path) -> None:
    """Remove what dead runs left in a folder."""
    for stage in folder.glob(".docsr-*.tmp"):
        if STAGE_NAME.fullmatch(stage.name) and not stage.is_symlink():
            with suppress(OSError):  # somebody else's, which we may not touch
                if (lock := _lock(stage)) is not None:
                    _remove(stage, lock)


def _lock(stage: Path) -> int | None:
    """A descriptor that holds the folder's lock; None if another run has it, or has removed the folder."""
    try:
        lock = os.open(stage / "lock", os.O_RDWR | os.O_CREAT, 0o666)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(lock).st_nlink:
            return lock
    os.close(lock)
    return None


def _remove(stage: Path, lock: int | None) -> None:
    shutil.rmtree(stage, ignore_errors=True)
    if lock is not None:
        os.close(lock)
        with suppress(OSError):  # NFS keeps an open file in its folder
            stage.rmdir()
