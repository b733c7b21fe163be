"""The `joint` method: restoration against all frames, then the neural network and the examples as the prior."""

import math
from dataclasses import replace

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.scan import MODEL_ERROR
from docsr_cli.multi.cameras import Cameras
from docsr_cli.multi.frames import as_one_scanner
from docsr_cli.multi.section import Section
from docsr_cli.multi.solver import solve
from docsr_cli.network.joined import restore_joined
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.patches.matching import match_database
from docsr_cli.patches.refine import follow_votes
from docsr_cli.patches.search import own_library

OWN_SHARE, DATABASE_SHARE = 0.65, 0.7  # how far to follow the votes of the page's own letters, and of a database
VOTING_SCALE = 2  # the examples' patches are sized as for one scan at this scale
PRIOR_VARIANCE = 50.0  # the examples' squared error; more leans on the frames and lets their noise back in
LAST_STEPS, LAST_SMOOTHING = 3, 0.1


def drawn(joined: Plane, section: Section, builtin: BuiltIn, workers: Workers) -> tuple[Plane, Cameras]:
    """The page as print is known to look, and the cameras with the blur that it suggests."""
    cameras, (assumed, depth) = section.cameras, as_one_scanner(section.samples, section.model, section.shape)
    fine, seen = restore_joined(joined, assumed, depth, builtin.network, workers, blur_told=cameras.knows_blur)
    if cameras.knows_blur:
        return fine, cameras
    return fine, cameras.with_blur(math.sqrt(max(cameras.usual.blur**2 + seen.blur**2 - assumed.blur**2, 0)))


def voted(fine: Plane, section: Section, db: Database | None, workers: Workers) -> Plane:
    """The page, moved towards its own repeated letters and then towards a database's."""
    if section.cameras.bilevel:  # thresholding leaves too little evidence to tell a letter from a similar one
        return fine
    fine = follow_votes(fine, own_library(fine, VOTING_SCALE), OWN_SHARE, workers.during(0, 0.5 if db else 1))
    if db is None:
        return fine
    levels, trust = match_database(fine, section.model, db)
    return fine + levels.change(
        fine, lambda f: follow_votes(f, db.library, trust * DATABASE_SHARE, workers.during(0.5, 1))
    )


def reconciled(fine: Plane, section: Section, cameras: Cameras, workers: Workers) -> Plane:
    """The MAP page against all frames, with `fine` as the prior's mean."""
    model = cameras.usual
    frames = [replace(layer.samples, scanner=cameras.scanners[layer.frame.number]) for layer in section.layers]
    pull = (model.noise**2 + MODEL_ERROR**2) / PRIOR_VARIANCE
    return solve(frames, model, fine, workers, steps=LAST_STEPS, smoothing=LAST_SMOOTHING, pull=pull)


def joint(joined: Plane, section: Section, builtin: BuiltIn, db: Database | None, workers: Workers) -> Plane:
    """From the solver's page to the finished one."""
    fine, cameras = drawn(joined, section, builtin, workers.during(0, 0.65))
    fine = voted(fine, section, db, workers.during(0.65, 0.85))
    return reconciled(fine, section, cameras, workers.during(0.85, 1))
