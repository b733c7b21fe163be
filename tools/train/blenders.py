"""Trains the built-in blenders, on rendered pages large enough to repeat their letters."""

from pathlib import Path

import numpy as np

from docsr_cli.image.tiling import Workers
from docsr_cli.network.guide import tune_guide
from docsr_cli.patches.blender import Blender, Lesson, train
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.refine import lesson
from docsr_cli.patches.search import own_library
from docsr_cli.settings import SCALES, Scanner
from tools.train.printing import render
from tools.train.scanners import JPEG_SHARE, grey_scan, saved, softened

FIRST_SEED, PAGES, SIDE = 100_000, 160, 840  # pages that the guide has not seen
ROWS, STEPS = 10_000, 12_000  # rows taken from each page; training steps


def train_blenders(builtin: BuiltIn, work: Path) -> dict[int, Blender]:
    path, workers = work / "large-pages.npy", Workers()
    if not path.exists():
        np.save(path, np.stack([render(FIRST_SEED + k, SIDE) for k in range(PAGES)]))
    pages = np.load(path)

    def blender(scale: int) -> Blender:
        def one(number: int) -> Lesson:
            rng = np.random.default_rng([3, scale, number])
            sharp = softened(rng, pages[number]).astype(np.float32)
            pixels, _ = saved(rng, grey_scan(rng, sharp, scale)[0], jpeg=rng.random() < JPEG_SHARE)
            guide = tune_guide(pixels, builtin.guide, Scanner(scale))
            estimate = guide.restore(pixels, Workers(1))
            whole = lesson(guide.scan(pixels), estimate, sharp, own_library(estimate, scale), (0, 0))
            some = rng.permutation(len(whole.rows))[:ROWS]
            return Lesson(whole.rows[some], whole.corrections[some])

        return train(list(workers.map(one, range(len(pages)))), scale, steps=STEPS)

    return {scale: blender(scale) for scale in SCALES}
