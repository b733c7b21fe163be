"""Aligning candidate patches, pruning those that disagree with the estimate, and letting the rest vote."""

from dataclasses import dataclass

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.inverse.solvers import Votes
from docsr_cli.jit import kernel
from docsr_cli.patches.search import SAMPLES, Library, Patches, find_patches

CANDIDATES = 14  # a location; more find rarer letters, at a proportional cost
SPACING = 2  # fine pixels between locations, at least
ROUNDS = 4  # of pruning; later ones change next to nothing
WEAKEST = 0.15  # a candidate under this share of its location's best weight is dropped, which saves cutting it out
EDGE_VARIANCE = 0.005  # the estimate's own squared error, per squared slope and squared scale
PHASES = 32
_offsets = np.arange(-2, 4) - np.arange(PHASES + 1)[:, None] / PHASES
_lanczos = np.sinc(_offsets) * np.sinc(_offsets / 3)
LANCZOS = (_lanczos / _lanczos.sum(1, keepdims=True)).astype(np.float32)
COUNT = SAMPLES**2
type Planes = tuple[Plane, ...]


@dataclass(frozen=True)
class Poll:
    """What a library says about an estimate."""

    votes: Votes  # with the estimate itself as one weak example, so that no pixel is without any
    coverage: Plane  # the sum of the patch windows at each pixel
    mismatch: float  # how unlike the estimate its best examples are, whatever its contrast


@kernel
def _sample(soft: Plane, y: int, x: int, stride: int, weights: Plane, out: Plane) -> np.float32:
    """Fill `out` with a patch's samples and their two slopes, each less its mean. Returns the samples' mean."""
    for row in range(SAMPLES):
        i = np.uint32(y + stride // 2 + row * stride)
        for column in range(SAMPLES):
            j, n, one = np.uint32(x + stride // 2 + column * stride), row * SAMPLES + column, np.uint32(1)
            out[0, n] = soft[i, j]
            out[1, n] = np.float32(0.5) * (soft[i + one, j] - soft[i - one, j])
            out[2, n] = np.float32(0.5) * (soft[i, j + one] - soft[i, j - one])
    mean = np.float32(0)
    for layer in (2, 1, 0):
        mean = np.float32(0)
        for n in range(COUNT):
            mean += out[layer, n] * weights[n]
        for n in range(COUNT):
            out[layer, n] -= mean
    return mean


@kernel
def _shift(wanted: Plane, found: Plane, weights: Plane, miss: Plane) -> tuple[float, float]:
    """One Lucas-Kanade step that moves `found` onto `wanted`. What still differs goes to `miss`."""
    yy = xx = xy = ty = tx = np.float32(0)
    half = np.float32(0.5)
    for n in range(COUNT):
        gy, gx = half * (wanted[1, n] + found[1, n]), half * (wanted[2, n] + found[2, n])
        gap, w = wanted[0, n] - found[0, n], weights[n]
        yy, xx, xy, ty, tx = yy + w * gy * gy, xx + w * gx * gx, xy + w * gy * gx, ty + w * gy * gap, tx + w * gx * gap
    damping = 0.01 * (yy + xx) + 0.01  # along a straight stroke every shift fits
    a, b = yy + damping, xx + damping
    dy = np.float32(min(max(float((b * ty - xy * tx) / (a * b - xy * xy)), -2.0), 2.0))
    dx = np.float32(min(max(float((a * tx - xy * ty) / (a * b - xy * xy)), -2.0), 2.0))
    for n in range(COUNT):
        moved = half * ((wanted[1, n] + found[1, n]) * dy + (wanted[2, n] + found[2, n]) * dx)
        miss[n] = wanted[0, n] - found[0, n] - moved
    return float(dy), float(dx)


def _compare(wanted: Patches, library: Library, candidates: Plane) -> tuple[Plane, Plane, Plane]:
    """Align every candidate. Returns (y, x, grey offset) of each, their misses' Gram matrices, and slopes."""
    (locations, count, _), shape = candidates.shape, library.shape
    places, gram, slope = (np.zeros((locations, *sides), np.float32) for sides in ((count, 3), (count, count), ()))
    planes, scratch = (wanted.soft, library.soft), np.empty((6 + count, COUNT), np.float32)
    _align(planes, wanted.corners, candidates, shape.stride, shape.sample_weights, scratch, (places, gram, slope))
    return places, gram, slope


@kernel
def _align(
    planes: Planes, corners: Plane, candidates: Plane, stride: int, weights: Plane, scratch: Plane, results: Planes
) -> None:
    (soft, library), (places, gram, slope), (locations, count, _) = planes, results, candidates.shape
    wanted, found, misses = scratch[:3], scratch[3:6], scratch[6:]
    for i in range(locations):
        level = _sample(soft, corners[i, 0], corners[i, 1], stride, weights, wanted)
        for n in range(COUNT):
            slope[i] += weights[n] * (wanted[1, n] ** 2 + wanted[2, n] ** 2)
        for k in range(count):
            y, x = candidates[i, k, 0], candidates[i, k, 1]
            for attempt in range(2):
                own_level = _sample(library, y, x, stride, weights, found)
                dy, dx = _shift(wanted, found, weights, misses[k])
                if attempt or max(abs(dy), abs(dx)) < 0.8:
                    break
                y, x = np.int32(y + round(dy)), np.int32(x + round(dx))
            places[i, k, 0], places[i, k, 1], places[i, k, 2] = y + dy, x + dx, level - own_level
            for other in range(k + 1):
                product = np.float32(0)
                for n in range(COUNT):
                    product += weights[n] * misses[k, n] * misses[other, n]
                gram[i, k, other] = gram[i, other, k] = product


def prune(gram: Plane, variance: Plane, allowed: Plane, rounds: int) -> Plane:
    """Weights w >= 0 that minimise w'(G + diag G + variance I)w - 2 sum w at each location, by coordinate descent.

    G is the Gram matrix of the candidates' misses. A candidate that misses by much, or in the same
    way as a better one, ends at zero; candidates that miss in opposite ways share the weight. The
    best always stays, and the sum of w is the inverse of the variance of their weighted mean.
    """
    weights = np.zeros(allowed.shape, np.float32)
    _descend(gram, variance, allowed, rounds, weights)
    return weights


@kernel
def _descend(gram: Plane, variance: Plane, allowed: Plane, rounds: int, weights: Plane) -> None:
    for i in range(len(gram)):
        for _ in range(rounds):
            for k in range(allowed.shape[1]):
                if allowed[i, k]:
                    pull = np.float32(1) + gram[i, k, k] * weights[i, k]
                    for other in range(allowed.shape[1]):
                        pull -= gram[i, k, other] * weights[i, other]
                    weights[i, k] = max(pull / (2 * gram[i, k, k] + variance[i]), 0)


@kernel
def _cast(
    library: Plane, corners: Plane, places: Plane, weights: Plane, window: Plane, scratch: Planes, sums: Plane
) -> None:
    """Add each weighted candidate, cut out at its sub-pixel place, to `sums`: total, weight and coverage."""
    side, (rows, patch) = len(window), scratch
    for i in range(len(corners)):
        patch[:] = 0
        weight = np.float32(0)
        for k in range(weights.shape[1]):
            w = weights[i, k]
            if w == 0:
                continue
            y, x = int(places[i, k, 0]), int(places[i, k, 1])
            a0, a1, a2, a3, a4, a5 = LANCZOS[int((places[i, k, 0] - y) * PHASES + 0.5)]
            b0, b1, b2, b3, b4, b5 = LANCZOS[int((places[i, k, 1] - x) * PHASES + 0.5)]
            for r in range(side + 5):
                s = library[y - 2 + r, x - 2 : x + side + 3]
                for c in range(side):
                    rows[r, c] = (
                        b0 * s[c] + b1 * s[c + 1] + b2 * s[c + 2] + b3 * s[c + 3] + b4 * s[c + 4] + b5 * s[c + 5]
                    )
            offset = places[i, k, 2]
            for r in range(side):
                for c in range(side):
                    upper = a0 * rows[r, c] + a1 * rows[r + 1, c] + a2 * rows[r + 2, c]
                    patch[r, c] += w * (
                        offset + upper + a3 * rows[r + 3, c] + a4 * rows[r + 4, c] + a5 * rows[r + 5, c]
                    )
            weight += w
        top, left = np.uint32(corners[i, 0]), np.uint32(corners[i, 1])
        for r in range(side):
            for c in range(side):
                at = np.uint32(top + r), np.uint32(left + c)
                sums[0, at[0], at[1]] += window[r, c] * patch[r, c]
                sums[1, at[0], at[1]] += window[r, c] * weight
                sums[2, at[0], at[1]] += window[r, c]


def poll(
    estimate: Plane, library: Library, scale: int, *, origin: tuple[int, int] | None, pruning: bool = True
) -> Poll:
    """The library's votes on each pixel of `estimate`.

    `origin` is where the estimate lies within the library, if it does: a patch is no example of itself.
    """
    shape = library.shape
    wanted = find_patches(estimate, shape, spacing=SPACING)
    candidates = library.candidates(wanted, CANDIDATES)
    places, gram, slope = _compare(wanted, library, candidates)
    allowed = np.ones(candidates.shape[:2], bool)
    if origin is not None:
        apart = np.abs(candidates - (wanted.corners + np.array(origin, np.int32))[:, None])
        allowed = np.maximum(apart[..., 0], apart[..., 1]) > shape.side // 2
    variance = slope * np.float32(EDGE_VARIANCE * scale**2) + 1
    if pruning:
        weights = prune(gram, variance, allowed, ROUNDS) * variance[:, None]
        weights *= weights >= WEAKEST * weights.max(1, initial=0, keepdims=True)
    else:
        weights = (allowed / CANDIDATES).astype(np.float32)
    sums = np.zeros((3, *estimate.shape), np.float32)
    scratch = np.empty((shape.side + 5, shape.side), np.float32), np.empty_like(shape.window)
    _cast(library.fine, wanted.corners, places, weights, shape.window, scratch, sums)
    own, misses = Votes.of(estimate, 0.05), np.einsum("nkk->nk", gram)
    hopeless = slope * shape.stride**2
    best = np.minimum(misses.min(1, where=allowed, initial=np.inf), hopeless)
    return Poll(Votes(sums[0] + own.total, sums[1] + own.weight), sums[2], float(best.sum() / max(variance.sum(), 1)))
