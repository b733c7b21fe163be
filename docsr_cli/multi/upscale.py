"""Several scans to one sharp page, by any method: register, compare, fuse and restore."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docsr_cli.errors import UsageError
from docsr_cli.image.grid import Plane
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Tile, Workers, tiles
from docsr_cli.multi.comparison import in_page
from docsr_cli.multi.frames import Frame, calibrate, residuals_of
from docsr_cli.multi.fusion import average_still, fuse, fuse_colours
from docsr_cli.multi.matching import Pyramid
from docsr_cli.multi.omer import published
from docsr_cli.multi.planes import widened
from docsr_cli.multi.restoration import restore
from docsr_cli.multi.selection import select
from docsr_cli.network.guide import tune_guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.settings import MULTI_METHODS, SINGLE_METHODS, Scanner, check_method
from docsr_cli.single.canvas import Canvas
from docsr_cli.single.guided import guided
from docsr_cli.single.prepared import prepare_frames
from docsr_cli.single.upscale import upscale_single

SECTION, SAMPLES = 2400, 5_000_000  # fine pixels a side, and frames' pixels, that are joined at once; they bound memory
HALO = 16  # coarse pixels
MANY = 4.5  # good frames from which the first one's own examples would count for too little to be worth their time


def upscale_multi(
    pages: Sequence[Plane],
    builtin: BuiltIn,
    db: Database | None,
    *,
    scanner: Scanner,
    method: str,
    patch_size: int,
    workers: Workers,
) -> Result:
    """Register the frames on the first, join their luminance section by section, and colour it."""
    check_method(method, MULTI_METHODS)
    if not pages:
        raise UsageError("there are no frames; give at least one scan of the page")
    if patch_size < 0:
        raise UsageError(f"the patch size is {patch_size}; give a side in output pixels, or 0 for the whole page")
    first, stretched = prepare_frames(pages, scanner.over(db.scanner if db else None))
    guide, pyramid = tune_guide(first.grey, builtin.network, first.scanner), Pyramid.of(first.grey, without_desk=True)
    selection = select(stretched, pyramid, guide, first.scanner, workers.during(0, 0.1))
    workers, joint = workers.during(0.1, 1), method == MULTI_METHODS[0]
    if len(selection.frames) == 1 and joint:
        result = upscale_single(pages[0], builtin, db, scanner=scanner, method=SINGLE_METHODS[0], workers=workers)
        return replace(result, frames=selection.reports())
    selection.frames, model = calibrate(selection.frames)
    canvas, sheet = Canvas(first, builtin.network), ~widened(~pyramid.sheet, max(first.grey.shape) / 40)

    def restore_mean(grey: Plane) -> Plane:
        retuned = tune_guide(grey, builtin.network, replace(first.scanner, noise=None))
        return guided(grey, retuned, builtin, db, Workers(workers.threads))[0]

    squares = mass = 0.0
    for tile, share in workers.split(_sections(selection.frames, model.scale)):
        grey, local = first.grey[tile.outer], guide.within(tile.outer)
        if joint and sum(min(frame.worth(selection.frames[0]), 1) for frame in selection.frames) < MANY:
            own = guided(grey, local, builtin, db, share.during(0, 0.2))[0]
        else:
            own = local.restore(grey, share.during(0, 0.2))
        while True:  # again without any frame that turns out to be of another page
            fusion = fuse(selection.frames, tile.outer, own, sheet[tile.outer], share.during(0.2, 0.7))
            if selection.admit({layer.frame.number: in_page(layer.differences, tile) for layer in fusion.layers}):
                break
        frames = [layer.samples for layer in fusion.layers]
        if joint:
            fusion = average_still(fusion, grey, own, restore_mean)
            fine, shares = restore(fusion, model, builtin.network, db, Workers(workers.threads))
        else:
            fine, shares = published(frames, grey.shape, model, method, patch_size, share.during(0.7, 0.95))
        selection.credit(shares)
        for frame, residual, used in zip(frames, residuals_of(frames, fine, model), shares, strict=True):
            squares += used * float(np.vdot(residual * frame.weight, residual)) / max(float(frame.weight.sum()), 1)
            mass += used
        canvas.paint(tile, fine, first.levels.undone(fuse_colours(fusion.layers)), share.during(0.95, 1))
    return replace(canvas.result(model, math.sqrt(squares / mass)), frames=selection.reports())


def _sections(frames: Sequence[Frame], scale: int) -> list[Tile]:
    side = math.sqrt(SAMPLES / sum(max(frame.zoom**2, 1) for frame in frames))
    return tiles(frames[0].pixels.shape, min(SECTION // scale, max(int(side), 12 * HALO)), HALO)
