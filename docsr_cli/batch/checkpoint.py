"""Keeping a document's finished pages on disk, so that a run that stopped or failed goes on at the page."""

import dataclasses
import hashlib
import io
import os
import pickle
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from docsr_cli.batch.records import Record
from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.failures import about
from docsr_cli.files.staging import claim, remove_unclaimed
from docsr_cli.files.stamp import Stamp

RESULT = "result"  # in a page's folder: a checksum of all that it holds, and then the pickled result
CHECKSUM_BYTES = 32


@dataclasses.dataclass(frozen=True)
class PageResult:
    encoded: EncodedPage | None  # None leaves a PDF's image as it is
    record: Record
    text: Path | None = None  # the file that holds its words


@contextmanager
def checkpoint(output: Path, stamp: Stamp) -> Iterator[Path | None]:
    """A private folder for the pages, which stays until it is discarded. None if it is somebody else's."""
    folder = _folder(output, stamp)

    def discard_if_empty() -> None:
        if not any(folder.glob(f"*/{RESULT}")):
            discard(output)

    with about(output), ExitStack() as stack:
        stack.callback(discard_if_empty)
        is_ours = False
        with suppress(OSError):  # drafting the output says what is wrong, if it is more than this folder
            is_ours = _is_trusted(folder.parent) and stack.enter_context(claim(folder.parent))
        is_ours = is_ours and _is_trusted(folder.parent)
        if is_ours and not _is_folder(folder):
            renew(folder)
        yield folder if is_ours else None


def discard(output: Path) -> None:
    """Remove the pages that wait for an output."""
    remove_unclaimed(_root(output))


def discard_outdated(output: Path, stamp: Stamp) -> None:
    """Remove the pages of other settings or another input, and those that others could have changed."""
    if not (_is_folder(_folder(output, stamp)) and _is_trusted(_root(output))):
        discard(output)


def renew(folder: Path) -> None:
    """Make an empty folder in the place of whatever is there, so that nothing is written through a link."""
    if _is_folder(folder):
        shutil.rmtree(folder)
    folder.unlink(missing_ok=True)
    folder.mkdir()


def save(result: PageResult, folder: Path) -> None:
    """Mark a page's folder as complete."""
    pickled = pickle.dumps(result)
    (folder / RESULT).write_bytes(_checksum(pickled, folder) + pickled)


def load(folder: Path) -> PageResult | None:
    """None unless the page is just as it was saved: a power cut or a copy may have cut its files short."""
    with suppress(OSError, pickle.UnpicklingError, AttributeError, ImportError):  # absent or outdated
        if _is_folder(folder) and all(stat.S_ISREG(path.lstat().st_mode) for path in folder.iterdir()):
            saved = io.BytesIO((folder / RESULT).read_bytes())
            if saved.read(CHECKSUM_BYTES) == _checksum(saved.getvalue()[CHECKSUM_BYTES:], folder):
                return _ValuesOnly(saved).load()
    return None


class _ValuesOnly(pickle.Unpickler):
    """Some file systems let others write to any folder, so nothing is built but paths and docsr's dataclasses."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in ("docsr_cli", "pathlib"):
            found = super().find_class(module, name)
            if isinstance(found, type) and (issubclass(found, PurePath) or dataclasses.is_dataclass(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a plain value")


def _checksum(pickled: bytes, folder: Path) -> bytes:
    total = hashlib.sha256(os.fsencode(folder.name) + pickled)
    for path in sorted(set(folder.iterdir()) - {folder / RESULT}):
        with path.open("rb") as file:
            total.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return total.digest()


def _is_folder(path: Path) -> bool:
    """And no link to one."""
    return path.is_dir(follow_symlinks=False) and not path.is_junction()


def _is_trusted(root: Path) -> bool:
    """Whether nothing is there, or a folder of this user's."""
    try:
        status = root.lstat()
    except OSError:
        return True
    return _is_folder(root) and (sys.platform == "win32" or status.st_uid == os.geteuid())


def _root(output: Path) -> Path:
    return Path(os.path.realpath(output.parent), f".docsr-{_short_hash(output.name)}.pages")


def _folder(output: Path, stamp: Stamp) -> Path:
    return _root(output) / _short_hash(f"{_root(output)} {stamp.settings} {stamp.content}")


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
