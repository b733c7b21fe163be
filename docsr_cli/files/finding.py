"""Finding the scans in a folder, in natural name order."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from docsr_cli.files.failures import FileError, about
from docsr_cli.files.formats import format_by_suffix

type Identity = tuple[int, int]


@dataclass
class Found:
    scans: list[Path] = field(default_factory=list)
    unreadable: list[FileError] = field(default_factory=list)  # folders that could not be listed
    passed_over: Counter[str] = field(default_factory=Counter)  # the other files, by suffix


def identity(path: Path) -> Identity | None:
    """What is the same for every name of a file, through any link. None if nothing is there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Sorts page2 before page10."""
    chunks = re.split(r"([0-9]+)", name.casefold())
    return [int(chunk) if index % 2 else chunk for index, chunk in enumerate(chunks)], name


def find_scans(folder: Path, *, without: Path | None = None) -> Found:
    """Every file below `folder` that is named like a scan, apart from hidden ones and the folder `without`."""
    found = Found()

    def walk(here: Path, closed: frozenset[Identity | None]) -> None:
        try:
            with about(here), os.scandir(here) as listing:
                names = sorted((entry.name for entry in listing if not entry.name.startswith(".")), key=natural_key)
                entries = [(here / name, (here / name).is_dir()) for name in names]
        except FileError as error:
            found.unreadable.append(error)
            return
        for path, is_folder in entries:
            if is_folder and identity(path) not in closed:  # a link to a folder above would never end
                walk(path, closed | {identity(path)})
            elif not is_folder and format_by_suffix(path):
                found.scans.append(path)
            elif not is_folder:
                found.passed_over[path.suffix.lower()] += 1

    walk(folder, frozenset({identity(folder), identity(without or folder)}))
    return found
