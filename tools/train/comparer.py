"""Train the network that compares frames, on rendered pages with and without changed marks.

    python -m tools.train.comparer WORK

It takes about five core-minutes, keeps its pairs and checkpoint in WORK, and writes docsr_cli/multi/comparer.npz.
"""

import math
import string
from dataclasses import dataclass
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn

from docsr_cli.files.database import load_builtin
from docsr_cli.image.grid import WHITE, Plane, inside, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.inverse.simulator import Random, log_uniform, plain_scan, saved, simulate
from docsr_cli.multi import comparer
from docsr_cli.multi.alignment import align, view_of
from docsr_cli.multi.comparer import LAYERS, STRIDE, Verdict, comparer_layers
from docsr_cli.multi.motion import Motion
from docsr_cli.multi.planes import read_at, square, widened
from docsr_cli.network.guide import tune_guide
from docsr_cli.network.runtime import Network
from docsr_cli.settings import Scanner
from tools.train.artwork import cloud
from tools.train.export import float_graph
from tools.train.loop import stacked, train
from tools.train.printing import render
from tools.train.typefaces import LATIN, font, pick

PAGES, SIDE, CROP, BATCH, STEPS = 250, 144, 72, 12, 3000  # SIDE and CROP are in coarse pixels
UNKNOWN = len(Verdict)  # the label of pixels that are not learned from
ALIKE = ("0689", "3568", "147", "27", "ceoa", "hnbu", "il1tf", "CGOQD", "EFBPR", ".,:")


@dataclass(frozen=True)
class Shot:
    """A frame as the restorer drew it, how it lies on the page, and where it alone was spoilt."""

    fine: Plane
    to_page: Plane  # from its coarse (y, x, 1) to the page's
    spoilt: Plane  # on the page's coarse grid


def set_text(rng: Random, side: int, scale: int) -> tuple[Plane, Plane]:
    """The ink of two copies of a page in which some letters differ, and the verdict on each difference."""
    em = scale * (log_uniform(rng, 6, 14) if rng.random() < 0.75 else log_uniform(rng, 12, 50))
    face = font(pick(rng, LATIN[pick(rng, "serif serif sans sans sans bold typewriter italic")]), em)
    *copies, kinds = (Image.new("L", (side, side)) for _ in range(3))
    pens, filled, ruled = [ImageDraw.Draw(copy) for copy in copies], rng.uniform(0.35, 1.2), rng.random() < 0.4
    for y in np.arange(em * rng.uniform(1, 2), side, em * rng.uniform(1.15, 2.2)):
        x = rng.uniform(-em, em)
        while x < side:
            letters = list(rng.choice([string.digits * 2 + ".,", string.ascii_lowercase, string.ascii_letters]))
            shown, changing = rng.random() < filled, 0.8 if rng.random() < 0.03 else 0.04
            for letter in rng.choice(letters, rng.integers(1, 9)):
                other, width = letter, face.getlength(letter)
                if shown and rng.random() < changing:
                    alike = [c for group in ALIKE if letter in group for c in group]
                    other = (
                        rng.choice(alike if alike and rng.random() < 0.7 else letters) if rng.random() < 0.9 else " "
                    )
                    kind = Verdict.ADDED if other == " " else Verdict.REPLACED
                    ImageDraw.Draw(kinds).rectangle((x, y - em, x + width, y + em / 4), int(kind))
                for pen, each in zip(pens, (letter, other) if shown else "  ", strict=True):
                    pen.text((x + width / 2, y), each, 255, face, anchor="ms")
                x += width
            x += em * rng.uniform(0.3, 0.7)
        for pen in pens * ruled:
            pen.line((0, y + em / 3, side, y + em / 3), 170, max(round(em / 16), 1))
    return np.stack([np.asarray(copy, np.float32) / 255 for copy in copies]), np.array(kinds)


def add_mark(rng: Random, side: int, scale: int) -> Plane:
    """The ink of a scrawl, a stamp or a thumb."""
    image, (x, y), roll = Image.new("L", (side, side)), rng.uniform(0, side, 2), rng.random()
    pen = ImageDraw.Draw(image)
    if roll < 0.55:
        t, (a, b, c) = np.linspace(0, 1, 200), rng.uniform(8, 45, 3)
        path = np.exp(1j * rng.normal(0, 0.6)) * (
            4 * t + 0.3 * np.sin(a * t) + 0.5j * np.cos(b * t) * np.sin(c * t / 6)
        )
        path = complex(x, y) + path * scale * log_uniform(rng, 3, 20)
        pen.line([(point.real, point.imag) for point in path], 255, round(scale * log_uniform(rng, 0.6, 2.2)))
    elif roll < 0.85:
        word = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(1, 5)))
        pen.text((x, y), word, 255, font(pick(rng, LATIN["sans"]), scale * log_uniform(rng, 8, 28)), anchor="mm")
    else:
        across, down = scale * rng.uniform(3, 22, 2)
        (pen.ellipse if roll < 0.93 else pen.rectangle)((x - across, y - down, x + across, y + down), 255)
    return np.asarray(image, np.float32) / 255


def make_copies(rng: Random, scale: int) -> tuple[Plane, Plane]:
    """Two sharp copies of a page, and the verdict at each of its coarse pixels."""
    side = SIDE * scale
    if rng.random() < 0.15:
        copies, labels = (
            np.stack([render(int(rng.integers(2**30)), side)] * 2).astype(np.float32),
            np.zeros((side, side)),
        )
    else:
        inks, labels = set_text(rng, side, scale)
        paper, black = rng.uniform(150, 260), rng.uniform(0, 70) if rng.random() < 0.75 else rng.uniform(70, 120)
        banner = np.abs(np.arange(side)[:, None] - rng.uniform(0, side)) < side * rng.uniform(-0.4, 0.15)
        inks = np.where(banner ^ (rng.random() < 0.06), 1 - inks, inks)
        copies = np.stack([smooth(np.float32(paper + (black - paper) * ink), scale * 0.15) for ink in inks])
        changed = widened(np.abs(inks[0] - inks[1]) > 0.4, 3 * scale)
        labels = changed * cv2.dilate(labels, square(4 * scale))
    for _ in range(rng.integers(3)):
        ink, copy = add_mark(rng, side, scale), copies[rng.integers(2)]
        marked = copy * (1 - ink * log_uniform(rng, 0.12, 0.9))
        if ink.sum() > 150 * scale**2 and rng.random() < 0.5:  # opaque
            marked = copy + ink * (rng.uniform(40, 140) - copy)
        labels = np.where(widened(np.abs(marked - copy) > 15, 3 * scale), Verdict.ADDED, labels)
        copy[:] = marked
    return copies.clip(0, WHITE), labels[scale // 2 :: scale, scale // 2 :: scale].astype(np.uint8)


def spoil(rng: Random, page: Plane, scale: int) -> tuple[Plane, Plane]:
    """The page in one photograph: bent, creased, shaded, glaring and out of focus; and where that is no use."""
    side, places = len(page), np.indices(page.shape, np.float32)
    bend = np.stack([cloud(rng, side, scale * rng.uniform(12, 40)) for _ in range(2)]) * rng.uniform(0, 0.15)

    def spot(least_px: float, most_px: float, odds: float) -> Plane:
        apart = np.square(places - rng.uniform(0, side, (2, 1, 1))).sum(0)
        return np.exp(-apart / (scale * rng.uniform(least_px, most_px)) ** 2) * (rng.random() < odds)

    bend = bend + rng.normal(0, 2.5, (2, 1, 1)) * spot(8, 22, 0.45)
    bent, defocus = read_at(page, np.float32(places + scale * bend), cv2.INTER_CUBIC), spot(20, 50, 0.12)
    bent = bent + (smooth(bent, scale * rng.uniform(1, 2.2)) - bent) * np.minimum(2 * defocus, 1)
    glare = spot(10, 35, 0.3) * rng.uniform(0.2, 1.1) * (1 + cloud(rng, side, 1.5 * scale) * rng.uniform(0, 0.15))
    bent = WHITE * np.sqrt(np.clip((bent / WHITE) ** 2 + glare, 0, 1))
    spoilt = (np.hypot(*bend) > 0.9) | (defocus > 0.4) | (glare > 0.45)
    spoilt &= cv2.morphologyEx(page, cv2.MORPH_GRADIENT, square(3 * scale)) > 25
    for crease in rng.random(rng.integers(3)) < 0.5:
        angle, (y, x) = rng.uniform(0, 2 * math.pi), places - rng.uniform(0, side, (2, 1, 1))
        across = (y * math.cos(angle) + x * math.sin(angle)) / scale + cloud(rng, side, side / 2) * (1 if crease else 6)
        width = rng.uniform(0.4, 1.5) if crease else log_uniform(rng, 1, 10)
        bent = bent * (1 - rng.uniform(0.03, 0.2 if crease else 0.6) * (1 + np.tanh(across / width)) / 2)
        bent = bent * (1 + crease * rng.normal(0, 0.12) * np.exp(-((across / width) ** 2)))
        spoilt |= np.abs(across) < 2.5 * crease
    return np.float32(bent), spoilt[scale // 2 :: scale, scale // 2 :: scale]


def shoot(rng: Random, page: Plane, scale: int, kind: str, network: Network) -> Shot:
    """One frame by a camera, or by a scanner that is grey or 1-bit."""
    spoilt, free = np.zeros((SIDE, SIDE), bool), kind == "camera"
    if free:
        page, spoilt = spoil(rng, page, scale)
    dust = np.zeros_like(page)
    dust[*rng.integers(len(page), size=(2, rng.integers(10) * (rng.random() < 0.3)))] = rng.uniform(0.2, 1.2) * scale**2
    page = page * (1 - smooth(dust, 0.3 * scale).clip(0, 1))
    spoilt |= widened(dust > 0, 4 * scale)[scale // 2 :: scale, scale // 2 :: scale]
    zoom, turn = math.exp(rng.normal(0, 0.2) * free), rng.normal(0, 0.25 if free else 0.01)
    side, to_page = round(SIDE * min(zoom, 1.3)), np.eye(3)
    to_page[:2, :2] = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]]) / zoom
    to_page[:2, 2] = SIDE / 2 + rng.uniform(-1, 1, 2) - to_page[:2, :2] @ [side / 2, side / 2]
    places = (np.indices((side * scale,) * 2) - (scale - 1) / 2) / scale
    places = (np.tensordot(to_page[:2, :2], places, 1) + to_page[:2, 2:, None]) * scale + (scale - 1) / 2
    sharp = read_at(page, np.float32(places), cv2.INTER_CUBIC)
    if free:  # phones embolden or thin the print, and sharpen it, before it is ever reduced
        sharp = smooth(
            (sharp.clip(0) / WHITE) ** log_uniform(rng, 0.7, 1.4) * WHITE, scale * log_uniform(rng, 0.1, 0.6)
        )
        scan = simulate(rng, (sharp + rng.uniform(0, 1) * (sharp - smooth(sharp, 0.7 * scale))).clip(0, WHITE), scale)
    elif kind == "1-bit":
        scan = plain_scan(rng, sharp, scale, rng.uniform(0.1, 0.35), rng.uniform(2, 8))
    else:
        scan = saved(rng, plain_scan(rng, sharp, scale, rng.uniform(0, 0.55), log_uniform(rng, 1, 9)), lossy=0.3)
    pixels = scan.pixels
    if kind == "1-bit":
        ink, paper = np.percentile(page, [0.5, 80])
        threshold = min((ink + paper) / 2 + rng.uniform(0, 25), paper - 30)  # or a blank page would come out black
        pixels = (pixels > threshold) * np.float32(WHITE)
    return Shot(tune_guide(pixels, network, Scanner(scale)).restore(pixels, Workers(1)), to_page, spoilt)


def make_pairs(rng: Random, network: Network) -> list[tuple[Plane, Plane, Plane]]:
    """Views and labels from three frames: one of a copy and two of the other, each against each and against a mean."""
    scale, kind = int(rng.choice([2, 3, 3, 4])), str(rng.choice(["camera", "grey", "1-bit"], p=[0.55, 0.37, 0.08]))
    (copies, changes), model, pairs = make_copies(rng, scale), ScanModel(scale), []
    shots = [shoot(rng, copies[min(k, 1)], scale, kind, network) for k in range(3)]
    for k, others in ((0, (1, 2)), (1, (0, 2))):
        first, views = view_of(shots[k].fine, model), []
        at = np.float32(
            np.tensordot(shots[k].to_page[:2, :2], np.indices(first.shape), 1) + shots[k].to_page[:2, 2:, None]
        )
        for j in others:
            motion = Motion.flat(first.shape, np.linalg.inv(shots[j].to_page) @ shots[k].to_page)
            found = align(shots[j].fine, motion, first, model)
            on_page = np.maximum(changes * (0 in (j, k)), shots[k].spoilt | shots[j].spoilt)
            labels = np.where(
                found.valid & inside(*at, on_page.shape), read_at(on_page, at, cv2.INTER_NEAREST), UNKNOWN
            )
            views.append((first, found.view, labels.astype(np.uint8)))
        pairs += views
        if not k:
            pairs.append((first, (views[0][1] + views[1][1]) / 2, np.maximum(views[0][2], views[1][2])))
    return pairs


class Comparer(nn.Module):
    """Its answers are on a grid `STRIDE` times coarser than its input."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(LAYERS, 16, 2 * STRIDE, STRIDE, STRIDE // 2)
        self.middle = nn.ModuleList(nn.Conv2d(16, 16, 3, padding=step, dilation=step) for step in (1, 1, 2, 3))
        self.last = nn.Conv2d(16, len(Verdict), 1)

    def forward(self, layers: Tensor) -> Tensor:
        features = self.first(layers).relu()
        for convolution in self.middle:
            features = features + convolution(features).relu()
        return self.last(features)


def cut(rng: Random, layers: Plane, labels: Plane) -> tuple[Plane, Plane]:
    """A random square, which may be mirrored or transposed, and have the two frames exchanged."""
    top, left = rng.integers(0, len(labels) - CROP + 1, 2)
    both = np.concatenate([layers, labels[None]])[:, top : top + CROP, left : left + CROP].astype(np.float32)
    both = both[:, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])].transpose(0, *rng.permutation([1, 2]))
    both[1:3] *= rng.choice([-1, 1])
    return both[:-1], both[-1, ::STRIDE, ::STRIDE]


@click.command(help=__doc__)
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
def main(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    network, pages = load_builtin().network, []
    for number in range(PAGES):
        if not (path := work / f"pairs-{number}.npz").exists():
            np.savez(path, *map(np.stack, make_pairs(np.random.default_rng([5, number]), network)))
        views = [pair for pair in np.load(path).values() if len(pair[0]) >= CROP]
        pages.append([(np.float16(comparer_layers(a, b)), labels) for a, b, labels in views])
    held_out, pairs = ([pair for page in part for pair in page] for part in (pages[:10], pages[10:]))

    def loss(model: nn.Module, step: int, rng: Random, among: list = pairs, count: int = BATCH) -> Tensor:
        layers, labels = zip(*(cut(rng, *among[k]) for k in rng.integers(len(among), size=count)), strict=True)
        return nn.functional.cross_entropy(model(stacked(layers)).float(), stacked(labels).long(), ignore_index=UNKNOWN)

    def validate(model: nn.Module) -> str:
        return f"cross-entropy {loss(model, 0, np.random.default_rng(0), held_out, 200):.4f}"

    torch.manual_seed(0)
    model = train(work / "comparer.pt", Comparer(), loss, validate, steps=STEPS, rate=5e-3, log_every=500)
    graph = float_graph(model, {"layers": torch.zeros(1, LAYERS, CROP, CROP)}, {"layers": [2, 3]})
    np.savez_compressed(Path(comparer.__file__).with_suffix(".npz"), graph=graph)


if __name__ == "__main__":
    main()
