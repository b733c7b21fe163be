"""Looking at a finished file, whether new or skipped: its error against a reference, and pictures for the report."""

import math
from dataclasses import replace
from pathlib import Path

from docsr_cli.batch.pagination import main_images
from docsr_cli.batch.pictures import before_and_after
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import PICTURED_PAGES, Record
from docsr_cli.files.failures import FileError
from docsr_cli.files.reading import check_size, read_headers, read_page
from docsr_cli.finish.resampling import resampled
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.grid import Plane
from docsr_cli.image.metrics import psnr, rmse
from docsr_cli.image.page import Header
from docsr_cli.settings import SCALES


def review_pages(document: Document, pipeline: Pipeline, records: list[Record]) -> list[Record]:
    scans, outputs = (main_images(read_headers(path)) for path in (document.inputs[0], document.output))
    references = main_images(read_headers(document.reference)) if document.reference else []
    worst_first = sorted(range(len(records)), key=lambda index: -(records[index].fit_rmse or 0))
    pictured = set(worst_first[:PICTURED_PAGES] if pipeline.illustrates else ())
    reviewed = []
    for index, (record, before, after) in enumerate(zip(records, scans, outputs, strict=False)):
        if not before.problem and (document.reference or index in pictured):
            scan, output = on_white(read_page(before)), on_white(read_page(after))
            if index in pictured:
                record = replace(record, pictures=record.pictures | before_and_after(scan, output, record.worst_spot))
            try:
                if document.reference:
                    truth = _reference(document.reference, references, after, pipeline.max_pixels)
                    record = _compared(record, scan, output, truth)
            except FileError as error:
                record = replace(record, status="failed", error=str(error))
        reviewed.append(record)
    return reviewed


def _reference(path: Path, references: list[Header], output: Header, max_pixels: int) -> Plane:
    """The reference page, less the odd rows and columns that `degrade` drops."""
    if output.page > len(references) or references[output.page - 1].problem:
        raise FileError(path, f"the reference has no scanned page {output.page}; give one with the same pages")
    header, (width, height) = references[output.page - 1], output.size
    if not all(0 <= have - need < SCALES[-1] for have, need in zip(header.size, output.size, strict=True)):
        cause = f"the reference is {header.size[0]} x {header.size[1]} pixels and the output {width} x {height}"
        raise FileError(path, f"{cause}; check the scale", output.page)
    check_size(header, math.prod(header.size), max_pixels)
    return on_white(read_page(header))[:height, :width]


def _compared(record: Record, scan: Plane, output: Plane, truth: Plane) -> Record:
    ours, bicubic = rmse(output, truth), rmse(resampled(scan, (output.shape[1], len(output))), truth)
    return replace(record, rmse=ours, psnr=psnr(ours), bicubic_rmse=bicubic, bicubic_psnr=psnr(bicubic))
