"""The `joint` method: LMS fusion, restoration against all frames with DTV, then the examples as the prior."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.image.colour import luminance
from docsr_cli.image.grid import Plane, enlarge
from docsr_cli.image.tiling import Window, Workers, extent
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import MODEL_ERROR
from docsr_cli.multi.fusion import weighted_fusion
from docsr_cli.multi.problem import STAGES, Problem
from docsr_cli.multi.realignment import realigned
from docsr_cli.multi.views import Frame
from docsr_cli.multi.weighing import weigh
from docsr_cli.network.guide import tune_guide
from docsr_cli.network.joined import restore_joined
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.patches.estimate import estimate_page
from docsr_cli.patches.refine import follow_votes
from docsr_cli.patches.search import own_library
from docsr_cli.settings import SCALES, Scanner

OWN_SHARE, DATABASE_SHARE = 0.5, 0.7  # how far to follow the votes of the page's own letters, and of a database
DOUBT = 80.0  # the examples' squared error; more leans on the frames and lets their noise back in
LAST_STEPS, LAST_SMOOTHING = 5, 0.1
FEW_FRAMES = 3.5  # below this depth, the estimate from the first frame alone still adds to the joined one


def join(frames: Sequence[Frame], window: Window, model: ScanModel, workers: Workers) -> tuple[Plane, Problem]:
    """The section restored from the frames alone, and the weighted, realigned views that it came from."""
    shape = extent(window)
    layers, factors = weigh([frame.view(window, model.noise) for frame in frames], shape, model.noise)
    trust = np.array([frame.trust for frame in frames], np.float32)[:, None, None]
    fused = weighted_fusion(layers, factors * trust)
    fine = model.interpolate(fused)
    for number, (steps, share) in enumerate(workers.split(STAGES), 1):
        views = [f.view(window, model.noise).weighted_by(factor) for f, factor in zip(frames, factors, strict=True)]
        problem = Problem([view.levelled_to(fused) for view in views], shape, model)
        fine = problem.solve(fine, share, steps=steps)
        if number < len(STAGES):
            frames = realigned(frames, problem, fine, share.during(1, 1))
    return fine, problem


def _with_first_alone(
    fine: Plane, first: Frame, window: Window, problem: Problem, builtin: BuiltIn, db: Database | None, workers: Workers
) -> Plane:
    """`fine`, mixed with what `upscale-single` makes of the first frame, by that frame's share of the evidence."""
    grey, model, view = luminance(first.pixels[window]), problem.model, problem.views[0]
    blur = None if model.kernel else model.blur
    guide = tune_guide(grey, builtin.guide, Scanner(model.scale, blur, model.noise, model.kernel))
    alone, _ = estimate_page(grey, guide, builtin, db, workers)
    share = np.nan_to_num(view.laid_on(problem.shape, view.weight)).clip(0, 1) / max(problem.depth, 1) ** 0.7
    return fine + (alone - fine) * enlarge(share, model.scale, cv2.INTER_LINEAR)


def joint(
    frames: Sequence[Frame],
    window: Window,
    model: ScanModel,
    builtin: BuiltIn,
    db: Database | None,
    workers: Workers,
    *,
    blur_told: bool,
) -> tuple[Plane, Problem]:
    """The fine luminance of a section, and the problem that it solves."""
    joined, problem = join(frames, window, model, workers.during(0, 0.6))
    fine, model = restore_joined(
        joined, model, problem.depth, builtin.joiner, workers.during(0.6, 0.8), blur_told=blur_told
    )
    fine = follow_votes(fine, own_library(fine, min(SCALES)), OWN_SHARE, workers.during(0.8, 0.9))
    if db:
        fine = follow_votes(fine, db.library, DATABASE_SHARE, workers.during(0.9, 0.9))
    if problem.depth < FEW_FRAMES:
        fine = _with_first_alone(fine, frames[0], window, problem, builtin, db, workers.during(0.9, 0.9))
    problem, pull = replace(problem, model=model), (model.noise**2 + MODEL_ERROR**2) / DOUBT
    return problem.solve(fine, workers.during(0.9, 1), steps=LAST_STEPS, smoothing=LAST_SMOOTHING, pull=pull), problem
