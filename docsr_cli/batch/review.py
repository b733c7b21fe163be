"""Looking at a finished file, whether new or skipped: its error against a reference, and pictures for the report."""

import math
from dataclasses import replace
from functools import cache

from docsr_cli.batch.pagination import main_images, paginate
from docsr_cli.batch.pictures import before_and_after
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import PICTURED_PAGES, Record
from docsr_cli.batch.straightening import plan_scan
from docsr_cli.files.failures import FileError
from docsr_cli.files.reading import check_size, read_headers, read_page
from docsr_cli.finish.resampling import resampled
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.grid import Plane
from docsr_cli.image.metrics import psnr, rmse
from docsr_cli.image.page import Header, Page
from docsr_cli.settings import SCALES
from docsr_cli.straighten.page import straighten_scan


def review_pages(document: Document, pipeline: Pipeline, records: list[Record], illustrates: bool) -> list[Record]:
    sources = paginate(document, pipeline).pages
    in_place = any(source.in_place for source in sources)  # then scan is compared with scan, not page with page
    pages_of = cache(lambda path: main_images(read_headers(path, in_place=in_place)))
    outputs = pages_of(document.output)
    worst_first = sorted(range(len(records)), key=lambda index: -records[index].concern)
    pictured = set(worst_first[:PICTURED_PAGES] if illustrates else ())
    reviewed = []
    for index, (record, source, after) in enumerate(zip(records, sources, outputs, strict=True)):
        reference = document.references[source.name]
        if not source.header.problem and (reference or index in pictured):
            scan, output = on_white(_as_placed(source.header, pipeline)), on_white(read_page(after))
            if index in pictured:
                doubtful = next(iter((*record.differences, *record.losses)), None)
                pictures, window = before_and_after(scan, output, doubtful)
                record = replace(record, pictures=pictures, shown_part=window)
            try:
                if reference:
                    truth = _reference(pages_of(reference), source.number, after.size, pipeline.max_pixels)
                    record = _compared(record, scan, output, truth)
            except FileError as error:
                record = replace(record, status="failed", error=str(error))
        reviewed.append(record)
    return reviewed


def _as_placed(header: Header, pipeline: Pipeline) -> Page:
    """The scan, moved as its output was."""
    scan = read_page(header)
    plan = plan_scan(scan, header, pipeline)
    return straighten_scan(scan, plan.warp) if plan else scan


def _reference(pages: list[Header], number: int, size: tuple[int, int], max_pixels: int) -> Plane:
    """The reference page, less the odd rows and columns that `degrade` drops."""
    if number > len(pages) or pages[number - 1].problem:
        raise FileError(pages[0].path, f"the reference has no scanned page {number}; give one with the same pages")
    header, (width, height) = pages[number - 1], size
    if not all(0 <= have - need < SCALES[-1] for have, need in zip(header.size, size, strict=True)):
        cause = f"the reference is {header.size[0]} x {header.size[1]} pixels and the output {width} x {height}"
        raise FileError(header.path, f"{cause}; check the scale", number)
    check_size(header, math.prod(header.size), max_pixels)
    return on_white(read_page(header))[:height, :width]


def _compared(record: Record, scan: Plane, output: Plane, truth: Plane) -> Record:
    ours, bicubic = rmse(output, truth), rmse(resampled(scan, (output.shape[1], len(output))), truth)
    return replace(record, rmse=ours, psnr=psnr(ours), bicubic_rmse=bicubic, bicubic_psnr=psnr(bicubic))
