"""Turning whatever goes wrong with a file into a message with its name, the cause and the next step."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from docsr_cli.errors import OUT_OF_MEMORY, DocsrError, UsageError, ran_out_of_memory

UNSUPPORTED = re.compile("unsupported|not supported|not implemented", re.IGNORECASE)  # as decoders put it
NEXT_STEPS = {
    errno.ENOENT: "check the path",
    errno.EACCES: "check the permissions",
    errno.EPERM: "check the permissions",
    errno.EROFS: "choose a folder that can be written to",
    errno.EISDIR: "name a file",
    errno.ENOTDIR: "a part of the path is a file, not a folder",
    errno.EEXIST: "a part of the path is a file, not a folder",
    errno.ENAMETOOLONG: "use a shorter name",
    errno.ENOSPC: "free some space and run again; finished files are kept",
    errno.EDQUOT: "free some space and run again; finished files are kept",
}


class FileError(DocsrError):
    """A failure whose message starts with the file's name."""

    def __init__(self, path: Path, cause: str, page: int | None = None) -> None:
        super().__init__(path, cause, page)
        self.path, self.cause, self.page = path, cause, page

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}" if (self.page or 1) == 1 else f"{self.path}, page {self.page}: {self.cause}"


class CannotHold(DocsrError):
    """The output's format has no place for what the page has."""


class UnfitFormat(FileError):
    """`CannotHold`, with the file's name."""


@contextmanager
def about(path: Path, page: int | None = None) -> Iterator[None]:
    """Put the file's name on the failures that have none."""
    try:
        yield
    except FileError, UsageError:
        raise
    except DocsrError as error:
        raise (UnfitFormat if isinstance(error, CannotHold) else FileError)(path, str(error), page) from error
    except MemoryError as error:
        raise FileError(path, OUT_OF_MEMORY, page) from error
    except OSError as error:
        if ran_out_of_memory(error):
            raise FileError(path, OUT_OF_MEMORY, page) from error
        if "shared object" in str(error):  # a library that loads its code through ctypes
            raise ImportError(error) from error
        step = NEXT_STEPS.get(error.errno or 0, "check the disk and run again")
        raise FileError(path, f"{error.strerror or error}; {step}", page) from error


@contextmanager
def decoding(
    path: Path, page: int | None = None, step: str = "restore it from a backup or scan it again"
) -> Iterator[None]:
    """As `about`, around a decoder: those raise errors of every type when the data is bad."""
    with about(path, page):
        try:
            yield
        except DocsrError, MemoryError, ImportError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            if isinstance(error, NotImplementedError) or UNSUPPORTED.search(str(error)):
                raise DocsrError(f"docsr does not read this kind of file ({error}); convert it first") from error
            raise DocsrError(f"the file is damaged or cut short ({error or type(error).__name__}); {step}") from error
