"""What the readers that use Pillow share."""

import io
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from PIL import Image

from docsr_cli.files.kept_open import KeptOpen
from docsr_cli.files.metadata import Fields, described
from docsr_cli.files.samples import from_pillow
from docsr_cli.image.page import Header, Page, known_dpi

type Plugin = Callable[[io.BytesIO], Image.Image]  # naming the class spares Pillow importing all its others


def frame_headers(blank: Header, image: Image.Image, fields: Fields | None = None) -> list[Header]:
    """A header for each of the image's frames."""
    count, info = getattr(image, "n_frames", 1), image.info
    header = replace(
        blank,
        stored_size=image.size,
        stored_dpi=known_dpi(*map(float, info["dpi"])) if "dpi" in info else None,
        stored_bytes=blank.stored_bytes // count,
        coding="palette" if image.mode == "P" else blank.coding,
    )
    header = described(header, fields or Fields(info.get("exif"), info.get("xmp")))
    return [replace(header, page=index + 1, index=index) for index in range(count)]


def opened(header: Header, plugin: Plugin) -> Image.Image:
    return plugin(io.BytesIO(header.path.read_bytes()))


def frame_page(header: Header, image: Image.Image) -> Page:
    image.seek(header.index)
    return from_pillow(image, image.info.get("icc_profile") or None)


def keep_open(plugin: Plugin) -> KeptOpen[Image.Image]:
    """For animations, where a frame is drawn over all those before it: the next one goes on from the last."""
    return KeptOpen(lambda path: nullcontext(plugin(io.BytesIO(path.read_bytes()))))
