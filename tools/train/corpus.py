"""The sharp pages to train on, rendered and real, and random variations of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from docsr_cli.image.colour import LUMA
from docsr_cli.image.grid import WHITE, Plane, enlarge, resize, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.simulator import Random, log_uniform
from tools.train.artwork import cloud
from tools.train.config import Config
from tools.train.printing import SIDE, render


@dataclass(frozen=True)
class Corpus:
    rendered: Sequence[Plane]  # 8-bit grey
    real: Sequence[Plane]  # 8-bit RGB
    real_share: float

    def is_real(self, rng: Random) -> bool:
        return bool(self.real) and rng.random() < self.real_share

    def plain_part(self, rng: Random, side: int) -> Plane:
        """A grey square of one page."""
        if self.is_real(rng):
            return self.real_grey(rng, side)
        part = _square(rng, self.rendered[rng.integers(len(self.rendered))], side).astype(np.float32)
        return smooth(part, rng.uniform(0.4, 1.1)) if rng.random() < 0.13 else part  # soft print is no scanner's blur

    def real_grey(self, rng: Random, side: int) -> Plane:
        mix = LUMA if rng.random() < 0.6 else rng.dirichlet([1, 1, 1]).astype(np.float32)
        part = self.real_part(rng, side) @ mix
        if rng.random() < 0.3:  # bolder or lighter strokes
            part = (part / WHITE) ** log_uniform(rng, 0.65, 1.5) * WHITE
        roll = rng.random()
        if roll > 0.87:  # soft print, under the grain of the camera that took it
            grain = cloud(rng, side, rng.uniform(1, 2.5)) * log_uniform(rng, 0.3, 4)
            return smooth(part, rng.uniform(0.5, 1.3)) + grain
        if roll > 0.66:  # as a scanner's firmware would have left it
            return np.clip(part + (part - smooth(part, rng.uniform(0.7, 2))) * rng.uniform(0.3, 1.5), 0, WHITE)
        return _thresholded(rng, part) if roll < 0.06 else part

    def real_part(self, rng: Random, side: int) -> Plane:
        """An RGB square of a real page, at its own size, reduced, or enlarged and so softer."""
        page, roll = self.real[rng.integers(len(self.real))], rng.random()
        ratio = 1 if roll < 0.55 else log_uniform(rng, 1.1, 2) if roll < 0.9 else log_uniform(rng, 0.6, 0.9)
        read = min(round(side * ratio), *page.shape[:2])
        how = Image.Resampling.LANCZOS if read < 1.6 * side else Image.Resampling.BOX
        part = np.asarray(Image.fromarray(_square(rng, page, read)).resize((side, side), how), np.float32)
        return np.ascontiguousarray(part[:, ::-1]) if rng.random() < 0.25 else part

    def part(self, rng: Random, side: int) -> Plane:
        """A `varied` grey square, which may be pieced together from two pages."""
        part = self.plain_part(rng, side)
        if rng.random() < 0.08:
            part = np.where(_band(rng, side), self.plain_part(rng, side), part)
        return varied(rng, part)


def varied(rng: Random, part: Plane) -> Plane:
    """A grey square that may be turned, dim, negative, or partly faint."""
    side = len(part)
    if rng.random() < 0.22:  # pencil, or a second ink
        paper = np.float32(np.median(part[::4, ::4]))
        strength = log_uniform(rng, 0.04, 0.3) if rng.random() < 0.55 else rng.uniform(0.4, 0.85)
        part = np.where(_band(rng, side), paper + (part - paper) * strength, part)
    if rng.random() < 0.08:
        part = np.ascontiguousarray(np.rot90(part, rng.integers(1, 4)))
    roll = rng.random()
    if roll < 0.13:  # grey ink on paper that was made white, so that white paper does not promise black ink
        (dark, paper), ink = np.percentile(part[::4, ::4], [1, 70]).tolist(), rng.uniform(25, 110)
        part = np.clip(ink + (part - dark) * ((rng.uniform(250, 262) - ink) / max(paper - dark, 100)), 0, WHITE)
    elif roll < 0.35:
        black, white = rng.uniform(-30, 60), rng.uniform(150, 290)
        part = np.clip(black + part * ((white - black) / WHITE), 0, WHITE)
    if rng.random() < 0.05:
        part = np.where(_band(rng, side) | (rng.random() < 0.6), WHITE - part, part)
    return part


def _square(rng: Random, page: Plane, side: int) -> Plane:
    top, left = (rng.integers(length - side + 1) for length in page.shape[:2])
    return np.asarray(page[top : top + side, left : left + side])


def _band(rng: Random, side: int) -> Plane:
    """A mask of some rows, or of some columns."""
    band = np.abs(np.arange(side) / side - rng.random()) < rng.uniform(0.12, 0.45)
    return band[:, None] if rng.random() < 0.7 else band[None]


def _thresholded(rng: Random, part: Plane) -> Plane:
    """As if scanned in black and white at a finer resolution, then reduced."""
    dark, light = np.percentile(part[::3, ::3], [1, 80])
    paper = enlarge(part, int(rng.integers(2, 4))) > min(dark + (light - dark) * rng.uniform(0.45, 0.65), light - 25)
    return resize(paper.astype(np.float32), part.shape, cv2.INTER_AREA) * WHITE


def load(config: Config, work: Path, real_folder: Path | None) -> tuple[Corpus, Corpus]:
    """The pages for training, and those for validation. Rendered pages are kept in `work`."""
    path = work / "rendered.npy"
    if not path.exists():
        np.save(path, np.stack(list(Workers().map(render, range(config.rendered_pages)))))
    files = sorted(real_folder.rglob("*")) if real_folder else []
    real = [
        np.asarray(Image.open(file).convert("RGB")) for file in files if file.suffix in Image.registered_extensions()
    ]
    if real_folder and (len(real) < 2 or min(min(page.shape[:2]) for page in real) < SIDE):
        raise SystemExit(f"{real_folder}: give two or more images, each at least {SIDE} pixels a side")

    def split(pages: Sequence[Plane], held_out: bool) -> list[Plane]:
        return [page for k, page in enumerate(pages) if (k % config.validation_every == 0) == held_out]

    rendered = np.load(path, mmap_mode="r")
    training, validation = (
        Corpus(split(rendered, held), split(real, held), config.real_share) for held in (False, True)
    )
    return training, validation
