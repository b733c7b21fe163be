"""The line in an output's metadata that says how it was made, and the seal that shows any later change.

The line is plain ASCII near the start or the end of the file in every format, so it is found
without a decoder. It ends in a hash of the rest of the file, filled in once that is written.
"""

import base64
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from docsr_cli.files.failures import about
from docsr_cli.files.formats import first_bytes
from docsr_cli.files.paths import version_of

DIGITS = 32
ORIGIN_DIGITS = 12  # of each hash in `Stamp.origins`
BLANK_SEAL = "0" * DIGITS
WINDOW = 1 << 20  # bytes that are searched at the end of a file; at its start more, since a profile may come first
BLOCK = 1 << 17  # bytes read at a time; the first or the last block nearly always holds the line
CHECKSUM = 4  # bytes after the seal that it does not cover: in a PNG they depend on it
LINE = re.compile(
    rb"docsr ([ -:<-~]+); source=(\w+); content=(\w+); "
    # A PDF cuts a long line into several strings. Release 0.1.0 wrote figures in the place of the records.
    rb"(?:records=(?P<records>[-\w=() ]*)|fit=(?P<fits>[-0-9.,]*)(?:; legibility=[-0-9.,a-z ]*)?)"
    rb"; seal=(?P<seal>[0-9a-f]{32})"
)


@dataclass(frozen=True)
class Stamp:
    settings: str  # the version, the command and its options
    source: str  # a hash of where the input lies, seen from the output
    content: str  # a hash of the input's bytes
    pages: Sequence[dict[str, Any]] = ()  # each page's record, in JSON's types; empty ones from release 0.1.0
    origins: Sequence[Sequence[str]] = ()  # of several inputs, the start of each one's `source` and `content`
    is_whole: bool = True  # it has all the pages of its inputs
    text: str | None = None  # the `content_hash` of the text file beside it

    def __str__(self) -> str:
        records = json.dumps([self.pages, self.origins, self.is_whole, self.text], separators=(",", ":"))
        packed = base64.urlsafe_b64encode(zlib.compress(records.encode(), 9)).decode()
        return f"docsr {self.settings}; source={self.source}; content={self.content}; records={packed}"

    @property
    def unsealed(self) -> str:
        """The line as a writer stores it."""
        return f"{self}; seal={BLANK_SEAL}"


def content_hash(paths: Sequence[Path]) -> str:
    """A file is read again only if it has changed."""
    return hashlib.sha256(b"".join(_digest(path, version_of(path)) for path in paths)).hexdigest()[:DIGITS]


def source_hash(sources: Sequence[Path], output: Path) -> str:
    """It stays the same when inputs and outputs move together, or the command runs from another folder."""

    def route(source: str) -> str:
        try:
            return os.path.relpath(source, os.path.realpath(output.parent))
        except ValueError:  # on Windows, no way leads to another drive
            return source

    return hashlib.sha256(b"\0".join(os.fsencode(route(os.path.realpath(one))) for one in sources)).hexdigest()[:DIGITS]


def origin_of(path: Path, output: Path) -> tuple[str, str]:
    return source_hash([path], output)[:ORIGIN_DIGITS], content_hash([path])[:ORIGIN_DIGITS]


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
                settings, source, content = (text.decode() for text in line.groups()[:3])
                if line["records"] is None:
                    pages: list[dict[str, Any]] = [{} for _ in line["fits"].split(b",")]
                    return Stamp(settings, source, content, pages, is_whole=" pages=" not in settings)
                pages, origins, *more = json.loads(zlib.decompress(base64.urlsafe_b64decode(line["records"])))
                return Stamp(settings, source, content, tuple(pages), tuple(map(tuple, origins)), *more)
    return None


def may_have_stamp(path: Path) -> bool:
    """A quick look at both ends of the file, for going through a whole folder."""
    first_bytes(path)
    with about(path), path.open("rb") as file:
        start = file.read(BLOCK)
        file.seek(max(file.seek(0, os.SEEK_END) - BLOCK, 0))
        return b"; content=" in start or b"; seal=" in file.read()


@cache
def _digest(path: Path, version: object) -> bytes:
    first_bytes(path)  # refuses pipes and devices, which would never end
    with about(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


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
