"""Compiled sums over many patches at once, for Datsenko and Elad's method as published."""

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.jit import kernel


@kernel
def add_patches(
    examples: Plane, corners: Plane, chosen: Plane, places: Plane, side: int, total: Plane, weight: Plane
) -> None:
    """Add the chosen patches to each pixel's histogram of values and of counts. The bins divide 256 levels."""
    bins = total.shape[2]
    per_level = np.float32(bins / 256)
    for i in range(len(places)):
        for k in range(chosen.shape[1]):
            if chosen[i, k]:
                for r in range(side):
                    row, y = examples[corners[i, k, 0] + r], np.uint32(places[i, 0] + r)
                    for c in range(side):
                        value = row[np.uint32(corners[i, k, 1] + c)]
                        at = y, np.uint32(places[i, 1] + c), np.uint32(min(max(int(value * per_level), 0), bins - 1))
                        total[at] += value
                        weight[at] += 1


@kernel
def measure_patches(
    examples: Plane, corners: Plane, chosen: Plane, fine: Plane, places: Plane, side: int, squares: Plane
) -> None:
    """Put in `squares` the squared distance of each chosen patch of `examples` from that of `fine` at its place."""
    for i in range(len(places)):
        for k in range(chosen.shape[1]):
            if chosen[i, k]:
                square = np.float32(0)
                for r in range(side):
                    ours = fine[places[i, 0] + r, places[i, 1] :]
                    theirs = examples[corners[i, k, 0] + r, corners[i, k, 1] :]
                    for c in range(side):
                        square += (ours[c] - theirs[c]) ** 2
                squares[i, k] = square


@kernel
def measure_vectors(vectors: Plane, found: Plane, wanted: Plane, squares: Plane) -> None:
    """Put in `squares` the squared distance of each wanted vector from each of the `vectors` found for it."""
    for i in range(len(found)):
        for k in range(found.shape[1]):
            square = np.float32(0)
            for n in range(wanted.shape[1]):
                square += (vectors[found[i, k], n] - wanted[i, n]) ** 2
            squares[i, k] = square
