"""Finding the scans in a folder, in natural name order."""

import os
import re
import stat
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from docsr_cli.files.failures import FileError, about
from docsr_cli.files.formats import format_by_suffix
from docsr_cli.files.paths import Identity, identity, is_folder, suffix_of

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
        for name in sorted(names, key=natural_key):
            visit(here / name, closed | {key})

    visit(folder, frozenset({identity(without or folder)}))
    return found


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN:
        return True
    return entry.name.startswith(".") or entry.name.casefold() in SYSTEM_FOLDERS
