"""One page's way, in a worker: read, restore, finish, measure, encode."""

import time
from dataclasses import replace
from pathlib import Path

from docsr_cli.batch.checkpoint import PageResult, renew
from docsr_cli.batch.finishing import Finished, ends_bilevel, finish_page, judge_page
from docsr_cli.batch.ocr import judge_text, read_words, save_text
from docsr_cli.batch.operations import Geometry
from docsr_cli.batch.pagination import PageTask
from docsr_cli.batch.pipeline import Finishing, Pipeline
from docsr_cli.batch.records import FrameRecord, Record
from docsr_cli.batch.straightening import plan_scan, planned_geometry, record_plan
from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.failures import CannotHold, about
from docsr_cli.files.formats import FORMATS
from docsr_cli.files.metadata import DATE, parse_date
from docsr_cli.files.reading import check_size, read_page
from docsr_cli.files.writing import encode, encode_unchanged
from docsr_cli.finish.modes import greyed
from docsr_cli.finish.resampling import eight_bit, resampled
from docsr_cli.image.page import Page
from docsr_cli.image.result import Result, places
from docsr_cli.image.tiling import Workers
from docsr_cli.image.transform import Corners
from docsr_cli.settings import COLOUR_FRAMES
from docsr_cli.straighten.page import corners_on_scan, straighten_page, straighten_scan
from docsr_cli.straighten.plan import Straightening


def process_page(task: PageTask, pipeline: Pipeline, folder: Path, workers: Workers) -> PageResult:
    """Leave the finished page in `folder`, compressed for its format."""
    started = time.monotonic()
    with about(task.output):
        renew(folder)
    with about(task.name, task.header.page):
        frames, geometry, plan = read_frames(task, pipeline)
        scan = page = frames[0]
        record = Record(task.name, task.output, task.header.page, "done", scale=geometry.scale)
        if geometry.passes_through:
            record = replace(record, fit_rmse=0.0, notes=("passed through: it is fine enough",))
        else:
            page, result = pipeline.operation.apply(frames, geometry, task.rescan, workers)
            record = _measured(record, result, task) if result else record
            del result  # it holds the pixels, which finishing replaces
        if plan:
            page, record = straighten_page(page, plan.warp, geometry.size), record_plan(record, plan)
        page = _resized(page, geometry)
        is_unchanged = _is_unchanged(scan, geometry, plan, task, pipeline)
        finished = Finished(page) if is_unchanged and task.in_place else finish_page(page, scan, task, pipeline)
        if pipeline.operation.restores:
            record = judge_page(record, page, finished, straighten_scan(scan, plan.warp) if plan else scan)
        text = None
        if pipeline.finishing.ocr and not task.keeps_old_text:
            text = read_words(page, scan, pipeline.finishing, workers.during(1, 1))
            if task.format != "pdf":  # a PDF's page may show only part of its scan, and is judged when it is laid out
                record = judge_text(record, text.count, text.confidence)
        page = finished.page
    with about(task.output):
        words = save_text(text, folder) if text else None
        encoded, notes = _encode(finished, task, pipeline.finishing, folder / "page", is_unchanged)
        encoded = _placed(encoded, page, task, geometry, plan, folder / "page")
    if task.format == "pdf" and not task.in_place and not page.dpi:
        notes.append("its resolution is unknown, so the PDF page is laid out at 300 dpi")
    elif scan.dpi and not page.dpi and not task.in_place:
        notes.append(f"its letters are too large for the {scan.dpi[1]:.0f} dpi that it states; the output states none")
    record = replace(record, seconds=time.monotonic() - started, notes=(*record.notes, *notes))
    return PageResult(encoded, record, words)


def read_frames(task: PageTask, pipeline: Pipeline) -> tuple[list[Page], Geometry, Straightening | None]:
    """The decoded frames, the result's geometry and any straightening, unless the format cannot hold that result."""
    modes = [pipeline.finishing.mode or (None if k < COLOUR_FRAMES else "gray") for k in range(len(task.frames))]
    frames = [greyed(read_page(header), mode) for header, mode in zip(task.frames, modes, strict=True)]
    scan, kind = frames[0], FORMATS[task.format]
    plan = plan_scan(scan, task.header, pipeline)
    geometry, sample = planned_geometry(scan, plan, pipeline), scan.pixels[:1, :1]
    check_size(task.header, geometry.peak_pixels, pipeline.max_pixels)
    kind.check_extent(1, geometry.size)
    sample = sample.ravel()[:1, None] > 0 if ends_bilevel(scan, task, pipeline) else eight_bit(sample)
    kind.check_pixels(replace(scan, pixels=sample))
    is_recoded = task.format == "jpeg" and task.header.format != "jpeg"
    if is_recoded and task.may_change_format and _is_unchanged(scan, geometry, plan, task, pipeline):
        raise CannotHold("JPEG cannot hold the very pixels of a page that passes through")
    return frames, geometry, plan


def _is_unchanged(
    scan: Page, geometry: Geometry, plan: Straightening | None, task: PageTask, pipeline: Pipeline
) -> bool:
    """Whether the scan keeps its pixels. A PDF's page can take a quarter turn for it."""
    is_moved = plan is not None and plan.warp.quarter_turns not in ((0, 1, 2, 3) if task.in_place else (0,))
    is_resized = sorted(geometry.size) != sorted(scan.size)
    return geometry.passes_through and not (pipeline.finishing.changes_pixels or is_moved or is_resized)


def _resized(page: Page, geometry: Geometry) -> Page:
    alpha = None if page.alpha is None else resampled(page.alpha, geometry.size)
    return replace(page, pixels=resampled(page.pixels, geometry.size), alpha=alpha, dpi=geometry.dpi)


def _measured(record: Record, result: Result, task: PageTask) -> Record:
    """The record, with the evidence for the result."""
    frames, in_one_file = [], task.header.page != task.frames[-1].page
    for header, report in zip(task.frames, result.frames, strict=False):
        name = f"{header.path}, page {header.page}" if in_one_file else str(header.path)
        shift = float(report.shift_px[0]), float(report.shift_px[1])
        turn, weight = float(report.turn_degrees), float(report.weight)
        frames.append(FrameRecord(name, shift, turn, weight, report.left_out, float(report.zoom), report.differs_at))
    notes = [f"frame {frame.input} is left out: {frame.left_out}" for frame in frames if frame.left_out]
    if len(frames) == 1:
        notes.append("it has only one frame, so nothing is joined")
    if boxes := result.differences:
        notes.append(f"the frames differ {places(boxes)}; the output shows the first frame's marks there")
    rows, columns = (side / result.scale for side in result.pixels.shape[:2])
    return replace(
        record,
        fit_rmse=float(result.fit_rmse),
        blur=float(result.blur),
        noise=float(result.noise),
        frames=tuple(frames),
        notes=tuple(notes),
        cause="frames differ" if boxes else None,
        differences=tuple((x / columns, y / rows, (x + w) / columns, (y + h) / rows) for x, y, w, h in boxes),
    )


def _placed(
    encoded: EncodedPage | None, page: Page, task: PageTask, geometry: Geometry, plan: Straightening | None, path: Path
) -> EncodedPage | None:
    """With the paper that it is laid on and, in a PDF's copy, where it lies."""
    is_moved = plan is not None and plan.warp.quarter_turns != 0
    if not task.in_place:
        return encoded and replace(encoded, paper=geometry.paper)
    if task.header.fixed_by or not (is_moved or geometry.paper):
        return encoded
    encoded = encoded or EncodedPage.save(page, path, [], is_kept=True)
    return replace(encoded, paper=geometry.paper, corners=corners_on_scan(plan) if plan else Corners())


def _encode(
    done: Finished, task: PageTask, finishing: Finishing, path: Path, is_unchanged: bool
) -> tuple[EncodedPage | None, list[str]]:
    """The compressed page, and notes on what its format loses. An unchanged image in a PDF stays where it is."""
    page, source, notes = done.page, task.header, []
    if not is_unchanged:
        encoded = encode(page, task.format, path, source=source, quality=finishing.quality, layers=done.layers)
    elif task.in_place:
        return None, []
    else:
        encoded, is_exact = encode_unchanged(page, task.format, path, source=source)
        notes += [] if is_exact else ["it is coded again as JPEG, which changes its pixels; PNG and TIFF keep them"]
    if task.format != "png" and (date := source.metadata.texts.get(DATE)) and not parse_date(date):
        notes.append(f"its date, {date!r}, is in no form that {FORMATS[task.format].name} can hold, and is left out")
    return encoded, notes
