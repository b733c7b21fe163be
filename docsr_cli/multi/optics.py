"""What a registered frame's camera did differently from the first's: blur, black level, noise and clipping."""

import math
from dataclasses import replace

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, inside, local_mean, smooth
from docsr_cli.image.tiling import Window, extent, tiles
from docsr_cli.multi.frames import Frame
from docsr_cli.multi.lighting import expanded, shading
from docsr_cli.multi.motion import axes_of, whole
from docsr_cli.multi.registration import read_at, robust_weights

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


def _transfer(ours: Plane, theirs: Plane, weight: Plane, noises: tuple[float, float]) -> tuple[float, float]:
    """The gain and the variance of the Gaussian blur that take `ours` to `theirs`, from their spectra less noise."""
    a, b = (np.fft.rfft2((plane - smooth(plane, 6)) * weight) for plane in (ours, theirs))
    radius = 2 * np.pi * np.hypot(np.fft.fftfreq(len(ours))[:, None], np.fft.rfftfreq(ours.shape[1]))
    band = np.digitize(radius, BANDS).ravel()
    power_a, power_b, cross, moment = (
        np.bincount(band, values.ravel(), len(BANDS) + 1)[1:-1] + 1e-6
        for values in (abs(a) ** 2, abs(b) ** 2, (a * b.conj()).real, abs(a * b) * radius**2)
    )
    squared = moment / (np.bincount(band, abs(a * b).ravel(), len(BANDS) + 1)[1:-1] + 1e-6)
    coherence = np.clip(cross, 0, None) ** 2 / (power_a * power_b)
    white = np.bincount(band, minlength=len(BANDS) + 1)[1:-1] * float(np.vdot(weight, weight))
    power_a, power_b = (
        np.maximum(p - white * noise**2, p / 2) for p, noise in zip((power_a, power_b), noises, strict=True)
    )
    trust = coherence**2 / (1.03 - coherence) * (power_a > white)
    design = np.c_[np.ones(len(trust)), -squared / 2] * trust[:, None]
    fit = np.linalg.solve(design.T @ design + np.eye(2), design.T @ (trust * np.log(power_b / power_a) / 2))
    return math.exp(fit[0]), float(fit[1])


def measured(first: Plane, frame: Frame, noise: float) -> tuple[Frame, bool]:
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
    gain, offset = (expanded(part, ours.shape, 8) for part in shading(theirs, ours, valid, 4))
    lit = theirs * gain + offset
    fair = robust_weights(smooth(lit - ours, 2), valid)
    fair = smooth(cv2.erode(fair, np.ones((5, 5), np.uint8), borderValue=0), 2)
    contrast, extra_blur = _transfer(ours, lit, fair, (noise, noise * float(np.median(gain)) / frame.zoom))
    if abs(frame.zoom - 1) < 0.03 and abs(extra_blur) < SAME_BLUR:
        extra_blur = 0
    level = float(np.average(theirs, weights=fair + 1e-6))
    frame = replace(
        frame,
        extra_blur=extra_blur - (guard > 0.1) * guard / frame.zoom**2,
        black=level * (1 / float(np.clip(contrast, 0.4, 2.5)) - 1),
        noise=_noise(ours, lit, fair > 0.5),
    )
    sharper, softer = max(extra_blur, 0) + 0.3, max(-extra_blur, 0) + 0.3
    return frame, _overexposed(smooth(ours, math.sqrt(sharper)), smooth(theirs, math.sqrt(softer)), valid)


def _noise(ours: Plane, theirs: Plane, valid: Plane) -> float:
    """From the difference of two frames, which shows what a camera's own smoothing hides in one."""
    if valid.sum() < 100:
        return 0.0
    both = smooth(ours + theirs, 0.8)
    miss, busy = (ours - theirs)[valid], local_mean(np.abs(both - local_mean(both, 9)), 5)[valid]
    return 1.48 * float(np.median(np.abs(miss[busy <= np.median(busy)]))) / 1.35  # interpolation smooths one a little


def _overexposed(ours: Plane, theirs: Plane, valid: Plane) -> bool:
    """Whether `theirs` is mostly white where `ours` shows the light greys that thin strokes are made of."""
    ink, paper = np.percentile(ours[valid], [1, 90])
    greys = valid & (np.abs(paper - ours - 0.15 * (paper - ink)) < 0.05 * (paper - ink))
    return bool(paper - ink > 30 and greys.any() and np.median(theirs[greys]) > CLIPPED - 0.02 * (paper - ink))
