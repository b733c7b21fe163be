"""Writing a file whole or not at all, by way of a private, hidden folder beside it.

A run holds a lock inside each of its folders. The system drops the lock when the run dies, which is
how a later run tells litter from the work of a run that is still going.
"""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from docsr_cli.files.failures import about
from docsr_cli.files.paths import stat_if_present

STAGE_NAME = re.compile(r"\.docsr-[0-9a-f]{16}\.tmp")
# On Windows a file would take a private folder's rights along, so there it inherits those of the output folder.
PRIVATE = 0o777 if sys.platform == "win32" else 0o700


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """A path at which to draft `output`. Its folder takes scratch files too, and is gone afterwards."""
    with ExitStack() as stack:
        is_ours = False
        while not is_ours:  # another run may sweep the folder away between its creation and the lock
            stage = _new_stage(output.parent)
            stack.callback(shutil.rmtree, stage, ignore_errors=True)  # NFS keeps the lock's file while it is open
            with about(output):
                is_ours = stack.enter_context(claim(stage))
        stack.callback(shutil.rmtree, stage, ignore_errors=True)
        yield stage / "draft"


@contextmanager
def claim(folder: Path) -> Iterator[bool]:
    """Make the folder, private, and hold its lock. False if another run has the lock, or has just removed it."""
    from filelock import FileLock, Timeout  # late, since it brings asyncio with it

    folder.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with suppress(FileExistsError):
            folder.mkdir(PRIVATE)
        try:
            stack.enter_context(FileLock(folder / "lock", blocking=False))
            (folder / "lock").stat()
            if (mode := folder.stat().st_mode) & 0o777 & ~PRIVATE:  # filelock makes a folder that has gone again
                with suppress(PermissionError):  # some file systems have no modes
                    folder.chmod(mode & ~0o077)
            is_ours = True
        except Timeout, FileNotFoundError, FileExistsError:
            is_ours = False
        yield is_ours


def publish(draft: Path, output: Path, inputs: Iterable[Path] = ()) -> None:
    """Give a finished draft its name. It is no more open to others than its inputs, or the file that it replaces."""
    with about(output):
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if sys.platform != "win32":
            _restrict(draft, [*inputs, output])
        draft.replace(output)


def sweep(folder: Path) -> None:
    """Remove the drafts that dead runs left in a folder."""
    for stage in folder.glob(".docsr-*.tmp"):
        if STAGE_NAME.fullmatch(stage.name):
            remove_unclaimed(stage)


def remove_unclaimed(folder: Path) -> None:
    with suppress(OSError):  # it may be gone, or somebody else's, which we may not touch
        if not stat.S_ISDIR(folder.lstat().st_mode):
            return
        # It is moved first: with its lock's file removed and its name still there, its maker could claim it anew.
        doomed = _new_stage(folder.parent)
        with claim(folder) as is_ours:
            if is_ours and sys.platform != "win32":
                folder.rename(doomed)
        if is_ours and sys.platform == "win32":  # which refuses while anybody has a file in it open
            folder.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)


def _new_stage(folder: Path) -> Path:
    return folder / f".docsr-{os.urandom(8).hex()}.tmp"


def _restrict(draft: Path, models: list[Path]) -> None:
    """Close the draft to whoever cannot read all of these files."""
    found = [(path, status) for path in models if (status := stat_if_present(path))]
    closed = [(path, status) for path, status in found if ~status.st_mode & (stat.S_IRGRP | stat.S_IROTH)]
    if not closed:
        return
    groups = {status.st_gid if status.st_mode & stat.S_IRGRP and not _has_acl(one) else None for one, status in closed}
    group = groups.pop() if len(groups) == 1 else None
    if sys.platform != "win32" and group is not None:
        with suppress(OSError):  # we are not in it
            os.chown(draft, -1, group)
    own = draft.stat()
    with suppress(PermissionError):  # some file systems have no modes
        draft.chmod(own.st_mode & (0o770 if own.st_gid == group else 0o700))


def _has_acl(path: Path) -> bool:
    """The group's bits of such a file are only the most that any entry of its list allows."""
    with suppress(OSError):
        return sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(path)
    return False
