"""The best estimate that examples give of a scan: the guide, the page's own letters, then a database."""

from docsr_cli.examples.database import Database
from docsr_cli.examples.guide import Guide
from docsr_cli.examples.search import own_library
from docsr_cli.examples.tally import Tally
from docsr_cli.grid import Plane
from docsr_cli.tiling import Workers


def estimate_page(pixels: Plane, guide: Guide, db: Database | None, workers: Workers) -> tuple[Plane, Tally]:
    """The fine page, and what the last search found."""
    scan, scale, share = guide.scan(pixels), guide.model.scale, 0.7 if db else 1.0
    first = guide.restore(pixels, workers.during(0, 0.55 * share))
    from docsr_cli.examples.refine import backed_by, refine

    blender = guide.builtin.blenders[scale]
    general, tally = refine(scan, first, own_library(first, scale), blender, workers.during(0.55 * share, share))
    if db is None:
        return general, tally
    special, tally = refine(scan, general, db.library, db.blender, workers.during(share, 1))
    return backed_by(general, special, scan, tally.mismatch / db.usual_mismatch), tally
