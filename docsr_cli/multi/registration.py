"""Laying a frame over the first: phase correlation, then pyramidal Lucas-Kanade, then exposure."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, inside, local_mean, smooth
from docsr_cli.inverse.warp import sample
from docsr_cli.multi.motion import Axes, Motion

SEARCH_SIDE = 400  # pixels a side at which the first alignment is searched
TURNS = (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8, -8)  # degrees tried
SURE_PEAK = 0.35  # a phase correlation this high ends the search
FLEXIBLE = 0.3  # stiffness of the final steps; lower follows a bent page more closely, and noise too
LEAST_OVERLAP = 0.2  # the share of a frame that must lie on the first
MOST_POINTS = 1_500_000  # that one step looks at; larger frames are thinned


@dataclass(frozen=True)
class Exposure:
    """Takes a frame's grey levels to the first frame's: a gain that varies gently across it, and an offset."""

    gains: Plane  # of the terms of `_terms`
    offset: float = 0.0

    def gain(self, shape: tuple[int, ...], axes: Axes) -> Plane:
        return np.tensordot(self.gains, _terms(shape, axes), 1)


SAME_EXPOSURE = Exposure(np.eye(6, dtype=np.float32)[0])


@dataclass(frozen=True)
class Match:
    motion: Motion
    exposure: Exposure = SAME_EXPOSURE
    likeness: float = 1.0  # the correlation of its print with the first frame's
    sharpness: float = 1.0  # the amplitude of its fine detail over the first frame's
    noise: float = 0.0  # the sigma that it and the first frame share between them, from where both are flat


def _terms(shape: tuple[int, ...], axes: Axes) -> Plane:
    """A quadratic across the frame: enough for uneven light, and too stiff to follow a smudge."""
    y, x = np.meshgrid(*(np.float32(2 * at / side - 1) for at, side in zip(axes, shape, strict=True)), indexing="ij")
    return np.stack([np.ones_like(y), y, x, y * y, y * x, x * x])


def _detail(plane: Plane) -> Plane:
    """The print without the paper and its lighting."""
    return smooth(plane, 0.8) - local_mean(plane, 9)


def softening(plane: Plane) -> Plane:
    """What more blur would add. As a free term of a fit, it keeps a difference in blur out of the gain."""
    return smooth(plane, 1) - plane


def slopes_of(plane: Plane) -> Plane:
    """The derivatives down and to the right, by central differences."""
    return np.stack([cv2.Sobel(plane, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (0, 1)])


def _agreement_weights(miss: Plane, valid: Plane) -> Plane:
    """Low where a neighbourhood misses by far more than is usual, as under a smudge."""
    energy = local_mean(miss * miss * valid, 7)
    usual = float(np.percentile(energy[valid][::3], 70)) + 1e-2 if valid.any() else 1.0
    return valid / (1 + (energy / (6 * usual)) ** 2)


def _first_alignment(first: Plane, frame: Plane) -> Plane:
    """The turn and shift with the highest phase correlation, as a 2 x 3 matrix on (y, x, 1)."""
    side = tuple(
        cv2.getOptimalDFTSize(int(1.25 * max(pair)) + 1) for pair in zip(first.shape, frame.shape, strict=True)
    )

    def spectrum(plane: Plane, matrix: Plane) -> Plane:
        return np.fft.rfft2(cv2.warpAffine(plane, matrix[::-1][:, [1, 0, 2]], side[::-1]))

    wanted, centre = spectrum(first, np.eye(2, 3)), (np.array(frame.shape) - 1) / 2
    best, answer = -1.0, np.eye(2, 3)
    for angle in np.radians(TURNS):
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        matrix = np.c_[turn, centre - turn @ centre]
        cross = wanted * spectrum(frame, matrix).conj()
        whitened = cross / (np.abs(cross) + 0.3 * np.abs(cross).mean() + 1e-9)
        surface = np.fft.irfft2(whitened, side) / (np.abs(whitened).mean() + 1e-9)
        if surface.max() > best:
            best, peak = float(surface.max()), np.array(np.unravel_index(surface.argmax(), side))
            matrix[:, 2] += (peak + np.array(side) // 2) % side - np.array(side) // 2
            answer = matrix
        if best > SURE_PEAK:
            break
    return answer


def _follow(motion: Motion, first: Plane, frame: Plane, step_px: int, stiffnesses: list[float]) -> Motion:
    """Lucas-Kanade steps on one level of the pyramid, whose pixels are `step_px` of the frame's."""
    thin = math.ceil(math.sqrt(frame.size / MOST_POINTS))
    axes = np.arange(0, frame.shape[0], thin) * step_px, np.arange(0, frame.shape[1], thin) * step_px
    seen = frame[::thin, ::thin]
    slopes = slopes_of(frame)[:, ::thin, ::thin] / step_px
    core = np.zeros(frame.shape, bool)
    core[2:-2, 2:-2] = True
    for stiffness in stiffnesses:
        y, x = motion.at(axes) / step_px
        expected, valid = sample(first, y, x), inside(y, x, first.shape, margin=2) & core[::thin, ::thin]
        gain = math.sqrt((np.vdot(expected * valid, expected) + 1e-3) / (np.vdot(seen * valid, seen) + 1e-3))
        miss = gain * seen - expected
        motion = motion.stepped(axes, gain * slopes, miss, _agreement_weights(miss, valid), stiffness)
    return motion


def _exposure(frame: Plane, expected: Plane, valid: Plane) -> Exposure:
    """The gain and offset that fit best, smudges aside. Both are smoothed first, so that blur does not count."""
    thin = max(int(math.sqrt(frame.size / 20_000)), 1)
    axes = np.arange(0, frame.shape[0], thin), np.arange(0, frame.shape[1], thin)
    chosen = cv2.erode(valid.view(np.uint8), np.ones((9, 9), np.uint8))[::thin, ::thin] > 0
    if not chosen.any():
        return SAME_EXPOSURE
    smoothed = smooth(frame, 2), smooth(expected, 2)
    ours, theirs, softer = (
        plane[::thin, ::thin][chosen].astype(float) for plane in (*smoothed, softening(smoothed[0]))
    )
    design = np.c_[(_terms(frame.shape, axes)[:, chosen] * ours).T, np.ones(len(ours)), softer]
    fit = np.r_[np.median(theirs + 1) / np.median(ours + 1), np.zeros(7)]
    ridge, plain = np.diag([1e-3, *[20] * 5, 1e-4, 1e-2]) * len(ours), fit.copy()
    for _ in range(8):
        miss = theirs - design @ fit
        weighted = design.T / (1 + (miss / (3 * np.median(np.abs(miss)) + 0.5)) ** 2) ** 2
        fit = np.linalg.solve(weighted @ design + ridge, weighted @ theirs + ridge @ plain)
    return Exposure(fit[:6].astype(np.float32), float(fit[6]))


def _twist(plane: Plane) -> Plane:
    """The mixed derivative. It sees letters, and is blind to the rules and staves that different pages share."""
    return cv2.Sobel(smooth(plane, 1.2), -1, 1, 1)


def _marks(twist: Plane, noise: float) -> Plane:
    return np.abs(twist) > 1.2 * noise + 1


def _is_blank(plane: Plane, noise: float) -> bool:
    return bool(_marks(_twist(plane), noise).sum() < 12 + plane.size / 5000)


def _likeness(frame: Plane, expected: Plane, valid: Plane, noise: float) -> float:
    """The correlation of a frame's print with the first frame's, where they overlap."""
    a, b = _twist(frame), _twist(expected)
    marked = valid & (_marks(a, noise) | _marks(b, noise))
    if valid.mean() < LEAST_OVERLAP or not marked.any():
        return 0.0
    limit = np.percentile(np.abs(b[marked]), 80) + 1  # so that the rim of a thumb does not outvote the print
    a, b = np.clip(a[marked], -limit, limit), np.clip(b[marked], -limit, limit)
    return float(a @ b / math.sqrt((a @ a + 1e-6) * (b @ b + 1e-6)))


def _noise(frame: Plane, expected: Plane, valid: Plane) -> float:
    """From the difference of two frames, which shows what a camera's own smoothing hides in one."""
    if valid.sum() < 100:
        return 0.0
    miss, busy = (frame - expected)[valid], local_mean(np.abs(_detail(frame + expected)), 5)[valid]
    return 1.48 * float(np.median(np.abs(miss[busy <= np.median(busy)]))) / 1.3  # interpolation smooths one of the two


def _fine_energy(plane: Plane) -> Plane:
    """The local power of the detail that blur takes first. It is smooth, so interpolating it loses none."""
    return smooth((smooth(plane, 0.7) - smooth(plane, 1.4)) ** 2, 2)


def register(first: Plane, frame: Plane, noise: float) -> Match:
    """How `frame` lies on `first`, and how well the two agree there."""
    if _is_blank(first, noise) and _is_blank(frame, noise):
        return Match(Motion.affine(frame.shape, np.eye(2, 3)))
    pyramid = [(first, frame)]
    while max(pyramid[-1][0].shape) > SEARCH_SIDE or (len(pyramid) == 1 and min(first.shape) >= 96):
        pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
    details = [(_detail(a), _detail(b)) for a, b in pyramid]
    top = len(pyramid) - 1
    matrix = _first_alignment(*details[top]) * [1, 1, 2**top]
    motion = _follow(Motion.affine(frame.shape, matrix), *details[top], 2**top, [1e4, 1e4, 1e2, 10, 3])
    for level in range(top, -1, -1):
        motion = _follow(motion, *details[level], 2**level, [1, FLEXIBLE, FLEXIBLE] if level else [FLEXIBLE] * 2)
    axes = np.arange(frame.shape[0]), np.arange(frame.shape[1])
    y, x = motion.at(axes)
    expected, valid = sample(first, y, x), inside(y, x, first.shape)
    exposure = _exposure(frame, expected, valid)
    lit = frame * exposure.gain(frame.shape, axes) + exposure.offset
    fair = _agreement_weights(smooth(lit - expected, 2), valid)
    ours, theirs = (
        float(np.vdot(fair, energy)) + 1 for energy in (_fine_energy(lit), sample(_fine_energy(first), y, x))
    )
    return Match(
        motion,
        exposure,
        _likeness(lit, expected, valid, noise),
        math.sqrt(ours / theirs),
        _noise(lit, expected, fair > 0.5),
    )
