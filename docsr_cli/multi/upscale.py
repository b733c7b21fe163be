"""Several scans to one sharp page, by any method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docsr_cli.errors import UsageError
from docsr_cli.image.colour import checked, luminance, to_levels
from docsr_cli.image.grid import Plane
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Window, Workers, extent, tiles
from docsr_cli.inverse.canvas import Canvas
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import Scan
from docsr_cli.multi.joint import joint
from docsr_cli.multi.omer import published
from docsr_cli.multi.selection import select
from docsr_cli.multi.views import Frame, View
from docsr_cli.network.guide import tune_guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.settings import MULTI_METHODS, Scanner, check_method

SECTION, HALO = 2400, 24  # fine pixels a side that are restored at once, which bounds the memory; coarse pixels
READ_FRAMES = 5  # whose estimates of blur and noise are pooled
BILEVEL_BLUR, BILEVEL_NOISE = 0.2, 20.0  # a grey scanner that errs about as much as thresholding does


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
    """Register the frames on the first, restore their luminance section by section, and colour it."""
    check_method(method, MULTI_METHODS)
    if not pages:
        raise UsageError("there are no frames; give at least one scan of the page")
    if patch_size < 0:
        raise UsageError(f"the patch size is {patch_size}; give a side in output pixels, or 0 for the whole page")
    pages, scanner = [checked(page) for page in pages], scanner.over(db.scanner if db else None)
    grey = luminance(pages[0])
    first = tune_guide(grey, builtin.guide, scanner)
    frames, reports = select(pages, first.model.noise, workers.during(0, 0.15))
    model = _pooled_model(frames, builtin, scanner)
    canvas, shares = Canvas(pages[0], Scan(grey, model, bilevel=first.bilevel)), np.zeros(len(pages))
    for section, share in workers.during(0.15, 1).split(tiles(pages[0].shape, SECTION // model.scale, HALO)):
        window = section.outer
        if method == "joint":
            fine, problem = joint(frames, window, model, builtin, db, share, blur_told=scanner.tells_blur)
            views, weights = problem.views, np.array([view.weight.sum() for view in problem.views])
        else:
            views = [frame.view(window, 0) for frame in frames]
            fine, weights = published(views, extent(window), model, method, patch_size, share)
        shares[[frame.number for frame in frames]] += weights
        canvas.paint(section, fine, _colours(frames, views, window), share.during(1, 1))
    weighted = (replace(report, weight=float(w / shares.sum())) for report, w in zip(reports, shares, strict=True))
    return canvas.result(frames=tuple(weighted))


def _pooled_model(frames: Sequence[Frame], builtin: BuiltIn, scanner: Scanner) -> ScanModel:
    """The scanner, with the median of what the most trusted frames show wherever it is not told."""
    ranked = sorted(frames, key=lambda frame: -frame.trust)
    trusted = [frame for frame in ranked[:READ_FRAMES] if frame.trust > ranked[0].trust / 2]
    guides = [tune_guide(luminance(frame.pixels), builtin.guide, scanner) for frame in trusted]
    seen = [(BILEVEL_BLUR, BILEVEL_NOISE) if g.bilevel else (g.model.blur, g.model.noise) for g in guides]
    blur, noise = np.median(seen, 0).tolist()
    noise = max(noise, round(float(np.median([frame.match.noise for frame in frames[1:]] or [0])), 2))
    model = guides[0].model
    return replace(
        model, blur=model.blur if scanner.tells_blur else blur, noise=noise if scanner.noise is None else model.noise
    )


def _colours(frames: Sequence[Frame], views: Sequence[View], window: Window) -> Plane:
    """The weighted mean, on the first frame's grid, of the frames that have its channels."""
    own, shape = frames[0].pixels[window], extent(window)
    if own.ndim == 2:
        return own
    total, mass = to_levels(own) * np.float32(1e-3), np.full(shape, 1e-3, np.float32)
    for frame, view in zip(frames, views, strict=True):
        if frame.pixels.shape[2:] == own.shape[2:]:
            levels = to_levels(frame.pixels[view.crop])
            weight = np.nan_to_num(view.laid_on(shape, view.weight)).clip(0)
            mass += weight
            for channel in range(own.shape[2]):
                total[..., channel] += weight * np.nan_to_num(view.laid_on(shape, levels[..., channel]))
    return total / mass[..., None]
