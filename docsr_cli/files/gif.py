"""Reading GIF."""

from PIL.GifImagePlugin import GifImageFile

from docsr_cli.files.metadata import Fields
from docsr_cli.files.pillow import frame_headers, frame_page, keep_open, opened
from docsr_cli.files.samples import without_idle_channels
from docsr_cli.image.page import Header, Page

_animation = keep_open(GifImageFile)


def read_headers(blank: Header) -> list[Header]:
    image = opened(blank, GifImageFile)
    return frame_headers(blank, image, Fields(texts={"Comment": image.info.get("comment", "")}))


def read_page(header: Header) -> Page:
    with _animation(header.path) as image:
        return without_idle_channels(frame_page(header, image))
