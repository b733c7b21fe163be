"""Asking what is at a path. `Path.exists` and its kin say no when they cannot tell; these raise, with the cause."""

import errno
import os
import stat
from pathlib import Path

from docsr_cli.files.failures import about

type Identity = tuple[int, int]
NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def stat_if_present(path: Path) -> os.stat_result | None:
    with about(path):
        try:
            return path.stat()
        except OSError as error:
            if error.errno not in NOTHING_THERE:
                raise
    return None


def exists(path: Path) -> bool:
    return stat_if_present(path) is not None


def is_folder(path: Path) -> bool:
    return (status := stat_if_present(path)) is not None and stat.S_ISDIR(status.st_mode)


def is_file(path: Path) -> bool:
    return (status := stat_if_present(path)) is not None and stat.S_ISREG(status.st_mode)


def identity(path: Path) -> Identity | None:
    """What is the same for every name of a file, through any link. None if nothing is there."""
    status = stat_if_present(path)
    return status and (status.st_dev, status.st_ino)


def version_of(path: Path) -> object:
    """A value that changes when the file does."""
    with about(path):
        status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def suffix_of(path: Path) -> str:
    """In lower case. The full stop of "Acme Inc." is none."""
    return path.suffix.lower().removesuffix(".")
