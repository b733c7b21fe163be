"""Group 4 fax coding, through Pillow's libtiff, and telling when it is damaged."""

import io
import os
import struct
import tempfile

import numpy as np
from PIL import Image, TiffImagePlugin

from docsr_cli.image.grid import Plane

END_OF_BLOCK = "000000000001" * 2
MIRRORED_BYTES = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def encode(pixels: Plane) -> bytes:
    """One block of code, in which white pixels are the code's white runs."""
    tiff = io.BytesIO()
    Image.fromarray(np.logical_not(pixels)).save(tiff, "TIFF", compression="group4", strip_size=2**31 - 1)
    tags = TiffImagePlugin.TiffImageFile(io.BytesIO(tiff.getvalue())).tag_v2
    (start,), (length,) = tags[TiffImagePlugin.STRIPOFFSETS], tags[TiffImagePlugin.STRIPBYTECOUNTS]
    return tiff.getvalue()[start : start + length]


def check(code: bytes, width: int, rows: int, *, low_bit_first: bool = False) -> None:
    """Raise ValueError on damage. One bad bit ruins the rest of the page, yet decoders return it as if whole."""
    code = code.translate(MIRRORED_BYTES) if low_bit_first else code
    before, gap, _ = code.partition(bytes(4))  # no code has so many zeros, and libtiff silently stops at them
    if gap and not f"{int.from_bytes(before[-5:]):040b}".rstrip("0").endswith(END_OF_BLOCK):
        raise ValueError("its Group 4 data has a hole")
    tags = {256: width, 257: rows, 259: 4, 262: 0, 273: 86, 279: len(code)}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    tiff = struct.pack("<2sHIH", b"II", 42, 8, len(tags)) + directory + bytes(4) + code
    with tempfile.TemporaryFile() as complaints:  # libtiff reports bad codes on the standard error stream only
        standard_error = os.dup(2)
        os.dup2(complaints.fileno(), 2)
        try:
            TiffImagePlugin.TiffImageFile(io.BytesIO(tiff)).load()
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        complaints.seek(0)
        if b"Fax4Decode" in complaints.read():
            raise ValueError("its Group 4 data has bad codes")
