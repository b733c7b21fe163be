"""The line in an output's metadata that says how it was made, and the seal that shows any later change.

The line is plain ASCII near the start or the end of the file in every format, so it is found
without a decoder. It ends in a hash of the rest of the file, filled in once that is written.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from docsr_cli.files.failures import about
from docsr_cli.files.formats import first_bytes

DIGITS = 32
BLANK_SEAL = "0" * DIGITS
WINDOW = 1 << 20  # bytes that are searched at the end of a file; at its start more, since a profile may come first
BLOCK = 1 << 16  # bytes read at a time; the first block nearly always holds the line
CHECKSUM = 4  # bytes after the seal that it does not cover: in a PNG they depend on it
LINE = re.compile(
    rb"docsr ([ -:<-~]+); source=(\w+); content=(\w+); fit=([-0-9.,]*)(?:; legibility=([-0-9.,a-z ]*))?"
    rb"; seal=(?P<seal>[0-9a-f]{32})"
)


@dataclass(frozen=True)
class Stamp:
    settings: str  # the version, the command and its options
    source: str  # a hash of where the input lies, seen from the output
    content: str  # a hash of the input's bytes
    fits: tuple[float | None, ...] = ()  # each page's fit RMSE
    legibility: tuple[tuple[float | None, str | None], ...] = ()  # each page's, and any cause to check it

    def __str__(self) -> str:
        fits = ",".join(map(_figure, self.fits))
        pages = (f"{_figure(share)} {re.sub('[^a-z]+', ' ', cause or '')}".strip() for share, cause in self.legibility)
        legibility = f"; legibility={','.join(pages)}" if self.legibility else ""
        return f"docsr {self.settings}; source={self.source}; content={self.content}; fit={fits}{legibility}"

    @property
    def unsealed(self) -> str:
        """The line as a writer stores it."""
        return f"{self}; seal={BLANK_SEAL}"


def content_hash(paths: Sequence[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        first_bytes(path)  # refuses pipes and devices, which would never end
        with about(path), path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:DIGITS]


def source_hash(sources: Sequence[Path], output: Path) -> str:
    """It stays the same when inputs and outputs move together, or the command runs from another folder."""
    routes = (os.path.relpath(os.path.realpath(source), os.path.realpath(output.parent)) for source in sources)
    return hashlib.sha256(b"\0".join(map(os.fsencode, routes))).hexdigest()[:DIGITS]


def seal(path: Path) -> None:
    """Fill in the seal of a file that was written with `Stamp.unsealed`."""
    with path.open("r+b") as file:
        start, line = next((start, line) for start, line in _lines(file) if line["seal"].decode() == BLANK_SEAL)
        value = _seal_value(file, start + line.start("seal"))
        file.seek(start + line.start("seal"))
        file.write(value)
        if line.string.startswith(b"\x89PNG"):
            chunk = line.string[line.string.rindex(b"tEXt", 0, line.start()) : line.start("seal")] + value
            file.write(zlib.crc32(chunk).to_bytes(CHECKSUM))


def read_stamp(path: Path) -> Stamp | None:
    """The stamp of a file that docsr wrote and nobody has changed since."""
    with about(path), path.open("rb") as file:
        for start, line in _lines(file):
            if line["seal"] == _seal_value(file, start + line.start("seal")):
                settings, source, content, fits, pages = (text.decode() for text in line.groups(b"")[:5])
                verdicts = (page.partition(" ") for page in pages.split(",") if page)
                legibility = tuple((_value(share), cause or None) for share, _, cause in verdicts)
                return Stamp(
                    settings, source, content, tuple(_value(fit) for fit in fits.split(",") if fit), legibility
                )
    return None


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _value(figure: str) -> float | None:
    return None if figure == "-" else float(figure)


def _lines(file: BinaryIO) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Each stamp, with the offset of the window that it was found in. A PDF may hold those of its images too."""
    for start, length in ((0, BLOCK), (max(file.seek(0, os.SEEK_END) - WINDOW, 0), WINDOW), (0, 16 * WINDOW)):
        file.seek(start)
        for line in LINE.finditer(file.read(length)):
            yield start, line


def _seal_value(file: BinaryIO, offset: int) -> bytes:
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, offset, BLOCK):
        digest.update(file.read(min(BLOCK, offset - start)))
    file.seek(offset + DIGITS + CHECKSUM)
    while block := file.read(BLOCK):
        digest.update(block)
    return digest.hexdigest()[:DIGITS].encode()
