"""What a crop of a page shows only as a whole, and small convolutions would miss: its spectrum and its levels."""

import cv2
import numpy as np

from docsr_cli.image.grid import Plane, resize, smooth

BANDS = 14, 7  # of the half spectrum, down and across
LEVELS, SHADES, DEPARTURES = 32, 8, 16  # bins
STATISTICS = BANDS[0] * BANDS[1] + LEVELS + SHADES * DEPARTURES + 2


def statistics(unit: Plane) -> Plane:
    """Of pixels from -1 to 1. The spectrum shows blur and shake; how pixels depart from those around shows halos."""
    ink, paper = np.percentile(unit[::2, ::2], [0.5, 75]).tolist()
    shade = (unit - ink) / max(paper - ink, 0.1)
    around = smooth(shade, 1.5)
    halos = _binned(around * 7, SHADES) * DEPARTURES + _binned((shade - around) * 14 + 9, DEPARTURES)
    levels = _log_shares(_binned((unit + 1) * (LEVELS / 2), LEVELS), LEVELS)
    return np.concatenate([_spectrum(unit), levels, _log_shares(halos, SHADES * DEPARTURES), [ink, paper]], dtype="f")


def _spectrum(unit: Plane) -> Plane:
    window = np.outer(*(np.sin((np.arange(side, dtype=np.float32) + 0.5) * (np.pi / side)) for side in unit.shape))
    waves = cv2.dft((unit - unit.mean()) * window, flags=cv2.DFT_COMPLEX_OUTPUT)[:, : unit.shape[1] // 2]
    power = np.roll(waves[..., 0] ** 2 + waves[..., 1] ** 2, len(unit) // BANDS[0] // 2, 0) / unit.size
    return np.log(resize(power, BANDS, cv2.INTER_AREA).ravel() + 1e-6) / 3 + 2


def _binned(values: Plane, bins: int) -> Plane:
    return np.clip(values, 0, bins - 1).astype(np.intp)


def _log_shares(binned: Plane, bins: int) -> Plane:
    return np.log(np.bincount(binned.ravel(), minlength=bins) / binned.size + 1e-4) / 2.5 + 2.7
