"""--straighten and --paper for one page: the plan, the size that follows from it, and what the record says."""

from dataclasses import replace

import numpy as np

from docsr_cli.batch.operations import Geometry
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.records import Box, Record
from docsr_cli.image.page import Header, Page
from docsr_cli.straighten.page import plan_page, straightened_size
from docsr_cli.straighten.plan import Straightening
from docsr_cli.straighten.warp import Warp

OLD_TEXT = "its old text would leave its words; with --ocr, --redo-ocr replaces that"


def plan_scan(scan: Page, header: Header, pipeline: Pipeline) -> Straightening | None:
    """None if it is not asked for."""
    if not pipeline.finishing.straighten:
        return None
    if header.fixed_by:
        return Straightening(Warp.none(scan.size[::-1]), (f"it is not straightened: {header.fixed_by}",))
    keeps_text = header.has_old_text and not pipeline.finishing.redo_ocr
    return plan_page(scan, pipeline.finishing.paper, header.pinned_by or (OLD_TEXT if keeps_text else None))


def planned_geometry(scan: Page, plan: Straightening | None, pipeline: Pipeline) -> Geometry:
    """A sheet that was flattened has no true resolution, whatever its camera has written."""
    if plan is None:
        return pipeline.geometry(scan)
    own_size, _ = straightened_size(plan.warp, scan.size, scan.dpi)
    is_on_paper = pipeline.finishing.paper and plan.warp.surface
    geometry = pipeline.geometry(replace(scan, dpi=None) if is_on_paper else scan, own_size)
    size, dpi = straightened_size(plan.warp, geometry.size, geometry.dpi)
    return replace(geometry, size=size, dpi=dpi, peak_pixels=max(geometry.peak_pixels, size[0] * size[1]))


def record_plan(record: Record, plan: Straightening) -> Record:
    def moved(box: Box) -> Box:
        places = plan.warp.forward(np.array([(x, y) for x in box[::2] for y in box[1::2]])).clip(0, 1)
        (left, top), (right, bottom) = places.min(0).tolist(), places.max(0).tolist()
        return left, top, right, bottom

    return replace(
        record,
        turn_degrees=round(plan.warp.degrees, 2) + 0.0,
        flattened=plan.warp.surface is not None,
        notes=(*record.notes, *plan.notes),
        differences=tuple(map(moved, record.differences)),
    )
