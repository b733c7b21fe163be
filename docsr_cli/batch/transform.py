"""From a part's input pages to its output page, by way of the numerical core."""

from dataclasses import replace

import numpy as np

from docsr_cli.batch.databases import loaded
from docsr_cli.batch.job import DEGRADE, UPSCALE_MULTI, Frame, Job, Recipe, Record
from docsr_cli.batch.parts import Part
from docsr_cli.batch.pictures import misfit_map, worst_spot
from docsr_cli.files.database import load_builtin
from docsr_cli.files.formats import FORMATS
from docsr_cli.files.reading import read_page
from docsr_cli.finish.conversion import eight_bit, greyed, resampled, thresholded, visible_colour
from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Page
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel
from docsr_cli.settings import MULTI_METHODS, PATCH_SIZE, SINGLE_METHODS


def transform(job: Job, recipe: Recipe, part: Part, illustrates: bool, workers: Workers) -> tuple[Page, Record]:
    page = greyed(read_page(part.frames[0]), recipe.mode)
    record = Record(job.name, job.output, part.page, "done", scale=part.scale)
    is_mask = part.frames[0].is_mask
    to_bilevel = (
        recipe.mode == "bilevel" or is_mask or (page.bits == 1 and not recipe.mode and recipe.command != DEGRADE)
    )
    sample = page.pixels[:1, :1]
    FORMATS[job.format].check_pixels(replace(page, pixels=sample > 0 if to_bilevel else eight_bit(sample)))

    if recipe.command == DEGRADE:
        pixels = _degraded(visible_colour(page), recipe, part)
        page = _cropped(page, part)
    elif part.scale == 1:
        pixels, record = page.pixels, replace(record, fit_rmse=0.0, notes=("passed through: it is fine enough",))
    else:
        result = _upscaled(visible_colour(page), recipe, part, workers)
        pixels, record = result.pixels, _with_evidence(record, result, job, part, illustrates)
        del result
    pixels = resampled(pixels, part.size)
    if to_bilevel:
        pixels = pixels >= 128 if page.bits == 1 else thresholded(pixels)
    alpha = None if page.alpha is None else resampled(page.alpha, part.size)
    dpi = page.dpi and (page.dpi[0] * part.size[0] / page.size[0], page.dpi[1] * part.size[1] / page.size[1])
    if recipe.dpi and part.scale > 1:
        dpi = recipe.dpi, recipe.dpi
    return replace(page, pixels=pixels, alpha=alpha, dpi=dpi), record


def _upscaled(pixels: Plane, recipe: Recipe, part: Part, workers: Workers) -> Result:
    scanner = replace(recipe.scanner, scale=part.scale)
    database = loaded(recipe.database) if recipe.database else None
    if recipe.command != UPSCALE_MULTI:
        from docsr_cli.single.upscale import upscale_single

        method = recipe.method or SINGLE_METHODS[0]
        return upscale_single(pixels, load_builtin(), database, scanner=scanner, method=method, workers=workers)
    from docsr_cli.multi.upscale import upscale_multi

    frames = [pixels, *(visible_colour(greyed(read_page(header), recipe.mode)) for header in part.frames[1:])]
    return upscale_multi(
        frames,
        load_builtin(),
        database,
        scanner=scanner,
        method=recipe.method or MULTI_METHODS[0],
        patch_size=PATCH_SIZE if recipe.patch_size is None else recipe.patch_size,
        workers=workers,
    )


def _degraded(pixels: Plane, recipe: Recipe, part: Part) -> Plane:
    """Every frame has a seed of its own, so that any one can be made without those before it."""
    scanner, seed = recipe.scanner, recipe.seed or 0
    model = ScanModel(part.scale, scanner.blur or 0, scanner.noise or 0, scanner.kernel)
    if part.frame:
        seed = int(np.random.SeedSequence([seed, part.frame]).generate_state(1)[0])
    return list(degrade(pixels, model, frames=2 if part.frame else 1, seed=seed))[-1]


def _cropped(page: Page, part: Part) -> Page:
    """The whole blocks, which are all that `degrade` uses."""
    window = slice(part.size[1] * part.scale), slice(part.size[0] * part.scale)
    return replace(page, pixels=page.pixels[window], alpha=None if page.alpha is None else page.alpha[window])


def _with_evidence(record: Record, result: Result, job: Job, part: Part, illustrates: bool) -> Record:
    frames = []
    for header, report in zip(part.frames, result.frames, strict=False):
        name = f"{header.path}, page {header.page}" if len(job.inputs) == 1 else str(header.path)
        shift = float(report.shift_px[0]), float(report.shift_px[1])
        frames.append(Frame(name, shift, float(report.turn_degrees), float(report.weight), report.left_out))
    return replace(
        record,
        fit_rmse=float(result.fit_rmse),
        blur=float(result.blur),
        noise=float(result.noise),
        frames=tuple(frames),
        notes=tuple(f"frame {frame.input} is left out: {frame.left_out}" for frame in frames if frame.left_out),
        pruning=tuple((float(step.kept), float(step.disagreement)) for step in result.pruning),
        worst_spot=worst_spot(result.misfit) if illustrates else None,
        pictures={"misfit": misfit_map(result.misfit)} if illustrates else {},
    )
