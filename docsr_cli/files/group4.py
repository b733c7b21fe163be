"""Group 4 fax coding, through libtiff, and telling when it is damaged."""

import io
import struct

import imagecodecs
import numpy as np
from PIL import Image, TiffImagePlugin

from docsr_cli.image.grid import Plane

END_OF_BLOCK = "000000000001" * 2


def encode(pixels: Plane) -> bytes:
    """One block of code, in which white pixels are the code's white runs."""
    tiff = io.BytesIO()
    Image.fromarray(np.logical_not(pixels)).save(tiff, "TIFF", compression="group4", strip_size=2**31 - 1)
    tags = TiffImagePlugin.TiffImageFile(io.BytesIO(tiff.getvalue())).tag_v2
    (start,), (length,) = tags[TiffImagePlugin.STRIPOFFSETS], tags[TiffImagePlugin.STRIPBYTECOUNTS]
    return tiff.getvalue()[start : start + length]


def check(code: bytes, width: int, rows: int) -> None:
    """Raise ValueError on damage. One bad bit ruins the rest of the page, yet decoders return it as if whole.

    The standard leaves an encoder no choice, so sound code is what its own pixels encode to. Code from an encoder
    that strays from it is sound if two decoders agree on it and reach its last row: they recover differently.
    """
    try:
        black = imagecodecs.ccittfax4_decode(code, rows, width) > 0
        again, ended = encode(~black), code.rstrip(b"\0")
        ends_early = f"{int.from_bytes(ended[-4:]):032b}".rstrip("0").endswith(END_OF_BLOCK)  # the rest is white
        if code.startswith(again[:-4]) or (ends_early and again.startswith(ended[:-4])):  # the end mark is optional
            return
        tags = {256: width, 257: rows, 259: 4, 262: 0, 273: 86, 279: len(code)}
        directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        tiff = struct.pack("<2sHIH", b"II", 42, 8, len(tags)) + directory + bytes(4) + code
        if np.array_equal(imagecodecs.tiff_decode(tiff).reshape(black.shape), black):
            return
    except RuntimeError:  # the base of imagecodecs' errors
        pass
    raise ValueError("its Group 4 data has bad codes or a hole")
