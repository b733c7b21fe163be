"""--dry-run, in a worker: what would become of a page, and how long it would take on this machine."""

import math
import time
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from docsr_cli.batch.operations import Geometry, Operation
from docsr_cli.batch.page import read_frames
from docsr_cli.batch.pagination import PageTask
from docsr_cli.batch.pipeline import Pipeline
from docsr_cli.batch.records import Record
from docsr_cli.files.failures import about
from docsr_cli.image.page import Page
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel

TRIAL_SIDES = (128, 256, 512)  # of the made-up scans that are timed
LONG_ENOUGH = 0.5  # seconds; after a trial this long, no larger one is made


def preview_page(task: PageTask, pipeline: Pipeline) -> Record:
    """The page is decoded, so that damage shows too. `seconds` is the estimate for one core."""
    started = time.process_time()
    with about(task.name, task.header.page):
        frames, geometry, _ = read_frames(task, pipeline)
        seconds = time.process_time() - started
        if not geometry.passes_through:
            fixed, per_pixel = _cost(pipeline.operation, geometry.scale, len(frames), frames[0].bits == 1)
            seconds += fixed + per_pixel * math.prod(frames[0].size)
    width, height = geometry.size
    record = Record(task.name, task.output, task.header.page, "planned", seconds)
    return replace(record, scale=geometry.scale, width=width, height=height)


@cache
def _cost(operation: Operation, scale: int, count: int, is_bilevel: bool) -> tuple[float, float]:
    """The seconds for any page, and for each of its pixels."""
    trials: list[tuple[int, float]] = []
    for side in (TRIAL_SIDES[0], *TRIAL_SIDES):  # the first also pays for imports, and is not used
        scans = degrade(_printed(2 * side), ScanModel(2, 0.4, 3), frames=count)
        frames = [Page(scan > 128 if is_bilevel else scan) for scan in scans]
        started = time.process_time()
        operation.apply(frames, Geometry(scale, (side * scale,) * 2, None, 0), 0, Workers(1))
        trials.append((side**2, time.process_time() - started))
        if len(trials) > 2 and trials[-1][1] > LONG_ENOUGH:
            break
    (few, short), (many, long) = trials[-2:]
    per_pixel = max(long - short, 0) / (many - few)
    return max(long - per_pixel * many, 0), per_pixel


def _printed(side: int) -> np.ndarray:
    image, rng, font = Image.new("L", (side, side), 230), np.random.default_rng(0), ImageFont.load_default(22)
    for top in range(0, side, 32):
        ImageDraw.Draw(image).text((0, top), "".join(rng.choice(list("etaoin shrdlu 12"), side // 8)), 30, font)
    return np.asarray(image)
