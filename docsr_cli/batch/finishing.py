"""A restored page's lossy steps, and the verdict on what they leave: its legibility, and any marks that are lost."""

import math
from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.batch.pagination import PageTask
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.records import Record
from docsr_cli.files import jpeg
from docsr_cli.files.formats import FORMATS
from docsr_cli.finish.cleaning import clean_page
from docsr_cli.finish.layering import Layer, composite, split_layers
from docsr_cli.finish.legibility import legibility
from docsr_cli.finish.losses import Place
from docsr_cli.finish.modes import black_and_white
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Orientation, Page
from docsr_cli.image.result import places

UNMOVED_PX = 0.05


@dataclass(frozen=True)
class Finished:
    page: Page
    layers: tuple[Layer, ...] = ()  # for a PDF, in place of the page's pixels, and turned as its image is stored
    shown: Plane | None = None  # what a reader sees, if a lossy step has changed that
    losses: tuple[Place, ...] = ()


def ends_bilevel(scan: Page, task: PageTask, pipeline: Pipeline) -> bool:
    mode = pipeline.finishing.mode
    stays_bilevel = scan.bits == 1 and not mode and pipeline.operation.keeps_bilevel
    return "bilevel" in (mode, FORMATS[task.format].mode) or task.header.is_mask or stays_bilevel


def finish_page(page: Page, scan: Page, task: PageTask, pipeline: Pipeline) -> Finished:
    """Cleaned, in black and white or in layers, as the options and the source call for."""
    finishing, source, done = pipeline.finishing, task.header, Finished(page)
    if finishing.clean:
        cleaned = clean_page(page.pixels)
        page = replace(page, pixels=cleaned.value)
        done = Finished(page, shown=on_white(page), losses=cleaned.losses)
    if ends_bilevel(scan, task, pipeline):
        if scan.bits == 1:
            return replace(done, page=replace(page, pixels=page.pixels >= 128))
        white = black_and_white(page.pixels)
        page = replace(page, pixels=white.value, icc=page.icc if page.channels == 1 else None)
        return Finished(page, shown=white.value, losses=done.losses + white.losses)
    if finishing.compact and not source.in_place:
        page = replace(page, pixels=on_white(page), alpha=None)
    is_layered = finishing.compact or (source.coding == "layers" and task.format == "pdf")
    if not is_layered or page.alpha is not None or max(page.size) > jpeg.TALLEST:
        return replace(done, page=page)
    turn = source.orientation if source.in_place else Orientation()
    stored = turn.stored(page.pixels)
    layers = split_layers(stored, finishing.quality, math.sqrt(math.prod(page.size) / math.prod(source.size)))
    shown = turn.upright(composite(layers.value, stored.shape))
    losses = done.losses + tuple(_upright(place, turn) for place in layers.losses)
    return Finished(page, tuple(layers.value), ~shown if page.channels == 4 else shown, losses)


def judge_page(record: Record, restored: Page, finished: Finished, scan: Page) -> Record:
    """The record, with the legibility of the page as it is written, and any cause to check it."""
    if losses := finished.losses:
        boxes = (np.rint(np.multiply(place, 2 * finished.page.size)).astype(int).tolist() for place in losses)
        where = places([(left, top, right - left, bottom - top) for left, top, right, bottom in boxes])
        note = f"finishing has lost marks {where}; without --clean, --compact and --mode bilevel they stay"
        record = replace(record, losses=losses, notes=(*record.notes, note), cause=record.cause or "marks lost")
    judged = legibility(on_white(restored), on_white(scan), _worth(record), written=finished.shown, losses=losses)
    return replace(record, legibility=judged.share, cause=record.cause or judged.cause) if judged else record


def _upright(place: Place, turn: Orientation) -> Place:
    left, top, right, bottom = (place[1], place[0], place[3], place[2]) if turn.transpose else place
    left, right = (1 - right, 1 - left) if turn.flip_across else (left, right)
    top, bottom = (1 - bottom, 1 - top) if turn.flip_down else (top, bottom)
    return left, top, right, bottom


def _worth(record: Record) -> float:
    """How many frames of equal weight the page is made from. Those that have not moved count as the first."""
    moved = [frame.weight for frame in record.frames if max(map(abs, frame.shift_px)) > UNMOVED_PX]
    return 1 / ((1 - sum(moved)) ** 2 + sum(weight**2 for weight in moved))
