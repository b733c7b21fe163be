"""Several scans to one sharp page, by any method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from docsr_cli.errors import UsageError
from docsr_cli.image.grid import Plane
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Tile, Workers, tiles
from docsr_cli.multi import alone
from docsr_cli.multi.cameras import cameras_of
from docsr_cli.multi.colours import colours
from docsr_cli.multi.fitting import joined
from docsr_cli.multi.halos import checked_blur
from docsr_cli.multi.joint import joint
from docsr_cli.multi.lettering import lettering
from docsr_cli.multi.omer import published
from docsr_cli.multi.section import Section
from docsr_cli.multi.selection import Roster, select
from docsr_cli.multi.solver import FITTING_ROUNDS, ROUNDS
from docsr_cli.network.guide import Guide, tune_guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.settings import MULTI_METHODS, SINGLE_METHODS, Scanner, check_method
from docsr_cli.single.canvas import Canvas
from docsr_cli.single.prepared import prepare_frames
from docsr_cli.single.upscale import upscale_single

SECTION, SAMPLES = 2400, 5_000_000  # fine pixels a side, and frames' pixels, that are joined at once; they bound memory
HALO = 16  # coarse pixels
ONE_BLUR = 1.35  # times the usual blur; the published methods know one blur, and leave out frames with more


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
    first, stretched = prepare_frames(pages, scanner.over(db.scanner if db else None))
    grey, guide = first.grey, tune_guide(first.grey, builtin.network, first.scanner)
    roster = select(stretched, guide.model, workers.during(0, 0.1))
    workers = workers.during(0.1, 1)
    if len(roster.frames) == 1:
        result = upscale_single(pages[0], builtin, db, scanner=scanner, method=SINGLE_METHODS[0], workers=workers)
        return replace(result, frames=roster.reports())
    cameras = cameras_of(roster.frames, guide, builtin.network, first.scanner)
    letters, rounds = lettering(grey, guide.model.noise), ROUNDS if method == "joint" else FITTING_ROUNDS
    if not first.scanner.tells_blur:
        cameras = checked_blur(roster.frames, grey, cameras, letters, workers.during(0, 0))
    restorer, canvas = _Restorer(method, patch_size, first.scanner, guide, builtin, db), Canvas(first, builtin.network)
    squares = mass = 0.0
    for tile, share in workers.split(_sections(roster, guide.model.scale)):
        while True:  # again without any frame that turns out to be of another page
            section = Section.of(roster.frames, tile.outer, cameras, letters, share.during(0, 0.05))
            fine, section = joined(section, share.during(0.05, 0.55), rounds)
            if roster.admits(section, tile):
                break
        fine, shares = restorer.restore(fine, section, grey[tile.outer], tile, share.during(0.55, 1))
        roster.credit(section, shares)
        for samples, residual in zip(section.samples, section.residuals(fine), strict=True):
            squares, mass = squares + float(np.vdot(residual * samples.weight, residual)), mass + samples.weight.sum()
        canvas.paint(tile, fine, first.levels.undone(colours(section)), share.during(1, 1))
    return replace(canvas.result(cameras.usual, math.sqrt(squares / mass)), frames=roster.reports())


def _sections(roster: Roster, scale: int) -> list[Tile]:
    side = math.sqrt(SAMPLES / sum(max(frame.zoom**2, 1) for frame in roster.frames))
    return tiles(roster.frames[0].pixels.shape, min(SECTION // scale, max(int(side), 12 * HALO)), HALO)


@dataclass(frozen=True)
class _Restorer:
    method: str
    patch_size: int
    scanner: Scanner
    guide: Guide  # of the first frame
    builtin: BuiltIn
    db: Database | None

    def restore(self, fine: Plane, section: Section, grey: Plane, tile: Tile, workers: Workers) -> tuple[Plane, Plane]:
        """The section by the method, from the solver's page and the first frame's pixels, and each frame's share."""
        gain, shares = alone.gain(section), np.array([samples.weight.sum() for samples in section.samples])
        own = alone.own_share(gain) if self.method == "joint" else np.clip(2 - gain / alone.GAINS[0], 0, 1)
        if own.mean() > 0.97:
            own = np.ones_like(own)
        elif self.method == "joint":
            fine = joint(fine, section, self.builtin, self.db, workers.during(0, 0.9))
        else:
            fine, shares = self._published(section, workers.during(0, 0.9))
        steady, guide = alone.steadied(grey, section, self.guide.model.noise), self.guide.within(tile.outer)
        if steady is not grey:
            guide = tune_guide(steady, self.builtin.network, replace(self.scanner, noise=None))
        own = alone.where_worth_it(own, tile.inner)
        return alone.with_first_alone(fine, own, steady, guide, self.builtin, self.db, workers.during(0.9, 1)), shares

    def _published(self, section: Section, workers: Workers) -> tuple[Plane, Plane]:
        limit = ONE_BLUR**2 * section.model.spread
        frames = [replace(s, weight=s.weight * (s.scanner.spread <= limit)) for s in section.samples]
        return published(frames, section.shape, section.model, self.method, self.patch_size, workers)
