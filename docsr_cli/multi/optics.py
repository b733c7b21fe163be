"""What a registered frame's camera did differently from the first's: blur, black level, noise and clipping."""

import math
from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import least_squares

from docsr_cli.image.grid import WHITE, Plane, inside, local_mean, smooth
from docsr_cli.image.tiling import Window, extent, tiles
from docsr_cli.multi.frames import Frame
from docsr_cli.multi.lighting import alike, shading
from docsr_cli.multi.motion import axes_of, whole
from docsr_cli.multi.planes import expanded, read_at
from docsr_cli.multi.registration import robust_weights

PROBE = 384  # pixels a side on which frames are compared
BANDS = np.linspace(0.2, 2.0, 10)  # radians a pixel; above, aliasing differs more than blur does
SAME_BLUR = 0.06  # pixels squared; aliasing alone can make two scans from one scanner seem to differ by this
CLIPPED = WHITE - 4  # JPEG leaves white this far below white


def _probe(first: Plane, frame: Frame) -> Window:
    """The part of the first frame with the most print that this frame shows too."""

    def shared_print(window: Window) -> float:
        y, x = frame.motion.to_frame(axes_of(window, 16))
        twist = np.diff(np.diff(first[window][::3, ::3], axis=0), axis=1)
        return float(np.minimum(np.abs(twist), 40).sum() * inside(y, x, frame.pixels.shape).mean() ** 2)

    return max((tile.core for tile in tiles(first.shape, PROBE, 0)), key=shared_print)


def _spectra(ours: Plane, theirs: Plane, weight: Plane) -> Plane:
    """In each of `BANDS`: the power of each, their cross power, and its moment in frequency squared, per pixel."""
    size = [cv2.getOptimalDFTSize(side) for side in ours.shape]
    a, b = (np.fft.rfft2(plane * weight, size) for plane in (ours, theirs))
    squared = (2 * np.pi) ** 2 * (np.fft.fftfreq(size[0])[:, None] ** 2 + np.fft.rfftfreq(size[1]) ** 2)
    band, cross = np.digitize(squared, BANDS**2).ravel(), (a * b.conj()).real
    count, *sums = (
        np.bincount(band, values.ravel(), len(BANDS) + 1)[1:-1]
        for values in (np.ones_like(cross), abs(a) ** 2, abs(b) ** 2, cross, cross * squared)
    )
    return np.array(sums) / ((count + 1e-9) * (float(np.vdot(weight, weight)) + 1e-3))


def _transfer(ours: Plane, theirs: Plane, weight: Plane, busy: Plane) -> tuple[float, float]:
    """The gain and the variance of the Gaussian blur that take `ours` to `theirs`, from their spectra.

    What the two do not share on plain paper is each one's noise, which would pass for sharpness.
    """
    ours, theirs = _without_light(ours), _without_light(theirs)
    plain = smooth((busy <= np.percentile(busy[::3, ::3], 35)).astype(np.float32), 1.5)
    printed, paper = (_spectra(ours, theirs, weight * part) for part in (1 - plain, plain * plain))
    power, cross, noise = printed[:2] + 1e-6, np.maximum(printed[2], 1e-6), np.maximum(paper[:2] - paper[2], 0)
    signal, squared = np.maximum(power - noise, 1e-6), np.clip(printed[3] / cross, BANDS[:-1] ** 2, BANDS[1:] ** 2)
    trust = np.maximum(1 - (2 * noise.sum(0) + 1) / power.max(0), 0)
    balance = np.arctan(np.sqrt(signal[1] / signal[0]))  # unlike a ratio, it is bounded where one has nothing left

    def misses(fit: Plane) -> Plane:
        return np.r_[trust * (np.arctan(np.exp(fit[0] - fit[1] * squared / 2)) - balance), 0.1 * fit[0], 0.02 * fit[1]]

    gain, blur = least_squares(misses, [0, 0]).x
    return math.exp(gain), float(blur)


def measured(first: Plane, frame: Frame) -> tuple[Frame, bool]:
    """The frame with its blur, black level and noise, and whether it is overexposed where the first is not."""
    window = _probe(first, frame)
    frame = replace(frame, zoom=frame.motion.around(np.array([(span.start + span.stop) / 2 for span in window]))[2])
    crop, ours = frame.crop_for(window), first[window]
    positions, raw = frame.motion.between(window, crop).to_frame(axes_of(whole(ours.shape))), frame.levels(crop, 0)
    valid = inside(positions[0], positions[1], raw.shape)
    if min(extent(window)) < 16 or valid.sum() < 200:
        return frame, False
    guard = max(frame.zoom**2 - 1, 0) / 8  # against aliasing, in the frame's pixels squared
    theirs = read_at(smooth(raw, math.sqrt(guard)) if guard > 0.1 else raw, positions, cv2.INTER_LANCZOS4)
    gain, offset = (expanded(part, ours.shape, 4) for part in shading(theirs, ours, valid, 4))
    lit = theirs * gain + offset
    fair = robust_weights(smooth(lit - ours, 2), valid)
    fair = smooth(cv2.erode(fair, np.ones((5, 5), np.uint8), borderValue=0), 2)
    both = smooth(ours + lit, 0.8)
    busy = local_mean(np.abs(both - local_mean(both, 9)), 5)
    busy[fair < 0.5] = busy.max()
    contrast, extra_blur = _transfer(ours, lit, fair, busy)
    if abs(frame.zoom - 1) < 0.03 and abs(extra_blur) < SAME_BLUR:
        extra_blur = 0
    contrast = float(np.clip(contrast, 0.4, 2.5))
    level, usual_gain = (float(np.average(plane, weights=fair + 1e-6)) for plane in (theirs, gain))
    frame = replace(
        frame,
        extra_blur=extra_blur - (guard > 0.1) * guard / frame.zoom**2,
        black=level * (contrast - 1),
        gain=usual_gain / contrast,
        noise=_noise((_without_light(ours) - _without_light(lit) / np.float32(contrast))[fair > 0.5], busy[fair > 0.5]),
    )
    return frame, _overexposed(*alike(theirs, ours, extra_blur), valid)


def _without_light(plane: Plane) -> Plane:
    return plane - smooth(plane, 6)


def _noise(miss: Plane, busy: Plane) -> float:
    """From the difference of two frames, which shows what a camera's own smoothing hides in one."""
    if miss.size < 100:
        return 0.0
    flat = miss[busy <= np.median(busy)]
    return 1.48 * float(np.median(np.abs(flat - np.median(flat)))) / 1.35  # interpolation smooths one a little


def _overexposed(theirs: Plane, ours: Plane, valid: Plane) -> bool:
    """Whether `theirs` is mostly white where `ours` shows the light greys that thin strokes are made of."""
    ink, paper = np.percentile(ours[valid], [1, 90])
    greys = valid & (np.abs(paper - ours - 0.15 * (paper - ink)) < 0.05 * (paper - ink))
    return bool(paper - ink > 30 and greys.any() and np.median(theirs[greys]) > CLIPPED - 0.02 * (paper - ink))
