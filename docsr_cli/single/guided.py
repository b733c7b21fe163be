"""The `guided` and `fast` methods."""

from docsr_cli.image.grid import Plane
from docsr_cli.image.result import PruningStep
from docsr_cli.image.tiling import Tile, Workers, scaled, tiles
from docsr_cli.inverse.scan import Scan
from docsr_cli.network.guide import Guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.patches.estimate import estimate_page

Restored = tuple[Plane, tuple[PruningStep, ...]]
TILE, HALO = 256, 8  # coarse pixels, for the MAP step


def _reconciled(scan: Scan, estimate: Plane, workers: Workers) -> Plane:
    scale = scan.model.scale

    def solve(tile: Tile) -> Plane:
        return scan.part(tile.outer).reconcile(estimate[scaled(tile.outer, scale)])

    return workers.assemble(solve, tiles(scan.pixels.shape, TILE, HALO), scale)


def fast(pixels: Plane, guide: Guide, workers: Workers) -> Restored:
    """The guide, made to agree with the scan."""
    return _reconciled(guide.scan(pixels), guide.restore(pixels, workers.during(0, 0.9)), workers.during(0.9, 1)), ()


def guided(pixels: Plane, guide: Guide, builtin: BuiltIn, db: Database | None, workers: Workers) -> Restored:
    """The guide, improved by pruned examples, then made to agree with the scan."""
    estimate, statistics = estimate_page(pixels, guide, builtin, db, workers.during(0, 0.95))
    return _reconciled(guide.scan(pixels), estimate, workers.during(0.95, 1)), statistics.pruning
