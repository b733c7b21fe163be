"""Finding the sharp page that `--reference` gives for each input."""

from pathlib import Path

from docsr_cli.errors import UsageError
from docsr_cli.files.finding import find_scans
from docsr_cli.files.paths import is_folder


class References:
    """The reference for each document: the one file, or a folder's file of the same name, whatever its suffix."""

    def __init__(self, path: Path | None, documents: int) -> None:
        self._file = path if path and not is_folder(path) else None
        if self._file and documents > 1:
            raise UsageError(f"there are {documents} inputs, but --reference {path} is one file; give a folder")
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
