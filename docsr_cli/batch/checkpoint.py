"""Keeping a document's finished pages on disk, so that a stopped run goes on at the page."""

import dataclasses
import hashlib
import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from docsr_cli.batch.records import Record
from docsr_cli.errors import DocsrError
from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.failures import about
from docsr_cli.files.staging import claim, flush, remove_unclaimed
from docsr_cli.files.stamp import Stamp

RESULT = "result"  # the file whose presence says that a page's folder is complete


@dataclasses.dataclass(frozen=True)
class PageResult:
    encoded: EncodedPage | None  # None leaves a PDF's image as it is
    record: Record


@contextmanager
def checkpoint(output: Path, stamp: Stamp) -> Iterator[Path | None]:
    """A folder for the pages, which outlives only a run that is stopped. None if it is somebody else's."""
    root = _root(output)
    with about(output), ExitStack() as stack:
        is_ours = False
        with suppress(PermissionError):  # another user's run left it
            is_ours = not root.is_symlink() and stack.enter_context(claim(root))
        if not is_ours:
            yield None
            return
        folder = root / _short_hash(f"{root} {stamp.settings} {stamp.content}")
        for other in root.iterdir():
            if other.is_dir() and other != folder:  # of other settings or another input
                shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        is_over = True
        try:
            yield folder
        except BaseException as error:
            is_over = isinstance(error, DocsrError) or not any(folder.glob(f"*/{RESULT}"))
            raise
        finally:
            if is_over:
                shutil.rmtree(root, ignore_errors=True)


def discard(output: Path) -> None:
    """Remove the pages that a stopped run left for an output that no longer needs them."""
    remove_unclaimed(_root(output))


def save(result: PageResult, folder: Path) -> None:
    """Mark a page's folder as complete, once its files would survive a power cut."""
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        flush(path)
    (folder / RESULT).write_bytes(pickle.dumps(result))


def load(folder: Path) -> PageResult | None:
    try:
        with (folder / RESULT).open("rb") as file:
            return _ValuesOnly(file).load()
    except OSError, EOFError, pickle.UnpicklingError, AttributeError, ImportError:  # absent, cut short or outdated
        return None


class _ValuesOnly(pickle.Unpickler):
    """Others may be able to write to an output folder, so nothing is built but paths and docsr's dataclasses."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in ("docsr_cli", "pathlib"):
            found = super().find_class(module, name)
            if isinstance(found, type) and (issubclass(found, PurePath) or dataclasses.is_dataclass(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a plain value")


def _root(output: Path) -> Path:
    return Path(os.path.realpath(output.parent), f".docsr-{_short_hash(output.name)}.pages")


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
