"""Dividing a document into tasks, one for each image to make, from its files' headers alone."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record
from docsr_cli.batch.selection import PageRanges
from docsr_cli.files.failures import FileError, about
from docsr_cli.files.formats import FORMATS
from docsr_cli.files.paths import version_of
from docsr_cli.files.reading import check_size, read_headers
from docsr_cli.image.page import Header


@dataclass(frozen=True)
class PageTask:
    """One image to make. A page of a PDF may have none, or several."""

    name: Path  # of the input, as the user knows it
    output: Path
    format: str
    position: int  # its page's index in the output
    frames: tuple[Header, ...]  # one, except for upscale-multi
    rescan: int = 0  # which of degrade's scans
    in_place: bool = False  # it replaces its image inside a copy of the PDF
    may_change_format: bool = False  # nobody asked for this one
    keeps_old_text: bool = False  # so it is not read

    @property
    def header(self) -> Header:
        return self.frames[0]


@dataclass(frozen=True)
class SourcePage:
    """Where a page of the output comes from."""

    name: Path
    number: int
    header: Header  # of its largest scan
    in_place: bool
    notes: tuple[str, ...] = ()
    scans: tuple[Header, ...] = ()  # the images on it that tasks make


@dataclass(frozen=True)
class Contents:
    pages: list[SourcePage]
    tasks: list[PageTask]
    is_whole: bool = True  # --pages leaves none out

    def page_records(self, document: Document, of_tasks: list[Record]) -> list[Record]:
        """A record for each page. Of several images on one, the largest speaks for it."""
        images: list[list[Record]] = [[] for _ in self.pages]
        pairs = zip(self.tasks, of_tasks, strict=True)
        for task, record in sorted(pairs, key=lambda pair: -math.prod(pair[0].header.size)):
            images[task.position].append(record)
        records = []
        for page, own in zip(self.pages, images, strict=True):
            record = own[0] if own else Record(page.name, None, None, "skipped")
            record = replace(record, seconds=sum(image.seconds for image in own), notes=(*record.notes, *page.notes))
            records.append(replace(record, input=page.name, output=document.output, page=page.number))
        return records


def paginate(document: Document, pipeline: Pipeline) -> Contents:
    """It refuses whatever the headers show to be impossible."""
    whole = Contents([], [])
    for member in document.members:
        contents = _paginate_member(member, pipeline)
        whole.tasks.extend(replace(task, position=len(whole.pages) + task.position) for task in contents.tasks)
        whole.pages.extend(contents.pages)
    if document.format == "pdf":
        _check_same_protection(
            [*(page.header for page in whole.pages), *(one for task in whole.tasks for one in task.frames)]
        )
    if pipeline.finishing.pdfa and (locked := next((one.header for one in whole.pages if one.header.protection), None)):
        step = "remove that first, for example with qpdf --decrypt, or leave --pdfa out"
        raise FileError(locked.path, f"it is encrypted, which PDF/A forbids; {step}")
    if not document.pages:
        return whole
    headers = (header for path in document.inputs for header in _headers(path, document.format == "pdf"))
    return replace(whole, is_whole=all(header.page in document.pages for header in headers))


def _check_same_protection(headers: list[Header]) -> None:
    """A PDF keeps its inputs' encryption and restrictions, and it can have only one kind."""
    protected = next((header for header in headers if header.protection), None)
    if protected and (other := next((one for one in headers if one.protection != protected.protection), None)):
        cause = f"it has {protected.protection}, and {other.path} has {other.protection or 'no encryption'}"
        step = "one PDF cannot keep both, so give them the same first, for example with qpdf --decrypt"
        raise FileError(protected.path, f"{cause}; {step}")


def page_numbers(document: Document, pipeline: Pipeline) -> list[int]:
    """The input's pages that the document holds."""
    groups = pipeline.operation.group(_files(document, pipeline))
    return sorted({frames[0].page for frames in groups})


def _files(document: Document, pipeline: Pipeline) -> list[list[Header]]:
    """Each input's headers: of its scans if the output is a copy of the first input, and else of its whole pages."""
    in_place = document.format == "pdf" and len(document.rescans or ()) < 2
    files = [_selected(path, document.pages, in_place) for path in document.inputs]
    is_regrouped = pipeline.operation.needs_whole_pages and (
        len(files) == 1 or any(len(headers) > len({header.page for header in headers}) for headers in files)
    )
    if in_place and (is_regrouped or not files[0][0].in_place):
        return [_selected(path, document.pages, False) for path in document.inputs]
    return files


def _selected(path: Path, pages: PageRanges | None, in_place: bool) -> list[Header]:
    headers = _headers(path, in_place)
    if not (wanted := [header for header in headers if pages is None or header.page in pages]):
        raise FileError(path, f"its last page is {headers[-1].page}, so --pages {pages} leaves none; choose others")
    return wanted


def _headers(path: Path, in_place: bool) -> list[Header]:
    return _headers_of_version(path, in_place, version_of(path))


@lru_cache(maxsize=4)
def _headers_of_version(path: Path, in_place: bool, version: object) -> list[Header]:
    """--split asks for a long file's headers once for each of its pages."""
    return read_headers(path, in_place=in_place)


def _paginate_member(document: Document, pipeline: Pipeline) -> Contents:
    files = _files(document, pipeline)
    groups = pipeline.operation.group(files)
    rescans = document.rescans or (0,)
    if len(rescans) > 1 and len(groups) > 1:
        raise FileError(document.name, "the frames of several pages do not go in one file; give -o a folder")
    in_place = files[0][0].in_place
    contents, sizes = Contents([], []), {}
    for number, on_page in groupby(groups, lambda frames: frames[0].page):
        images = list(on_page)
        for frames in images:
            sizes[frames[0]] = _checked_size(frames, pipeline)
        left = [frames for frames in images if in_place and frames[0].problem]
        notes = (*images[0][0].notes, *dict.fromkeys(f"left as it was: {frames[0].problem}" for frames in left))
        (main,) = main_images([frames[0] for frames in images])
        for rescan in rescans:
            task = PageTask(document.name, document.output, document.format, len(contents.pages), (), rescan, in_place)
            task = replace(task, may_change_format=bool(document.other_formats))
            task = replace(task, keeps_old_text=main.has_old_text and not pipeline.finishing.redo_ocr)
            contents.tasks.extend(replace(task, frames=frames) for frames in images if frames not in left)
            page = SourcePage(document.name, number + rescans.index(rescan), main, in_place, notes)
            contents.pages.append(replace(page, scans=tuple(frames[0] for frames in images if frames not in left)))
    first = contents.pages[0]
    is_unprotected = document.format != "pdf" and first.header.protection
    if lost := [*first.header.extras, *(["encryption and restrictions"] if is_unprotected else [])]:
        contents.pages[0] = replace(first, notes=(*first.notes, f"the output lacks the PDF's {', '.join(lost)}"))
    if document.pages and document.pages.goes_beyond(last := _headers(document.inputs[0], in_place)[-1].page):
        end = contents.pages[-1]
        contents.pages[-1] = replace(end, notes=(*end.notes, f"--pages goes beyond its last page, {last}"))
    with about(document.name):
        for size in sizes.values():
            FORMATS[document.format].check_extent(len(contents.pages), size)
    return _once_each(contents, sizes) if in_place else contents


def main_images(headers: list[Header]) -> list[Header]:
    """The largest scan on each page."""
    pages = groupby(headers, lambda header: header.page)
    return [max(page, key=lambda header: (not header.problem, math.prod(header.size))) for _, page in pages]


def identify_image(header: Header) -> object:
    """The same for every page of a PDF that draws this image."""
    return (header.path, header.shared_as) if header.shared_as else header


def _checked_size(frames: tuple[Header, ...], pipeline: Pipeline) -> tuple[int, int]:
    """The size of the result of these frames, if there can be one."""
    first, operation = frames[0], pipeline.operation
    for header in frames:
        if operation.needs_whole_pages and header.problem:
            raise FileError(header.path, f"{header.problem}; choose the scanned pages with --pages", header.page)
    if first.in_place and first.problem:
        return first.size
    with about(first.path, first.page):
        geometry = pipeline.geometry(first)
    for header in frames:
        share = math.prod(header.size) / max(math.prod(first.size), 1)
        check_size(header, round(share * geometry.peak_pixels), pipeline.max_pixels)
    return geometry.size


def _once_each(contents: Contents, sizes: dict[Header, tuple[int, int]]) -> Contents:
    """An image that a PDF draws several times is made once, at the largest size that is asked of it."""
    pages = list(contents.pages)
    chosen: dict[object, PageTask] = {}
    for task in sorted(contents.tasks, key=lambda task: -math.prod(sizes[task.header])):
        first, page = chosen.setdefault(identify_image(task.header), task), pages[task.position]
        if not task.keeps_old_text:
            chosen[identify_image(task.header)] = replace(first, keeps_old_text=False)
        note = f"an image is shared with page {first.header.page}, and is replaced with it"
        if first.position != task.position and note not in page.notes:
            pages[task.position] = replace(page, notes=(*page.notes, note))
    return Contents(pages, sorted(chosen.values(), key=lambda task: task.position))
