"""Using a database only as far as it suits the page, so that one from other print does no harm."""

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, enlarge, local_mean
from docsr_cli.image.levels import Levels, ink_and_paper
from docsr_cli.image.tiling import Workers, tiles
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.scan import Scan
from docsr_cli.patches.database import SHEET, Database
from docsr_cli.patches.refine import refine
from docsr_cli.patches.search import Library
from docsr_cli.patches.voting import poll

SAMPLE, SAMPLE_SHEETS = 640, 6  # fine pixels a side of the page, and sheets of the database, that are compared
# The ratios at which trust in a database starts to fall, and is gone. Its mismatch with the page is taken over
# its mismatch with its own print, and over the page's with itself; its estimate's misfit over the general one's.
STRANGE_PRINT, STRANGER_THAN_ITSELF, WORSE_FIT = (1.8, 2.5), (1.65, 2.1), (1.2, 1.8)
LEAST_OWN_MISMATCH = 0.6  # added, since a page of identical letters matches itself better than any other can


def match_database(fine: Plane, model: ScanModel, db: Database) -> tuple[Levels, float]:
    """The levels that give an estimate the database's ink and paper, and from 0 to 1 whether it is that print."""
    parts = (fine[tile.core] for tile in tiles(fine.shape, SAMPLE, 0))
    sample, sheets = (
        max(parts, key=lambda part: np.abs(np.diff(part[::8])).sum()),
        db.library.fine[: SAMPLE_SHEETS * SHEET],
    )
    levels = Levels.between(*(ink_and_paper(model.forward(plane)) for plane in (sample, sheets)))
    sample = np.clip(levels.stretched(sample), 0, WHITE)
    theirs = poll(sample, db.library, db.scale, origin=None).mismatch
    own = poll(sample, Library(sample, db.library.shape), db.scale, origin=(0, 0)).mismatch + LEAST_OWN_MISMATCH
    trust = np.interp(theirs / db.usual_mismatch, STRANGE_PRINT, (1, 0))
    return levels, float(trust * np.interp(theirs / own, STRANGER_THAN_ITSELF, (1, 0)))


def with_database(scan: Scan, general: Plane, db: Database, workers: Workers) -> Plane:
    """The estimate `general`, improved by a database, except where that explains the scan worse."""
    levels, trust = match_database(general, scan.model, db)
    if not trust:
        return general
    change = levels.change(general, lambda fine: refine(scan.stretched(levels), fine, db.library, db.blender, workers))
    general_miss, special_miss = (local_mean(scan.disagreement(fine) ** 2, 5) for fine in (general, general + change))
    share = trust * np.interp(special_miss / np.maximum(general_miss, scan.variance), WORSE_FIT, (1, 0))
    return general + change * enlarge(share.astype(np.float32), scan.model.scale, cv2.INTER_LINEAR)
