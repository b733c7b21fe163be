"""The boxes of which JPEG 2000 and JPEG XL files are made."""

from collections.abc import Iterator


def box(name: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + name + body


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each box's name and body."""
    start = 0
    while start + 8 <= len(data):
        length, name, body = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8], start + 8
        if length == 1:
            length, body = int.from_bytes(data[body : body + 8]), body + 8
        start = max(start + length, body) if length else len(data)
        yield name, data[body:start]
