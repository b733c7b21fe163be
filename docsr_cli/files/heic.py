"""Reading HEIC, through libheif, which turns the picture upright."""

from dataclasses import replace

import numpy as np
import pillow_heif

from docsr_cli.files.cicp import apply_code_points
from docsr_cli.files.metadata import Fields, described
from docsr_cli.files.samples import from_samples, without_idle_channels
from docsr_cli.image.page import Header, Page


def read_headers(blank: Header) -> list[Header]:
    """The primary image comes first, since it is the one that viewers show."""
    images = pillow_heif.open_heif(blank.path.read_bytes())
    headers = []
    for number, index in enumerate(sorted(range(len(images)), key=lambda index: index != images.primary_index), 1):
        header = replace(blank, page=number, index=index, stored_size=images[index].size, coding="lossy")
        info = images[index].info
        headers.append(described(header, Fields(info.get("exif"), info.get("xmp")), is_upright=True))
    return headers


def read_page(header: Header) -> Page:
    """Colour is given at 8 bits."""
    image = pillow_heif.open_heif(header.path.read_bytes(), convert_hdr_to_8bit=False)[header.index]
    page = from_samples(np.array(image), 3 if image.mode.startswith("RGB") else 1, image.info.get("icc_profile"))
    if not page.icc and (stated := image.info.get("nclx_profile")):
        page = apply_code_points(page, stated["color_primaries"], stated["transfer_characteristics"])
    if page.channels == 3 and page.bits == 16:
        page = page.turned(lambda plane: (plane >> 8).astype(np.uint8))
    return without_idle_channels(page)
