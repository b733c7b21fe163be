"""The `joint` method: LMS fusion, restoration against all frames with DTV, then the examples as the prior."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from docsr_cli.examples.builtin import BuiltIn
from docsr_cli.examples.database import Database
from docsr_cli.examples.joiner import restore_joined
from docsr_cli.grid import Plane
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi.fusion import weighted_fusion
from docsr_cli.multi.problem import STAGES, Problem, interpolated
from docsr_cli.multi.realignment import realigned
from docsr_cli.multi.views import Frame
from docsr_cli.multi.weighing import weigh
from docsr_cli.tiling import Window, Workers, extent


def join(frames: Sequence[Frame], window: Window, model: ScanModel, workers: Workers) -> tuple[Plane, Problem]:
    """The section restored from the frames alone, and the weighted, realigned views that it came from."""
    shape = extent(window)
    layers, factors = weigh([frame.view(window, model.noise) for frame in frames], shape, model.noise)
    trust = np.array([frame.trust for frame in frames], np.float32)[:, None, None]
    fine = interpolated(weighted_fusion(layers, factors * trust), model)
    for number, (steps, share) in enumerate(workers.split(STAGES), 1):
        views = [f.view(window, model.noise).weighted_by(factor) for f, factor in zip(frames, factors, strict=True)]
        problem = Problem(views, shape, model)
        fine = problem.solve(fine, share, steps=steps)
        if number < len(STAGES):
            frames = realigned(frames, problem, fine, share.during(1, 1))
    return fine, problem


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
    problem = replace(problem, model=model)
    return fine, problem
