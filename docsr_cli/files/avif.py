"""Reading AVIF."""

from contextlib import nullcontext
from dataclasses import replace

import imagecodecs
from PIL.AvifImagePlugin import AvifImageFile

from docsr_cli.files.cicp import apply_code_points
from docsr_cli.files.pillow import frame_headers, frame_page, keep_open, opened
from docsr_cli.files.samples import without_idle_channels
from docsr_cli.image.page import Header, Page

_animation = keep_open(AvifImageFile)


def read_headers(blank: Header) -> list[Header]:
    return frame_headers(replace(blank, coding="lossy"), opened(blank, AvifImageFile))


def read_page(header: Header) -> Page:
    with _animation(header.path) if header.index else nullcontext(opened(header, AvifImageFile)) as image:
        page = frame_page(header, image)
    if not page.icc:
        stated = imagecodecs.avif_info(header.path.read_bytes())
        page = apply_code_points(page, stated["primaries"], stated["transfer"])
    return without_idle_channels(page)
