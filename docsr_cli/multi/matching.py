"""First guesses at a frame's motion: phase correlation for rescans, matched features for photographs."""

import cmath
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy import ndimage

from docsr_cli.image.grid import Plane, local_mean, resize, smooth
from docsr_cli.multi.motion import Motion, project
from docsr_cli.multi.planes import read_at, reduced, square

CORRELATION_SIDE = 400  # pixels a side at most at which phase correlation searches
ANGLES, RADII, CANDIDATES = 180, 128, 4  # the size of a log-polar spectrum, and how many of its peaks are tried
FEATURE_SIDES = (700, 1500)  # at which features are sought; the second is slower, and finds small print
FEATURES, LEAST_MATCHES = 3000, 8
ZOOMS = (0.3, 3.3)  # a homography that scales any corner by less or more is an accident
SHEET_SIDE, SHEET_EDGE = 160, 0.08  # pixels at which the sheet is sought; the step in log brightness at its edge
NEIGHBOURS, STRETCH = 8, 0.4  # a match holds if half of so many neighbours moved alike, but for this much stretching


def detail(plane: Plane) -> Plane:
    """The print, without the paper, and evened out so that light, shadow and glare do not count."""
    marks = smooth(plane, 0.8) - local_mean(plane, 9)
    power = local_mean(marks * marks, 21)
    grain = min(float(np.percentile(power[::8, ::8], 20)), float(power.max()) / 20) + 1e-3
    marks *= np.clip(power / np.float32(2 * grain) - 1, 0, 1)  # on a nearly blank page, noise would outvote the print
    return marks / np.sqrt(power + np.float32(0.5 * cv2.mean(power)[0] + 1e-3))


def mixed_derivative(plane: Plane) -> Plane:
    """It sees letters, and is blind to the rules and staves that different pages share."""
    return cv2.Sobel(smooth(plane, 1.2), -1, 1, 1)


def find_sheet(grey: Plane) -> Plane:
    """A mask without the desk: the convex hull of the plain areas that fill the middle or are as light as those."""
    small = reduced(grey, max(max(grey.shape) // SHEET_SIDE, 1))
    paper = np.log(cv2.morphologyEx(small, cv2.MORPH_CLOSE, square(7)).clip(0) + 20)
    plain = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, square(3)) < SHEET_EDGE
    labels = np.asarray(cv2.connectedComponents(plain.view(np.uint8), connectivity=4)[1], int)
    middle = labels[*(slice(side // 4, side - side // 4) for side in labels.shape)]
    central = np.bincount(middle.ravel(), minlength=labels.max() + 1) > middle.size / 10
    if not (seeds := central[labels] & plain).any():
        return np.ones(grey.shape, bool)
    kept = seeds | (plain & (paper > np.median(paper[seeds]) - SHEET_EDGE))
    hull = cv2.fillConvexPoly(np.zeros_like(small), cv2.convexHull(cv2.findNonZero(kept.view(np.uint8))), (1,))
    return resize(hull, grey.shape, cv2.INTER_LINEAR) > 0.5


@dataclass(frozen=True)
class Pyramid:
    """A frame's luminance at every halving. Pixel (i, j) of level n is centred on the frame's (i, j) x 2^n."""

    levels: list[Plane]
    sheet: Plane  # the mask, on level 0, of what counts in matching
    _features: dict[int, tuple[Plane, Plane]] = field(default_factory=dict)

    @classmethod
    def of(cls, grey: Plane, *, without_desk: bool = False) -> Pyramid:
        levels = [np.ascontiguousarray(grey)]
        while max(levels[-1].shape) > CORRELATION_SIDE / 4 and min(levels[-1].shape) >= 48:
            levels.append(cv2.pyrDown(levels[-1]))
        return cls(levels, find_sheet(grey) if without_desk else np.ones(grey.shape, bool))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels[0].shape

    def level_within(self, side: int) -> int:
        """The finest level that is at most `side` pixels long."""
        return next((n for n, level in enumerate(self.levels) if max(level.shape) <= side), len(self.levels) - 1)

    def sheet_on(self, level: int) -> Plane:
        return self.sheet[:: 2**level, :: 2**level]

    def is_blank(self, noise: float) -> bool:
        plane = self.levels[self.level_within(FEATURE_SIDES[1])]
        grain = float(np.percentile(np.abs(np.diff(plane[::4], 2)), 25)) / 0.78 if plane.shape[1] > 2 else 0
        return bool((np.abs(mixed_derivative(plane)) > 1.2 * max(noise, grain) + 1).sum() < 12 + plane.size / 5000)

    def features(self, side: int) -> tuple[Plane, Plane]:
        """SIFT's points (2, n) and descriptors, found with the frame at about `side` pixels."""
        if side not in self._features:
            factor = min(side / max(self.shape), 1.5)
            size = [max(round(length * factor), 1) for length in self.shape]
            small = resize(self.levels[0], (size[0], size[1]), cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)
            marks = small - local_mean(small, 31)
            even = marks / np.sqrt(local_mean(marks * marks, 63) + np.float32(0.3 * marks.var() + 1))
            keys, descriptors = cv2.SIFT.create(FEATURES).detectAndCompute(
                np.clip(150 + 40 * even, 0, 255).astype(np.uint8),
                resize(self.sheet.view(np.uint8), small.shape, cv2.INTER_NEAREST),
            )
            points = (np.reshape([key.pt[::-1] for key in keys], (-1, 2)) + 0.25) * self.shape / size - 0.5
            self._features[side] = points.T, descriptors
        return self._features[side]


def guesses(first: Pyramid, frame: Pyramid) -> Iterator[Motion]:
    """Motions to try, the cheapest first. The last is for frames with too little print to have features."""
    level = min(first.level_within(CORRELATION_SIDE), len(frame.levels) - 1)
    ours, theirs = detail(first.levels[level]) * first.sheet_on(level), detail(frame.levels[level])

    def at_full_size(matrix: Plane) -> Motion:
        return Motion.flat(first.shape, np.linalg.inv(matrix * [[1, 1, 2**level], [1, 1, 2**level], [1, 1, 1]]))

    if theirs.size < 2 * ours.size:
        yield at_full_size(_shifted(ours, theirs, 1)[1])
    for side in FEATURE_SIDES[: 1 + (max(*first.shape, *frame.shape) > FEATURE_SIDES[0])]:
        if motion := _matched(first, frame, side):
            yield motion
    similarities = [1, 1j, *_similarities(ours, theirs)]
    tried = [_shifted(ours, theirs, sign * similarity) for similarity in similarities for sign in (1, -1)]
    yield at_full_size(max(tried, key=lambda pair: pair[0])[1])


def _phase_correlation(a: Plane, b: Plane) -> Plane:
    """For each cyclic shift of `b`, how well it then matches `a`: 1 for a copy."""
    cross = np.fft.rfft2(a) * np.fft.rfft2(b).conj()
    whitened = cross / (np.abs(cross) + 0.3 * np.abs(cross).mean() + 1e-9)
    return np.fft.irfft2(whitened, a.shape) / (np.abs(whitened).mean() + 1e-9)


def _signed(index: int, shape: tuple[int, ...]) -> Plane:
    """The shift that a flat index into a cyclic correlation stands for."""
    half = np.array(shape) // 2
    return (np.unravel_index(index, shape) + half) % shape - half


def _shifted(ours: Plane, theirs: Plane, similarity: complex) -> tuple[float, Plane]:
    """The best correlation of `theirs`, turned and scaled as by this factor, and the matrix that takes it there."""
    real, imag = similarity.real, similarity.imag
    matrix = np.array([[real, -imag, 0], [imag, real, 0], [0, 0, 1]], float)
    matrix[:2, 2] = np.rint((np.array(ours.shape) - matrix[:2, :2] @ theirs.shape) / 2)
    rows, columns = (cv2.getOptimalDFTSize(int(1.3 * side) + 1) for side in ours.shape)
    a, b = (
        cv2.warpAffine(p, m[1::-1][:, [1, 0, 2]], (columns, rows)) for p, m in ((ours, np.eye(3)), (theirs, matrix))
    )
    surface = _phase_correlation(a, b)
    matrix[:2, 2] += _signed(int(surface.argmax()), surface.shape)
    return float(surface.max()), matrix


def _similarities(ours: Plane, theirs: Plane) -> list[complex]:
    """Likely turns and zooms, but for a half turn. They are shifts of the log-polar spectrum (Fourier-Mellin)."""
    side, span = cv2.getOptimalDFTSize(max(*ours.shape, *theirs.shape, 16)), 12.0
    radii, angles = side / 2.2 * span ** (np.arange(RADII) / RADII - 1), np.arange(ANGLES)[:, None] * np.pi / ANGLES
    at = np.float32(side // 2) + np.array([radii * np.cos(angles), radii * np.sin(angles)], np.float32)

    def log_polar(plane: Plane) -> Plane:
        window = np.outer(*(np.hanning(length + 2)[1:-1] ** 0.5 for length in plane.shape))
        spectrum = np.abs(np.fft.fftshift(np.fft.fft2(plane * window, (side, side)))).astype(np.float32)
        polar = np.sqrt(read_at(smooth(spectrum, 0.6), at))
        return np.pad((polar / (polar.mean(0) + 1e-6) - 1) * np.hanning(RADII) ** 0.5, ((0, 0), (0, RADII // 2)))

    surface = _phase_correlation(log_polar(ours), log_polar(theirs))
    peaks = np.flatnonzero(surface == ndimage.maximum_filter(surface, 3, mode="wrap"))
    shifts = [_signed(peak, surface.shape) for peak in peaks[np.argsort(-surface.ravel()[peaks])][: 4 * CANDIDATES]]
    found = [span ** (-radius / RADII) * cmath.exp(1j * np.pi * angle / ANGLES) for angle, radius in shifts]
    return [similarity for similarity in found if ZOOMS[0] < abs(similarity) < ZOOMS[1]][:CANDIDATES]


def _matched(first: Pyramid, frame: Pyramid, side: int) -> Motion | None:
    """The homography that most matched features agree on, with a field that takes in those beyond a fold."""
    (ours, our_descriptors), (theirs, their_descriptors) = first.features(side), frame.features(side)
    if min(ours.shape[1], theirs.shape[1]) < LEAST_MATCHES:
        return None
    distances = (their_descriptors**2).sum(1) - 2 * our_descriptors @ their_descriptors.T
    nearest, rows = distances.argmin(1), np.arange(len(distances))
    own, best = (our_descriptors**2).sum(1), distances[rows, nearest]
    distances[rows, nearest] = np.inf
    distinct = best + own < 0.8**2 * (distances.min(1) + own)  # Lowe's ratio test
    distinct &= np.bincount(nearest, distinct)[nearest] <= 2  # print repeats itself
    ours, theirs = ours[:, distinct], theirs[:, nearest[distinct]]
    if distinct.sum() < LEAST_MATCHES:
        return None
    homography, inliers = cv2.findHomography(ours.T, theirs.T, cv2.RANSAC, max(frame.shape) / 200 + 1, maxIters=5000)
    if homography is None or inliers.sum() < LEAST_MATCHES or not _plausible(homography, first.shape):
        return None
    motion = Motion.flat(first.shape, homography)
    held = (inliers[:, 0] > 0) | _moved_alike(ours, motion.misses(ours, theirs))
    ours, theirs = ours[:, held], theirs[:, held]
    return motion.fitted(ours, motion.misses(ours, theirs), np.ones(ours.shape[1]), max(first.shape) / 400 + 1)


def _moved_alike(points: Plane, misses: Plane) -> Plane:
    """Which matches moved as their neighbours did. Beyond a fold they all miss the homography, but together."""
    apart = np.linalg.norm(points[:, :, None] - points[:, None], axis=0)
    apart[apart < 2] = np.inf  # SIFT gives a point once for each of its orientations
    nearest = np.argsort(apart, 1)[:, :NEIGHBOURS]
    unlike = np.linalg.norm(misses[:, nearest] - misses[:, :, None], axis=0)
    return (unlike < STRETCH * np.take_along_axis(apart, nearest, 1).clip(5, 50)).sum(1) >= NEIGHBOURS / 2


def _plausible(homography: Plane, shape: tuple[int, ...]) -> bool:
    """Whether a camera could have made it: it does not mirror the page, fold it, or shrink it to nothing."""
    middle = np.array([[1, 1, 3, 3], [1, 3, 1, 3]]) / 4 * np.array(shape)[:, None]
    here, down, right = (project(homography, middle + step) for step in ([[0], [0]], [[1], [0]], [[0], [1]]))
    areas = (down - here)[0] * (right - here)[1] - (down - here)[1] * (right - here)[0]
    return bool(((areas > ZOOMS[0] ** 2) & (areas < ZOOMS[1] ** 2)).all())
