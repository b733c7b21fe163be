"""The `guided` and `fast` methods. Each returns the fine page, and the scan with the scanner that was fitted to it."""

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Tile, Workers, scaled, tiles
from docsr_cli.inverse.reconcile import reconcile
from docsr_cli.inverse.scan import Scan
from docsr_cli.network.guide import Guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.patches.estimate import estimate_page

MAP_TILE, MAP_HALO = 256, 8  # coarse pixels


def _reconciled(estimate: Plane, scan: Scan, workers: Workers) -> tuple[Plane, Scan]:
    scale = scan.model.scale

    def solve(tile: Tile) -> Plane:
        return reconcile(scan.part(tile.outer), estimate[scaled(tile.outer, scale)])

    return workers.assemble(solve, tiles(scan.pixels.shape, MAP_TILE, MAP_HALO), scale), scan


def fast(pixels: Plane, guide: Guide, workers: Workers) -> tuple[Plane, Scan]:
    """The guide, made to agree with the scan."""
    estimate = guide.restore(pixels, workers.during(0, 0.9))
    return _reconciled(estimate, guide.scan(pixels, estimate), workers.during(0.9, 1))


def guided(pixels: Plane, guide: Guide, builtin: BuiltIn, db: Database | None, workers: Workers) -> tuple[Plane, Scan]:
    """The guide, improved by pruned examples, then made to agree with the scan."""
    return _reconciled(*estimate_page(pixels, guide, builtin, db, workers.during(0, 0.95)), workers.during(0.95, 1))
