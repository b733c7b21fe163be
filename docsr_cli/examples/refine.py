"""Improving an estimate with examples: first the page's own repeated letters, then a database."""

import numpy as np

from docsr_cli.examples.blender import Blender, Lesson, blocks, features
from docsr_cli.examples.search import Library
from docsr_cli.examples.voting import Poll, poll
from docsr_cli.grid import WHITE, Plane, enlarge, local_mean
from docsr_cli.inverse.scan import Scan
from docsr_cli.tiling import Tile, Workers, scaled, tiles

TILE, HALO = 840, 48  # fine pixels; the halo holds every patch that touches the tile, with its margin


def _say(polled: Poll, scale: int) -> Plane:
    """How much say the examples have at each coarse pixel. It fades out where the last patch ends."""
    return np.minimum(polled.coverage[scale // 2 :: scale, scale // 2 :: scale] * 5, 1)


def lesson(scan: Scan, estimate: Plane, sharp: Plane, library: Library, origin: tuple[int, int]) -> Lesson:
    """What a blender should make of the library's votes on this scan of the known page `sharp`."""
    scale = scan.model.scale
    polled = poll(estimate, library, scale, origin=origin)
    where = _say(polled, scale) > 0.1
    return Lesson(
        features(scan, estimate, polled.votes, where), blocks(sharp - estimate, scale)[where].reshape(-1, scale**2)
    )


def refine(scan: Scan, estimate: Plane, library: Library, blender: Blender, workers: Workers) -> tuple[Plane, Plane]:
    """Search, prune, vote and blend. Returns the better estimate, and the tally of `Poll`."""
    scale, tallies = scan.model.scale, {}

    def improve(tile: Tile) -> Plane:
        rows, columns = scaled(tile.outer, scale)
        part = estimate[rows, columns].copy()
        polled = poll(part, library, scale, origin=(rows.start, columns.start) if library.fine is estimate else None)
        tallies[rows.start, columns.start] = polled.tally
        say, where = _say(polled, scale), np.zeros(scan.pixels[tile.outer].shape, bool)
        where[tile.inner] = say[tile.inner] > 0.1
        if where.any():
            corrections = blender.corrections(features(scan.part(tile.outer), part, polled.votes, where))
            blocks(part, scale)[where] += (corrections * say[where][:, None]).reshape(-1, scale, scale)
        return np.clip(part, 0, WHITE, out=part)

    refined = workers.assemble(improve, tiles(scan.pixels.shape, TILE // scale, HALO // scale), scale)
    return refined, np.sum([tallies[corner] for corner in sorted(tallies)], 0)


def backed_by(general: Plane, special: Plane, scan: Scan) -> Plane:
    """A database's estimate `special`, except where the general one explains the scan better."""
    general_miss, special_miss = (local_mean(scan.disagreement(fine) ** 2, 5) for fine in (general, special))
    worse = special_miss / np.maximum(general_miss, scan.variance)
    trust = np.clip((1.8 - worse) / 0.6, 0, 1)
    return general + (special - general) * np.clip(enlarge(trust, scan.model.scale), 0, 1)
