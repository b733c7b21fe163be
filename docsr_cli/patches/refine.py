"""Improving an estimate with examples, whether the page's own repeated letters or a database's."""

import numpy as np

from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.tiling import Tile, Window, Workers, extent, scaled, tiles
from docsr_cli.inverse.scan import Scan
from docsr_cli.jit import kernel
from docsr_cli.patches.blender import Blender, Lesson
from docsr_cli.patches.features import Features
from docsr_cli.patches.search import Library
from docsr_cli.patches.voting import Poll, poll
from docsr_cli.settings import SCALES

TILE, HALO = 840, 48  # fine pixels; the halo holds every patch that touches the tile, with its margin
CHUNK = 1024  # coarse pixels that are blended at once; more fall out of the cache


def _blocks(fine: Plane, scale: int) -> Plane:
    """A view of the fine plane with one scale x scale block at each coarse position."""
    return fine.reshape(len(fine) // scale, scale, -1, scale).transpose(0, 2, 1, 3)


@kernel
def _add_blocks(fine: Plane, rows: Plane, columns: Plane, blocks: Plane, share: Plane) -> None:
    """Add a share of each flat block to the fine pixels of its coarse pixel."""
    scale = len(fine) // len(share)
    for n in range(len(rows)):
        y, x = rows[n], columns[n]
        for r in range(scale):
            for c in range(scale):
                fine[y * scale + r, x * scale + c] += blocks[n, r * scale + c] * share[y, x]


def _say(polled: Poll, scale: int) -> Plane:
    """How much say the examples have at each coarse pixel. It fades out where the last patch ends."""
    return np.minimum(polled.coverage[scale // 2 :: scale, scale // 2 :: scale] * 5, 1)


def lesson(scan: Scan, estimate: Plane, sharp: Plane, library: Library, origin: tuple[int, int]) -> Lesson:
    """What a blender should make of the library's votes on this scan of the known page `sharp`."""
    scale = scan.model.scale
    polled = poll(estimate, library, scale, origin=origin)
    where = _say(polled, scale) > 0.1
    corrections = _blocks(sharp - estimate, scale)[where].reshape(-1, scale**2)
    return Lesson(Features(scan, estimate, polled.votes).at(*np.nonzero(where)), corrections, polled.mismatch)


def _polled_part(estimate: Plane, window: Window, library: Library, scale: int) -> tuple[Plane, Poll]:
    """A copy of a part of the estimate, and the library's votes on it."""
    part, own = estimate[window].copy(), library.fine is estimate
    return part, poll(part, library, scale, origin=(window[0].start, window[1].start) if own else None)


def refine(scan: Scan, estimate: Plane, library: Library, blender: Blender, workers: Workers) -> Plane:
    """Search, prune, vote and blend."""
    scale = scan.model.scale

    def improve(tile: Tile) -> Plane:
        part, polled = _polled_part(estimate, scaled(tile.outer, scale), library, scale)
        say, where = _say(polled, scale), np.zeros(extent(tile.outer), bool)
        where[tile.inner] = say[tile.inner] > 0.1
        if where.any():
            features, places = Features(scan.part(tile.outer), part, polled.votes), np.array(np.nonzero(where))
            chunks = np.array_split(places, places.shape[1] // CHUNK + 1, 1)
            corrections = np.concatenate([blender.corrections(features.at(*chunk)) for chunk in chunks])
            _add_blocks(part, *places, corrections, say)
        return np.clip(part, 0, WHITE, out=part)

    return workers.assemble(improve, tiles(scan.pixels.shape, TILE // scale, HALO // scale), scale)


def follow_votes(estimate: Plane, library: Library, share: float, workers: Workers) -> Plane:
    """For an estimate that has no single scan to blend by: go up to `share` of the way to confident votes."""

    def improve(tile: Tile) -> Plane:
        part, polled = _polled_part(estimate, tile.outer, library, min(SCALES))
        return part + share * (polled.votes.total - polled.votes.weight * part) / (polled.votes.weight + 0.7)

    return workers.assemble(improve, tiles(estimate.shape, TILE, HALO), 1)
