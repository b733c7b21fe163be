"""Training the network that restores luminance, from one scan or from joined frames."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from docsr_cli.image.grid import WHITE, enlarge
from docsr_cli.inverse.simulator import Random
from tools.train.config import Config
from tools.train.corpus import Corpus
from tools.train.loop import stacked, train
from tools.train.network import HEADS, Network
from tools.train.pairs import CROP, Pair, scanned_pair

BORDER = 2  # coarse pixels that the loss leaves out
LOCAL_SHARE = 0.2  # of the loss that is taken block by block: more keeps faint marks, at some cost to dark print
FLOOR = 6e-4  # a squared error, of about 3 grey levels, below which little is to be gained
# Soft print and a blurry scanner can look alike, so an error above this share of bicubic's has this extra weight.
NEAR_BICUBIC, CAUTION = 0.9, 2.0
NEAR_IF_SHARPENED = 0.65  # sharpening can pass for darker ink, so caution starts earlier there
# Least squares fades what it is unsure of. So faint marks that come out weaker than the scan shows them cost extra.
FADING = {2: 0.5, 3: 1.2, 4: 6.0}  # by scale, as marks fade more at a higher one; more keeps the paper's grain too
GRAIN, PRINT = 1.4 * 2 / WHITE, 12 * 2 / WHITE  # the RMS of marks that are no more than paper, and no longer faint
TRAIT_WEIGHTS = [0.15, 0.04, 0.03, *[0.02] * 7]


def squared_errors(restored: Tensor, sharp: Tensor, scale: int) -> Tensor:
    error = restored.float() - sharp
    clipped_away = (sharp.abs() > 0.999) & (error * sharp > 0)
    edge = BORDER * scale
    return error.masked_fill(clipped_away, 0)[..., edge:-edge, edge:-edge].square()


def bicubic_error(pair: Pair) -> Tensor:
    scale = HEADS[pair.head]
    bicubic = enlarge(pair.scan[0], scale).clip(-1, 1)
    return squared_errors(stacked([bicubic[None]]), stacked([pair.sharp]), scale).mean()


def page_loss(page: Tensor, pair: Pair) -> Tensor:
    """Logs of squared errors, so that a tenth off counts alike on easy and hard pages, and on faint and dark marks."""
    scale = HEADS[pair.head]
    blocks = functional.avg_pool2d(squared_errors(page, stacked([pair.sharp]), scale), 12 * scale)
    whole = (blocks.mean() + FLOOR).log()
    bicubic = bicubic_error(pair)
    near = NEAR_IF_SHARPENED if pair.is_sharpened else NEAR_BICUBIC
    worse = ((blocks.mean() - near * bicubic).relu() / (bicubic + FLOOR / 2)).log1p()
    return torch.lerp(whole, (blocks + FLOOR / 4).log().mean(), LOCAL_SHARE) + CAUTION * worse


def fading(pages: list[Tensor], pairs: list[Pair]) -> Tensor:
    """The share of faint marks' contrast that the scans show and the pages lack, as a weighted mean over blocks."""

    def detail(planes: list[Tensor]) -> Tensor:
        coarse = torch.cat([functional.avg_pool2d(plane.float(), plane.shape[-1] // CROP) for plane in planes])
        return (coarse - functional.avg_pool2d(coarse, 7, 1, 3, count_include_pad=False))[..., 4:-4, 4:-4]

    drawn, true = detail(pages), detail([stacked([pair.sharp]) for pair in pairs])
    seen = detail([stacked([pair.scan[:1]]) for pair in pairs])
    products = true * true, seen * true, drawn * true, (seen - true).square()
    energy, shown, kept, noise = (functional.avg_pool2d(product, 8) for product in products)
    lost = (torch.minimum(1.2 * shown, 0.95 * energy) - kept).relu()
    lost = lost * lost.new_tensor([FADING[HEADS[pair.head]] for pair in pairs])[:, None, None, None]
    return (lost * energy / (energy + noise / 4 + GRAIN**2).square() / (1 + (energy / PRINT**2).square())).mean()


def restored(network: Network, pairs: list[Pair]) -> tuple[list[Tensor], Tensor]:
    """What the network draws for each pair, and the traits that it reads."""
    style, traits = network.estimator(*map(stacked, zip(*(pair.surroundings for pair in pairs), strict=True)))
    scans = stacked([pair.scan for pair in pairs])
    parts = zip(scans.split(1), network.features(scans, style).split(1), pairs, strict=True)
    return [network.draw(scan, features, pair.head) for scan, features, pair in parts], traits


def loss(network: Network, pairs: list[Pair]) -> Tensor:
    pages, traits = restored(network, pairs)
    wanted = stacked([pair.traits for pair in pairs])
    misread = functional.smooth_l1_loss(traits, wanted.nan_to_num(), reduction="none", beta=0.2) * wanted.isfinite()
    total = (misread * misread.new_tensor(TRAIT_WEIGHTS)).sum()
    total = total + sum(pair.weight * page_loss(page, pair) for page, pair in zip(pages, pairs, strict=True))
    return total / len(pairs) + fading(pages, pairs)


def validation_figures(network: Network, pairs: list[Pair]) -> str:
    """The error over bicubic's, as a geometric mean and at worst, and the median error of the blur."""
    ratios, blur_errors = [], []
    for pair in pairs:
        (page,), traits = restored(network, [pair])
        ours = squared_errors(page, stacked([pair.sharp]), HEADS[pair.head]).mean()
        ratios.append((ours.item() + 1e-4) / (bicubic_error(pair).item() + 1e-4))
        blur_errors.append(abs(traits[0, 0].item() - pair.traits[0]) / 6)
    mean = np.exp(np.log(ratios).mean())
    return f"{mean:.4f} of bicubic's error, at worst {max(ratios):.2f}; blur off by {np.median(blur_errors):.3f}"


def train_network(
    config: Config,
    work: Path,
    start: Network,
    training: Corpus,
    validation: Corpus,
    joined_pair: Callable[[Random], Pair],
) -> Network:
    held_out = [scanned_pair(np.random.default_rng([5, k]), validation) for k in range(config.validation_pairs)]

    def step_loss(network: Network, step: int, rng: Random) -> Tensor:
        is_joined = step > config.joined_from * config.steps and rng.random() < config.joined_share
        return loss(
            network, [joined_pair(rng) if is_joined else scanned_pair(rng, training) for _ in range(config.batch)]
        )

    return train(
        work / "network.pt",
        start,
        step_loss,
        lambda network: validation_figures(network, held_out),
        steps=config.steps,
        rate=config.rate,
        log_every=config.log_every,
    )
