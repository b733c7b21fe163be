"""What each stage of `joint` adds, on sharp pages that are rescanned and photographed in simulation."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from PIL import Image

from docsr_cli import upscale_multi, upscale_single
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.variation import directional_weights
from docsr_cli.multi import restoration, solver, upscale
from docsr_cli.multi.fusion import Fusion
from tools.rescans import Shot, rescan
from tools.tables import print_table, squared_error

SCALE, SIDE = 3, 540
UNEQUAL = [(0.4, 3), (0.4, 10), (0.6, 5), (0.4, 3), (0.5, 12), (0.3, 6)]  # blur and noise
SHOTS = [
    Shot(),
    Shot(1.3, 8, 0.06, 0.004, 0.2, shadow=0.5, seed=1),
    Shot(0.85, -95, 0.04, 0.006, 0.1, glare=0.5, seed=2),
    Shot(1, 170, 0.08, 0.003, 0.1, blur=0.6, noise=6, seed=3),
    Shot(1.1, -20, 0.05, 0.003, 0.2, seed=4),
]
SETS: dict[str, Callable[[Plane], list[Plane]]] = {
    "equal rescans": lambda sharp: [rescan(sharp, ScanModel(SCALE, 0.4, 4), k) for k in range(6)],
    "unequal rescans": lambda sharp: [rescan(sharp, ScanModel(SCALE, *each), k) for k, each in enumerate(UNEQUAL)],
    "photographs": lambda sharp: [shot.of(sharp, SCALE) for shot in SHOTS],
}


def equal_weights() -> AbstractContextManager:
    return patch.object(restoration, "lms_weights", lambda residuals: [np.ones_like(each) for each in residuals])


def plain_tv(factor: float = 1) -> AbstractContextManager:
    """The same weight in every direction, at `factor` times the strength."""
    return patch.object(solver, "directional_weights", lambda fine, w: directional_weights(0 * fine, factor * w))


def without_solver() -> AbstractContextManager:
    return patch.object(restoration, "GAINS", (1e9, 2e9))


def without_votes() -> AbstractContextManager:
    return patch.object(restoration, "vote", lambda fine, *rest: fine)


def solver_only() -> AbstractContextManager:
    def solve(fusion: Fusion, model: ScanModel, *rest: object) -> tuple[Plane, Plane]:
        return restoration.join(fusion.layers, model, Workers())[0], np.ones(len(fusion.layers))

    return patch.object(upscale, "restore", solve)


def solved(frames: Sequence[Plane], scanner: ScanModel) -> Plane:
    """The solver's page for frames of about this scanner. The neural network has no part in it."""
    with solver_only():
        return upscale_multi(frames, scale=scanner.scale, blur=scanner.blur, noise=scanner.noise)


STAGES: dict[str, Callable[[], list[AbstractContextManager]]] = {
    "the fused restored frames": lambda: [without_solver(), without_votes()],
    "+ the solver and its network": lambda: [without_votes()],
    "+ own letters (`joint`)": lambda: [],
    "`joint` with equal weights": lambda: [equal_weights()],
    "`joint` with plain TV": lambda: [plain_tv()],
}


def shares(sharp: Plane, frames: list[Plane]) -> list[float]:
    """Each stage's error over that of `upscale-single` on the first frame."""
    errors = []
    for changes in STAGES.values():
        with ExitStack() as stack:
            for change in changes():
                stack.enter_context(change)
            errors.append(squared_error(upscale_multi(frames, scale=SCALE), sharp))
    return list(np.array(errors) / squared_error(upscale_single(frames[0], scale=SCALE), sharp))


def middle_of(path: Path) -> Plane:
    page = np.asarray(Image.open(path).convert("L"), np.float32)
    rows, columns = (min(side, SIDE) // SCALE * SCALE for side in page.shape)
    return page[(len(page) - rows) // 2 :, (page.shape[1] - columns) // 2 :][:rows, :columns]


@click.command(help=__doc__)
@click.argument("pages", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(pages: tuple[Path, ...]) -> None:
    sharps = [middle_of(path) for path in pages]
    columns = [np.exp(np.log([shares(sharp, take(sharp)) for sharp in sharps]).mean(0)) for take in SETS.values()]
    print_table(["stage", *SETS], ([name, *(f"{c[k]:.3f}" for c in columns)] for k, name in enumerate(STAGES)))


if __name__ == "__main__":
    main()
