"""Omer's experiment on the sample text: 30 shifted frames at x4, with and without bad ones."""

from dataclasses import replace

import numpy as np

from docsr_cli import upscale_multi
from docsr_cli.image.grid import Plane, inside, shifted
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi.frames import Samples
from docsr_cli.multi.omer import fuse, restore_btv, restore_dtv, restore_tikhonov
from docsr_cli.settings import PATCH_SIZE
from tools.samples import sample
from tools.tables import print_table, squared_error

MODEL = ScanModel(4, noise=7, kernel=(0.0545, 0.2442, 0.4026, 0.2442, 0.0545))  # 5 x 5 Gaussian of variance 1; 30 dB
DROWNING = replace(MODEL, noise=60)
FRAMES, BAD = 30, 6
BTV_STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1)


def frames_of(sharp: Plane, bad: int) -> list[Samples]:
    """Frames with their true motion. The last `bad` are drowned in noise."""
    rng, frames = np.random.default_rng(1), []
    for number in range(FRAMES):
        down, right = rng.integers(-4, 5, 2) * (number > 0)
        values = (DROWNING if number >= FRAMES - bad else MODEL).observe(shifted(sharp, -down, -right), rng)
        positions = (np.indices(values.shape) + np.array([down, right])[:, None, None] / 4).astype(np.float32)
        frames.append(Samples(values, positions, inside(*positions, values.shape).astype(np.float32), MODEL))
    return frames


def column(sharp: Plane, bad: int) -> dict[str, object]:
    frames, shape = frames_of(sharp, bad), (len(sharp) // 4, sharp.shape[1] // 4)
    (*lms, shares), (*median, even), (*mean, _) = (
        fuse(frames, shape, MODEL, m) for m in ("lms-dtv", "median-btv", "mean")
    )
    btv = [squared_error(restore_btv(*median, MODEL, strength), sharp) for strength in BTV_STRENGTHS]
    scans = [frame.values for frame in frames]
    return {
        "bicubic": squared_error(MODEL.interpolate(scans[0]), sharp),
        "mean, Tikhonov": squared_error(restore_tikhonov(*mean, MODEL), sharp),
        "median, BTV at its best lambda": min(btv),
        "median, BTV at its worst lambda": max(btv),
        "LMS, DTV on patches": squared_error(restore_dtv(*lms, MODEL, PATCH_SIZE), sharp),
        "LMS, DTV over the page": squared_error(restore_dtv(*lms, MODEL, 0), sharp),
        "LMS weight of the last six frames, over their even share": f"{shares[-BAD:].sum() / even[-BAD:].sum():.2f}",
        "`joint`, which finds the motion itself": squared_error(
            upscale_multi(scans, scale=4, noise=7, kernel=MODEL.kernel), sharp
        ),
    }


def main() -> None:
    sharp = sample("sharp", "text")[:360, :600].astype(np.float32)
    good, spoilt = column(sharp, 0), column(sharp, BAD)
    print_table(["method", "30 good frames", "6 of them with noise 60"], ([k, good[k], spoilt[k]] for k in good))


if __name__ == "__main__":
    main()
