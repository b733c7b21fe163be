"""Finding files in folders: the scans in natural name order, docsr's own outputs among them, and references."""

import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from docsr_cli.errors import UsageError
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.formats import format_by_suffix
from docsr_cli.files.paths import Identity, identity, is_folder, suffix_of
from docsr_cli.files.stamp import ORIGIN_DIGITS, Stamp, content_hash, may_have_stamp, read_stamp, source_hash

# Where file servers, archivers and systems keep thumbnails, deleted files and snapshots.
SYSTEM_FOLDERS = {
    *("@eadir", "#recycle", "#snapshot", "@tmp"),  # Synology
    *("@__thumb", "@recycle", "@recently-snapshot", "@transcode"),  # QNAP
    *("~snapshot", "__macosx", "$recycle.bin", "system volume information", "lost+found"),
}


@dataclass
class Found:
    scans: list[Path] = field(default_factory=list)
    unreadable: list[FileError] = field(default_factory=list)  # folders that could not be entered
    folders: list[Path] = field(default_factory=list)  # that were entered
    passed_over: Counter[str] = field(default_factory=Counter)  # the other files, by suffix


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sorts page2 before page10, and scan.png before scan (2).png."""
    stem = Path(name).stem if format_by_suffix(Path(name)) else name
    chunks = re.split(r"([0-9]+)", stem.casefold())
    return [int(chunk) if index % 2 else chunk for index, chunk in enumerate(chunks)], name


def find_scans(folder: Path, *, without: Path | None = None) -> Found:
    """Every file below `folder` that is named like a scan, apart from hidden ones and the folder `without`."""
    found = Found()

    def visit(path: Path, closed: frozenset[Identity | None]) -> None:
        try:
            if path == folder or is_folder(path):
                enter(path, closed)
            elif format_by_suffix(path):
                found.scans.append(path)
            else:
                found.passed_over[suffix_of(path)] += 1
        except FileError as error:
            found.unreadable.append(error)

    def enter(here: Path, closed: frozenset[Identity | None]) -> None:
        if (key := identity(here)) in closed and here != folder:  # a link to a folder above would never end
            return
        with about(here), os.scandir(here) as listing:
            names = [entry.name for entry in listing if not _is_hidden(entry)]
        found.folders.append(here)
        for name in sorted(names, key=natural_key):
            visit(here / name, closed | {key})

    visit(folder, frozenset({identity(without or folder)}))
    return found


def find_own_outputs(found: Sequence[Path], named: Sequence[Path]) -> set[Path]:
    """Those of the found files that docsr made, wholly from files that are found or named too."""
    stamps: dict[Path, Stamp] = {}
    contents: set[str] = set()
    for path in found:
        with suppress(FileError):  # here and below, reading it as a scan says what is wrong
            stamps |= {path: stamp} if may_have_stamp(path) and (stamp := read_stamp(path)) else {}
    for path in (*found, *named) if stamps else ():
        with suppress(FileError):
            contents.add(content_hash([path])[:ORIGIN_DIGITS])
    sources = [path for path in (*found, *named) if path not in stamps]

    @cache
    def routes(folder: Path) -> set[str]:
        """For a source that has changed since."""
        return {source_hash([source], folder / "output")[:ORIGIN_DIGITS] for source in sources}

    return {
        path
        for path, stamp in stamps.items()
        if all(
            content[:ORIGIN_DIGITS] in contents or source[:ORIGIN_DIGITS] in routes(path.parent)
            for source, content in stamp.origins or [(stamp.source, stamp.content)]
        )
    }


class References:
    """The sharp page for each input: the one file, or a folder's file of the same name, whatever its suffix."""

    def __init__(self, path: Path | None, inputs: int) -> None:
        self._file = path if path and not is_folder(path) else None
        if self._file and inputs > 1:
            raise UsageError(f"there are {inputs} inputs, but --reference {path} is one file; give a folder")
        self._by_stem: dict[Path, list[Path]] = {}
        if path and not self._file:
            found = find_scans(path)
            if found.unreadable:
                raise found.unreadable[0]
            for scan in found.scans:
                self._by_stem.setdefault(scan.relative_to(path).with_suffix(""), []).append(scan)

    def find(self, name: Path) -> Path | None:
        matches = self._by_stem.get(name.with_suffix("")) or []
        return self._file or min(matches, key=lambda path: path.name != name.name, default=None)


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN:
        return True
    return entry.name.startswith(".") or entry.name.casefold() in SYSTEM_FOLDERS
