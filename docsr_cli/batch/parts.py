"""Dividing a job into parts, one for each image to make, from the headers alone."""

import math
from dataclasses import dataclass, replace
from itertools import groupby

from docsr_cli.batch.job import DEGRADE, UPSCALE_MULTI, Job, Recipe
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.formats import FORMATS
from docsr_cli.files.reading import check_size, read_headers
from docsr_cli.image.page import Header
from docsr_cli.settings import SCALES

DPI_TOLERANCE = 0.998  # page boxes are rounded, so a 300 dpi scan in a PDF often measures 299.7


@dataclass(frozen=True)
class Part:
    index: int
    page: int  # of the output
    frames: tuple[Header, ...]  # one, except for upscale-multi
    scale: int  # 1 passes the image through
    size: tuple[int, int]  # of the result, upright
    frame: int = 0  # which of degrade's scans
    in_place: bool = False  # it replaces its image inside a copy of the PDF


@dataclass(frozen=True)
class Split:
    parts: list[Part]
    pages: int
    in_place: bool
    notes: list[tuple[int, str]]  # each with its page


def split(job: Job, recipe: Recipe) -> Split:
    files = [read_headers(path) for path in job.inputs]
    is_multi = recipe.command == UPSCALE_MULTI
    one_page = len(job.frames) > 1 or (is_multi and len(files) == 1)  # the frames are the pages of one file
    in_place = job.format == files[0][0].format == "pdf" and not one_page
    groups = _frame_groups(files) if is_multi else [(header,) for header in files[0]]
    if len(job.frames) > 1 and len(groups) > 1:
        raise FileError(job.name, "the frames of several pages do not go in one file; give -o a folder")
    for group in groups:
        for header in group:
            _check_usable(header, in_place, is_multi)
    parts: list[Part] = []
    notes = []
    for group in groups:
        first = group[0]
        if first.problem:
            notes.append((first.page, f"left as it was: {first.problem}"))
            continue
        scale, size = _extent(first, recipe)
        for header in group:
            grown = math.prod(header.size) * (1 if recipe.command == DEGRADE else scale**2)
            check_size(header, max(grown, math.prod(size)), recipe.max_pixels)
        for number, frame in enumerate(job.frames or (0,), first.page):
            parts.append(Part(len(parts), number, group, scale, size, frame, in_place))
    pages = files[0][-1].page if in_place else len(parts)
    if in_place:
        parts = _once_each(parts, notes)
    for part in parts:
        with about(job.name):
            FORMATS[job.format].check_extent(pages, part.size)
    return Split(parts, pages, in_place, notes)


def main_images(headers: list[Header]) -> list[Header]:
    """The largest scan on each page."""
    pages = groupby(headers, lambda header: header.page)
    return [max(page, key=lambda header: (not header.problem, math.prod(header.size))) for _, page in pages]


def _frame_groups(files: list[list[Header]]) -> list[tuple[Header, ...]]:
    for headers in files:
        if len(headers) != headers[-1].page:
            raise FileError(headers[0].path, "a page is made of several images; render the PDF first, with pdftoppm")
    if len(files) == 1:
        return [tuple(files[0])]
    for headers in files:
        if len(headers) != len(files[0]):
            cause = f"its page count is {len(headers)}, but that of {files[0][0].path} is {len(files[0])}"
            raise FileError(headers[0].path, f"{cause}; every pass must hold the same pages")
    return list(zip(*files, strict=True))


def _check_usable(header: Header, in_place: bool, is_multi: bool) -> None:
    if is_multi and header.problem:
        raise FileError(header.path, f"{header.problem}; render the PDF first, with pdftoppm", header.page)
    if not is_multi and not in_place and not header.whole_page:
        cause = "the page holds more than one plain scan, and an image file would lose the rest; write a PDF"
        raise FileError(header.path, cause, header.page)


def _extent(header: Header, recipe: Recipe) -> tuple[int, tuple[int, int]]:
    """The scale for this image, and the size of its result."""
    (width, height), scale = header.size, recipe.scanner.scale or 1
    if recipe.command == DEGRADE:
        return scale, (width // scale, height // scale)
    if recipe.dpi is None:
        return scale, (width * scale, height * scale)
    if header.dpi is None:
        raise FileError(header.path, "its resolution is unknown, so --dpi has no start; use --scale", header.page)
    needed = DPI_TOLERANCE * recipe.dpi / min(header.dpi)
    if needed <= 1:
        return 1, (width, height)
    scale = recipe.scanner.scale or next((scale for scale in SCALES if scale >= needed), SCALES[-1])
    return scale, (
        max(round(width * recipe.dpi / header.dpi[0]), 1),
        max(round(height * recipe.dpi / header.dpi[1]), 1),
    )


def _once_each(parts: list[Part], notes: list[tuple[int, str]]) -> list[Part]:
    """An image that a PDF draws several times is made once, at the largest size that is asked of it."""
    chosen: dict[tuple[int, int], Part] = {}
    for part in sorted(parts, key=lambda part: -math.prod(part.size)):
        first = chosen.setdefault(part.frames[0].address, part)
        if first.page != part.page:
            notes.append((part.page, f"an image is shared with page {first.page}, and is replaced with it"))
    return [
        replace(part, index=index) for index, part in enumerate(sorted(chosen.values(), key=lambda part: part.index))
    ]
