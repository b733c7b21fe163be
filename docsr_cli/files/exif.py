"""Reading the tags of a TIFF or EXIF directory as they are stored.

Pillow drops values that share their bytes, as some writers' do, and decodes text without regard to its encoding.
"""

import os
import struct
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import BinaryIO

EXIF_DIRECTORY = 0x8769
# By TIFF's number for each type. A rational is two numbers.
LAYOUTS = dict(enumerate(("B", "c", "H", "I", "II", "b", "c", "h", "i", "ii", "f", "d", "I", "", "", "Q", "q", "Q"), 1))


@dataclass
class Tags:
    """Those of a directory and of the Exif directory below it."""

    stored: dict[int, bytes] = field(default_factory=dict)
    numbers: dict[int, float] = field(default_factory=dict)  # the first of each tag, if its type is a number
    is_big_endian: bool = False
    is_intact: bool = True


def read_tags(file: BinaryIO, wanted: Collection[int], directory: int | None = None) -> Tags:
    """Read the first directory of a TIFF structure, or the one at this offset. What is damaged is left out."""
    size, start = file.seek(0, os.SEEK_END), _read(file, 0, 16)
    tags = Tags(is_big_endian=start[:2] == b"MM")
    if start[:2] not in (b"II", b"MM"):
        return Tags(is_intact=False)
    order = ">" if tags.is_big_endian else "<"
    word, count = map(struct.Struct, (f"{order}Q",) * 2 if b"+" in start[2:4] else (f"{order}I", f"{order}H"))
    entry = struct.Struct(f"{order}HH{word.format[1]}{word.size}s")

    def read_directory(offset: int) -> None:
        (entries,) = count.unpack(_read(file, offset, count.size))
        for index in range(entries):
            tag, kind, length, data = entry.unpack(_read(file, offset + count.size + index * entry.size, entry.size))
            if tag in tags.stored or not (tag in wanted or tag == EXIF_DIRECTORY) or not LAYOUTS.get(kind):
                continue
            layout = struct.Struct(order + LAYOUTS[kind])
            if (length := length * layout.size) > word.size:
                if (place := word.unpack(data)[0]) + length > size:
                    tags.is_intact = False
                    continue
                data = _read(file, place, length)
            tags.stored[tag] = data[:length]
            if length and LAYOUTS[kind] != "c":
                number, divisor, *_ = *layout.unpack_from(data), 1
                tags.numbers |= {tag: number / divisor} if divisor else {}

    try:
        read_directory(word.unpack_from(start, word.size)[0] if directory is None else directory)
        if offset := tags.numbers.get(EXIF_DIRECTORY):
            read_directory(int(offset))
    except struct.error, ValueError, OverflowError:
        tags.is_intact = False
    return tags


def _read(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)
