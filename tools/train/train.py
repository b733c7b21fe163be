"""Train the guide and the joiner on rendered pages: `python -m tools.train.train WORK`. A stopped run resumes."""

import copy
import sys
from collections.abc import Callable
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tools.train.frames import joined_page
from tools.train.network import SCALES, Guide
from tools.train.printing import render
from tools.train.scanners import Pair, pair, softened
from tools.train.soap import Soap
from tools.train.typefaces import Random

PAGES, BATCH, STEPS, RATE = 3000, 8, 25000, 2e-3
CRISP_STEPS = 18250  # the guide learns letter shapes from crisp pages first, and then meets soft ones too
JOINER_STEPS = 3200


def rendered_pages(work: Path) -> np.ndarray:
    path = work / "pages.npy"
    if not path.exists():
        with Pool() as pool:
            np.save(path, np.stack(pool.map(render, range(PAGES))))
    return np.load(path, mmap_mode="r")


def page_loss(restored: Tensor, sharp: Tensor, border: int) -> Tensor:
    """The log of each page's squared error, so that a tenth off counts alike on easy and hard pages."""
    error = restored - sharp
    clipped_away = (sharp.abs() > 0.999) & (error * sharp > 0)
    return (
        error.masked_fill(clipped_away, 0)[..., border:-border, border:-border].square().mean((1, 2, 3)) + 1e-3
    ).log()


def loss(guide: Guide, pairs: list[Pair], scale: int) -> Tensor:
    def stacked(field: str) -> Tensor:
        return torch.from_numpy(np.stack([getattr(one, field) for one in pairs]).astype(np.float32))

    style, scanner = guide.estimator(stacked("context").to(memory_format=torch.channels_last), stacked("facts"))
    restored = guide(stacked("scan").to(memory_format=torch.channels_last), style, scale)
    misjudged = ((scanner - stacked("scanner")) / torch.tensor([0.15, 2.5])).abs().mean(1)
    return (stacked("weight") * page_loss(restored, stacked("sharp"), 2 * scale) + 0.08 * misjudged).mean()


def train(checkpoint: Path, guide: Guide, batch: Callable[[int, Random], tuple[list[Pair], int]], steps: int) -> None:
    """Train `guide` for `steps`. The checkpoint also holds its running average."""
    state = (0, guide, copy.deepcopy(guide), Soap(guide.parameters()))
    start, guide, average, optimiser = torch.load(checkpoint, weights_only=False) if checkpoint.exists() else state
    for step in tqdm(range(start + 1, steps + 1), checkpoint.stem, mininterval=30):
        loss(guide, *batch(step, np.random.default_rng([2, step]))).backward()
        torch.nn.utils.clip_grad_norm_(guide.parameters(), 3)
        optimiser.step(RATE * min(step / 100, 1, (steps - step) / (0.6 * steps) + 0.01))
        with torch.no_grad():
            for mean, current in zip(average.parameters(), guide.parameters(), strict=True):
                mean.lerp_(current, max(8 / (step + 8), 0.003))
        if step % 250 == 0 or step == steps:
            torch.save((step, guide, average, optimiser), checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)


def trained(checkpoint: Path) -> Guide:
    return torch.load(checkpoint, weights_only=False)[2]


def train_guide(work: Path) -> None:
    pages = rendered_pages(work)

    def batch(step: int, rng: Random) -> tuple[list[Pair], int]:
        scale = int(rng.choice(SCALES, p=[0.46, 0.38, 0.16]))
        chosen = (pages[k] for k in rng.integers(len(pages), size=BATCH))
        return [pair(rng, softened(rng, page) if step > CRISP_STEPS else page, scale) for page in chosen], scale

    torch.manual_seed(0)
    train(work / "guide.pt", Guide().to(memory_format=torch.channels_last), batch, STEPS)


def train_joiner(work: Path) -> None:
    """The joiner is the guide at x2, taught further on pages joined from frames."""
    pages = rendered_pages(work)
    joined = [
        joined_page(np.random.default_rng([4, k]), page)
        for k, page in enumerate(tqdm(pages, "joining", mininterval=30))
    ]
    joiner = trained(work / "guide.pt")
    with torch.no_grad():
        for entrance in (joiner.enter.conv, joiner.estimator.look[0]):
            entrance.weight[:, 2:] = 0  # these layers no longer hold JPEG's grid

    def batch(step: int, rng: Random) -> tuple[list[Pair], int]:
        return [joined[k].pair(rng) for k in rng.integers(len(joined), size=BATCH)], 2

    train(work / "joiner.pt", joiner, batch, JOINER_STEPS)


def main(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train_guide(work)
    train_joiner(work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
