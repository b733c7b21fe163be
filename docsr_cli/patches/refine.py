"""Improving an estimate with examples: first the page's own repeated letters, then a database."""

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, enlarge, local_mean
from docsr_cli.image.tiling import Tile, Window, Workers, extent, scaled, tiles
from docsr_cli.inverse.scan import Scan
from docsr_cli.patches.blender import Blender, Lesson, blocks, features
from docsr_cli.patches.search import Library
from docsr_cli.patches.statistics import SearchStatistics
from docsr_cli.patches.voting import Poll, poll
from docsr_cli.settings import SCALES

TILE, HALO = 840, 48  # fine pixels; the halo holds every patch that touches the tile, with its margin
WORSE_FIT, STRANGE_PRINT = (1.2, 1.8), (1.5, 2.4)  # the ratios at which trust in a database starts to fall, and is gone


def _say(polled: Poll, scale: int) -> Plane:
    """How much say the examples have at each coarse pixel. It fades out where the last patch ends."""
    return np.minimum(polled.coverage[scale // 2 :: scale, scale // 2 :: scale] * 5, 1)


def lesson(scan: Scan, estimate: Plane, sharp: Plane, library: Library, origin: tuple[int, int]) -> Lesson:
    """What a blender should make of the library's votes on this scan of the known page `sharp`."""
    scale = scan.model.scale
    polled = poll(estimate, library, scale, origin=origin)
    where = _say(polled, scale) > 0.1
    corrections = blocks(sharp - estimate, scale)[where].reshape(-1, scale**2)
    return Lesson(features(scan, estimate, polled.votes, where), corrections, polled.statistics.mismatch)


def _polled_part(estimate: Plane, window: Window, library: Library, scale: int) -> tuple[Plane, Poll]:
    """A copy of a part of the estimate, and the library's votes on it."""
    part, own = estimate[window].copy(), library.fine is estimate
    return part, poll(part, library, scale, origin=(window[0].start, window[1].start) if own else None)


def refine(
    scan: Scan, estimate: Plane, library: Library, blender: Blender, workers: Workers
) -> tuple[Plane, SearchStatistics]:
    """Search, prune, vote and blend. Returns the better estimate, and what the search found."""
    scale, per_tile = scan.model.scale, []

    def improve(tile: Tile) -> Plane:
        part, polled = _polled_part(estimate, scaled(tile.outer, scale), library, scale)
        per_tile.append(polled.statistics)
        say, where = _say(polled, scale), np.zeros(extent(tile.outer), bool)
        where[tile.inner] = say[tile.inner] > 0.1
        if where.any():
            corrections = blender.corrections(features(scan.part(tile.outer), part, polled.votes, where))
            blocks(part, scale)[where] += (corrections * say[where][:, None]).reshape(-1, scale, scale)
        return np.clip(part, 0, WHITE, out=part)

    refined = workers.assemble(improve, tiles(scan.pixels.shape, TILE // scale, HALO // scale), scale)
    return refined, SearchStatistics.total(per_tile)


def follow_votes(estimate: Plane, library: Library, share: float, workers: Workers) -> Plane:
    """For an estimate that has no single scan to blend by: go up to `share` of the way to confident votes."""

    def improve(tile: Tile) -> Plane:
        part, polled = _polled_part(estimate, tile.outer, library, min(SCALES))
        return part + share * (polled.votes.total - polled.votes.weight * part) / (polled.votes.weight + 0.7)

    return workers.assemble(improve, tiles(estimate.shape, TILE, HALO), 1)


def backed_by(general: Plane, special: Plane, scan: Scan, strangeness: float) -> Plane:
    """A database's estimate `special`, falling back on the general one where that is more credible.

    It falls back all over when the database matches the page `strangeness` times worse than it matches
    its own print, and locally wherever the general estimate explains the scan better.
    """
    general_miss, special_miss = (local_mean(scan.disagreement(fine) ** 2, 5) for fine in (general, special))
    worse = special_miss / np.maximum(general_miss, scan.variance)
    trust = np.interp(worse, WORSE_FIT, (1, 0)) * np.interp(strangeness, STRANGE_PRINT, (1, 0))
    return general + (special - general) * enlarge(trust.astype(np.float32), scan.model.scale, cv2.INTER_LINEAR)
