"""Writing a file whole or not at all, by way of a hidden folder beside it.

A run holds a lock inside each of its folders. The system drops the lock when the run dies, which is
how a later run tells litter from the work of a run that is still going.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from docsr_cli.files.failures import about

STAGE_NAME = re.compile(r"\.docsr-[0-9a-f]{16}\.tmp")


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """A path at which to draft `output`. Its folder takes scratch files too, and is gone afterwards."""
    with ExitStack() as stack:
        is_ours = False
        while not is_ours:  # another run may sweep the folder away between its creation and the lock
            stage = output.parent / f".docsr-{os.urandom(8).hex()}.tmp"
            stack.callback(shutil.rmtree, stage, ignore_errors=True)  # NFS keeps the lock's file while it is open
            with about(output):
                is_ours = stack.enter_context(claim(stage))
        stack.callback(shutil.rmtree, stage, ignore_errors=True)
        yield stage / "draft"


@contextmanager
def claim(folder: Path) -> Iterator[bool]:
    """Make the folder and hold its lock. False if another run has the lock, or has just removed the folder."""
    from filelock import FileLock, Timeout  # late, since it brings asyncio with it

    with ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / "lock", blocking=False))
            is_ours = (folder / "lock").exists()
        except Timeout, FileNotFoundError:
            is_ours = False
        yield is_ours


def publish(draft: Path, output: Path) -> None:
    """Give a finished draft its name."""
    with about(output):
        flush(draft)
        draft.replace(output)


def flush(path: Path) -> None:
    """Wait until the file is on the disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def sweep(folder: Path) -> None:
    """Remove the drafts that dead runs left in a folder."""
    with suppress(OSError):  # writing there will say what is wrong
        for stage in folder.glob(".docsr-*.tmp"):
            if STAGE_NAME.fullmatch(stage.name):
                remove_unclaimed(stage)


def remove_unclaimed(folder: Path) -> None:
    if folder.is_dir() and not folder.is_symlink():
        with suppress(OSError), claim(folder) as is_ours:  # it may be somebody else's, which we may not touch
            if is_ours:
                shutil.rmtree(folder, ignore_errors=True)
