"""Reading HEIC, through libheif. It turns the picture upright, and gives 8 bits."""

from dataclasses import replace

import numpy as np
import pillow_heif

from docsr_cli.files.metadata import Fields, described
from docsr_cli.files.samples import from_samples, without_idle_channels
from docsr_cli.image.page import Header, Page


def read_headers(blank: Header) -> list[Header]:
    headers = []
    for index, image in enumerate(pillow_heif.open_heif(blank.path.read_bytes())):
        header = replace(blank, page=index + 1, index=index, stored_size=image.size, coding="lossy")
        headers.append(described(header, Fields(image.info.get("exif"), image.info.get("xmp")), is_upright=True))
    return headers


def read_page(header: Header) -> Page:
    image = pillow_heif.open_heif(header.path.read_bytes())[header.index]
    channels = 3 if image.mode.startswith("RGB") else 1
    return without_idle_channels(from_samples(np.array(image), channels, image.info.get("icc_profile") or None))
