"""Training the network that weighs the proposals of `docsr_cli.network.colour`."""

import colorsys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from docsr_cli.image.colour import LUMA, luminance
from docsr_cli.image.grid import WHITE, Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.simulator import Random, log_uniform, simulate
from docsr_cli.network.colour import AXES, CORRECTIONS, LAYERS, WIDTHS, Proposals, proposals
from docsr_cli.network.guide import tune_guide
from docsr_cli.network.runtime import Network
from docsr_cli.settings import Scanner
from tools.train.artwork import cloud
from tools.train.config import Config
from tools.train.corpus import Corpus
from tools.train.export import float_graph
from tools.train.loop import stacked, train

SIDE, CROP, RATE = 96, 48, 4e-3  # coarse pixels of an example, and of what a step takes from it
type Example = tuple[Proposals, Plane]  # with what the tints should add to the restored luminance, in RGB


class Gates(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Conv2d(LAYERS, 32, 4, 2, 1)
        self.wide = nn.ModuleList(nn.Conv2d(32, 32, 3, padding=gap, dilation=gap) for gap in (1, 2))
        self.up, self.near = nn.Conv2d(32, 16, 1), nn.Conv2d(LAYERS, 16, 1)
        self.leave = nn.Conv2d(16, CORRECTIONS + len(WIDTHS), 1)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)

    def forward(self, layers: Tensor) -> Tensor:
        wide = self.down(functional.pad(layers, (0, 1, 0, 1))).relu()
        for conv in self.wide:
            wide = wide + conv(wide).relu()
        wide = functional.interpolate(self.up(wide), scale_factor=2.0, mode="bilinear")
        near = self.near(layers)
        return 3 * torch.tanh(self.leave((near + wide[..., : near.shape[2], : near.shape[3]]).relu()))


def _coloured(rng: Random, corpus: Corpus, side: int) -> Plane:
    """A real page, whose colours may be made stronger, or grey pages printed in coloured inks, one over the other."""
    if corpus.real and rng.random() < 0.5:
        page = corpus.real_part(rng, side)
        grey = (page @ LUMA)[..., None]
        if (page - grey).std() > 1:
            return np.clip(grey + (page - grey) * (1 if rng.random() < 0.6 else log_uniform(rng, 1, 2.2)), 0, WHITE)

    def colour(strength: float) -> Plane:
        return 1 - rng.random(3) ** 0.6 * strength

    page = np.full((side, side, 3), WHITE) * colour(log_uniform(rng, 0.02, 0.4))
    if rng.random() < 0.3:  # a highlighter, or a tinted box
        top, left = rng.integers(side * 0.7, size=2)
        page[top : top + rng.integers(20, side), left:] *= colour(rng.uniform(0.2, 1))
    for layer in range(rng.integers(1, 4)):
        ink = _ink(rng, corpus, side)
        ink *= np.clip(cloud(rng, side, side / 2) * 4 + (0 if layer else 4), 0, 1)
        pen = np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.4, 1), rng.uniform(0.35, 1)))
        passed = colour(0.1) * 0.1 if not layer and rng.random() < 0.4 else pen
        page *= 1 - ink[..., None] * (1 - passed)
    if rng.random() < 0.4:
        rows = slice(*sorted(rng.integers(-side // 2, 3 * side // 2, 2).clip(0, side)))
        page[rows] = _panel(rng, _ink(rng, corpus, side))[rows]
    return page.astype(np.float32)


def _ink(rng: Random, corpus: Corpus, side: int) -> Plane:
    """The ink's coverage on a square of some page, from 0 to 1."""
    grey = corpus.plain_part(rng, side)
    return np.clip(1 - grey / max(np.percentile(grey, 85), 1), 0, 1)


def _panel(rng: Random, ink: Plane) -> Plane:
    """Print of any colour on a ground of any other. Often they have about the same luminance."""
    ground, pen = rng.uniform(0, WHITE, (2, 3))
    if rng.random() < 0.5:
        pen = np.clip(pen + (ground - pen) @ LUMA + rng.normal(0, 8), 0, WHITE)
    return ground + (pen - ground) * (ink / max(ink.max(), 0.3))[..., None]


def _example(rng: Random, corpus: Corpus, network: Network) -> Example:
    scale = int(rng.choice([2, 2, 3]))
    page = simulate(rng, _coloured(rng, corpus, SIDE * scale), scale)
    grey = luminance(page.pixels)
    fine = tune_guide(grey, network, Scanner(scale)).restore(grey, Workers(1))
    return proposals(fine, page.pixels), (np.moveaxis(page.sharp, 2, 0) - fine).astype(np.float16)


def _error(gates: Gates, examples: list[Example], rng: Random, side: int) -> Tensor:
    """The mean log of the squared error in colour, on a random part of each example."""
    corners = rng.integers((SIDE - side) // 2 + 1, size=(len(examples), 2)) * 2

    def part(planes: Plane, corner: Plane) -> Plane:
        scale = planes.shape[-1] // SIDE
        top, left = corner * scale
        return planes[..., top : top + side * scale, left : left + side * scale]

    weights = gates(stacked([part(offered.layers, at) for (offered, _), at in zip(examples, corners, strict=True)]))
    logs = []
    for (offered, truth), at, weight in zip(examples, corners, weights.float().contiguous(), strict=True):
        arrays = offered.tint, offered.corrections, offered.slopes, offered.detail, truth
        tint, corrections, slopes, detail, truth = (torch.from_numpy(part(a, at)).to(weight.device) for a in arrays)
        tint = tint + (weight[:CORRECTIONS, None] * corrections).sum(0)
        slope = (weight[CORRECTIONS:, None] * slopes).sum(0)
        fine = functional.interpolate(tint[None], detail.shape, mode="bicubic")
        fine = fine + functional.interpolate(slope[None], detail.shape, mode="bilinear") * detail
        added = (fine[0, :, None] * fine.new_tensor(AXES[3])[..., None, None]).sum(0)
        logs.append(((added - truth)[..., 4:-4, 4:-4].square().mean() + 10).log())
    return torch.stack(logs).mean()


def train_colour(config: Config, work: Path, network: Network, training: Corpus, validation: Corpus) -> Plane:
    """The ONNX graph of the gates, for pages whose luminance this network restores."""
    examples = [_example(np.random.default_rng([8, k]), training, network) for k in range(config.colour_pages)]
    held_out = [
        _example(np.random.default_rng([9, k]), validation, network) for k in range(config.validation_pairs // 4)
    ]

    def loss(gates: Gates, step: int, rng: Random) -> Tensor:
        return _error(gates, [examples[k] for k in rng.integers(len(examples), size=config.batch)], rng, CROP)

    def validate(gates: Gates) -> str:
        untrained = Gates().to(next(gates.parameters()).device)
        ours, bicubic = (_error(one, held_out, np.random.default_rng(0), SIDE) for one in (gates, untrained))
        return f"{(ours - bicubic).exp():.4f} of the error with bicubic tints"

    gates = train(
        work / "colour.pt", Gates(), loss, validate, steps=config.colour_steps, rate=RATE, log_every=config.log_every
    )
    return float_graph(gates, {"layers": torch.zeros(1, LAYERS, 32, 32)}, {"layers": [2, 3]})
