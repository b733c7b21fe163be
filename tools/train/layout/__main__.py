"""Train the networks that survey a page: `python -m tools.train.layout WORK --real FOLDER`. A stopped run resumes."""

import pickle
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from docsr_cli.image.grid import Plane
from docsr_cli.inverse.simulator import Random
from docsr_cli.network import lettering, scene
from docsr_cli.network.layout import WEIGHTS
from tools.train.export import float_graph
from tools.train.layout.networks import LetteringNetwork, SceneNetwork
from tools.train.layout.patches import compose_patch
from tools.train.layout.scenes import compose_scene
from tools.train.layout.scripts import render_tile
from tools.train.layout.sheets import Material, compose_desk, compose_sheet
from tools.train.loop import stacked, train

RECENT = 50  # composing is slow, so an example is drawn several times within so many steps


@dataclass(frozen=True)
class Config:
    pictures: list[str]
    unused: list[str]
    validation_every: int
    tiles: int
    sheets: int
    desks: int
    scene_steps: int
    scene_batch: int
    scene_rate: float
    lettering_steps: int
    lettering_batch: int
    lettering_rate: float
    log_every: int


def cached[T](path: Path, make: Callable[[int], T], count: int) -> list[T]:
    if not path.exists():
        path.write_bytes(pickle.dumps([make(seed) for seed in range(count)]))
    return pickle.loads(path.read_bytes())


def recent_seeds(rng: Random, step: int, batch: int, reuse: int) -> list[int]:
    return (batch // reuse * step + rng.integers(batch // reuse * RECENT, size=batch)).tolist()


def load_material(config: Config, work: Path, real: Path | None) -> tuple[Material, Material]:
    """That for training, and that for validation."""
    files = [file for file in sorted(real.iterdir()) if file.suffix in (".png", ".jpg")] if real else []
    pictures = [file for file in files if any(map(file.match, config.pictures))]
    prints = [file for file in files if not any(map(file.match, config.pictures + config.unused))]
    parts = (
        cached(work / "tiles.pickle", render_tile, config.tiles),
        [np.asarray(Image.open(file).convert("L")) for file in prints],
        [np.asarray(Image.open(file).convert("RGB")) for file in pictures],
    )
    training, validation = (
        Material(*([x for k, x in enumerate(part) if (k % config.validation_every == 0) == held] for part in parts))
        for held in (False, True)
    )
    return training, validation


def train_scene(config: Config, work: Path, training: Material, validation: Material, desks: list[Plane]) -> nn.Module:
    sheets = cached(
        work / "sheets.pickle", lambda k: compose_sheet(np.random.default_rng([12, k]), training), config.sheets
    )
    rng = np.random.default_rng(13)
    held_sheets, held_desks = (
        [compose(rng, validation) for _ in range(32)] for compose in (compose_sheet, compose_desk)
    )

    def layers(image: Plane, truth: Plane) -> tuple[Tensor, Tensor]:
        image = scene.to_log(image)
        truth[..., 2:] = scene.to_log(truth[..., 2:]) - scene.brightest(image)
        return torch.from_numpy(scene.input_layers(image)).bfloat16(), torch.from_numpy(truth)

    @lru_cache(RECENT * config.scene_batch // 2)
    def composed(seed: int) -> tuple[Tensor, Tensor]:
        return layers(*compose_scene(np.random.default_rng([14, seed]), sheets, desks))

    def errors(network: nn.Module, pairs: list[tuple[Tensor, Tensor]]) -> Tensor:
        image, truth = (torch.stack(part).permute(0, 3, 1, 2) for part in zip(*pairs, strict=True))
        found, sheet = network(image), truth[:, :1]
        masks = functional.binary_cross_entropy_with_logits(found[:, :2], truth[:, :2], reduction="none")
        light = ((found[:, 2:] - truth[:, 2:]).abs() * (sheet == 1)).mean()
        return torch.stack([masks[:, 0].mean(), (masks[:, 1:] * sheet).mean(), light])

    def loss(network: nn.Module, step: int, rng: Random) -> Tensor:
        pairs = []
        for seed in recent_seeds(rng, step, config.scene_batch, 4):
            flips, transposes = [axis for axis in (0, 1) if rng.random() < 0.5], rng.random() < 0.5
            pairs.append(tuple(part.flip(flips).transpose(0, int(transposes)) for part in composed(seed)))
        return (errors(network, pairs) * torch.tensor([1, 0.4, 1])).sum()

    held = [layers(*compose_scene(rng, held_sheets, held_desks)) for _ in range(96)]

    def validate(network: nn.Module) -> str:
        return "cross-entropy of sheet {:.4f}, of pictures {:.4f}; light {:.4f}".format(*errors(network, held))

    steps, rate = config.scene_steps, config.scene_rate
    return train(work / "scene.pt", SceneNetwork(), loss, validate, steps=steps, rate=rate, log_every=config.log_every)


def train_lettering(
    config: Config, work: Path, training: Material, validation: Material, desks: list[Plane]
) -> nn.Module:
    @lru_cache(RECENT * config.lettering_batch)
    def composed(seed: int, is_held: bool) -> tuple[Plane, bool, float]:
        patch, *truth = compose_patch(np.random.default_rng([17, seed]), validation if is_held else training, desks)
        return lettering.normalise([patch])[0], *truth

    def judge(network: nn.Module, seeds: Iterable[int], is_held: bool) -> tuple[list[Tensor], Tensor]:
        """For each of three judgements, logits that should be positive; and the mean error of the log of the height.

        Each patch is shown upright and upside down, so that what the two have in common cancels; some also sideways.
        """
        patches, has_print, heights = zip(*(composed(seed, is_held) for seed in seeds), strict=True)
        upright, count = stacked(patches), len(patches)
        shown = torch.cat(
            [upright, upright.rot90(2, (2, 3)), upright[::8].rot90(1, (2, 3)), upright[1::8].rot90(3, (2, 3))]
        )
        order = np.r_[0:count, 0:count, 0:count:8, 1:count:8]
        has_print, heights = torch.tensor(has_print)[order], stacked(heights).log()[order]
        is_print, is_level, is_upright, height = network(shown.contiguous(memory_format=torch.channels_last)).T
        logits = [
            torch.where(has_print, is_print, -is_print),
            torch.where(torch.arange(len(order)) < 2 * count, is_level, -is_level)[has_print],
            (is_upright[:count] - is_upright[count : 2 * count])[has_print[:count]],
        ]
        return logits, (height - heights.nan_to_num())[heights.isfinite()].abs().mean()

    def loss(network: nn.Module, step: int, rng: Random) -> Tensor:
        logits, height_error = judge(network, recent_seeds(rng, step, config.lettering_batch, 2), False)
        is_print, is_level, is_upright = (functional.softplus(-values).mean() for values in logits)
        return 0.5 * (is_print + is_level + height_error) + is_upright

    def validate(network: nn.Module) -> str:
        logits, height_error = judge(network, range(1000), True)
        right = ((values > 0).float().mean() for values in logits)
        return "right on print {:.1%}, sideways {:.1%}, upside down {:.1%}; heights {:.1%} off".format(
            *right, height_error
        )

    steps, rate, path = config.lettering_steps, config.lettering_rate, work / "lettering.pt"
    return train(path, LetteringNetwork(), loss, validate, steps=steps, rate=rate, log_every=config.log_every)


def export(scene_network: nn.Module, lettering_network: nn.Module, output: Path) -> None:
    layers, patches = torch.zeros(2, 6, scene.SIDE, scene.SIDE), torch.zeros(2, 1, lettering.PATCH, lettering.PATCH)
    np.savez(
        output,
        scene=float_graph(scene_network, {"layers": layers}, {"layers": [0]}),
        lettering=float_graph(lettering_network, {"patches": patches}, {"patches": [0]}),
    )


@click.command(help=__doc__)
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--real", type=click.Path(exists=True, path_type=Path), help="A folder of sharp crops of real pages.")
@click.option("--config", type=click.Path(exists=True, path_type=Path), default=Path(__file__).with_name("config.toml"))
@click.option("-o", "--output", type=click.Path(path_type=Path), default=WEIGHTS)
def main(work: Path, real: Path | None, config: Path, output: Path) -> None:
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    work.mkdir(parents=True, exist_ok=True)
    settings = Config(**tomllib.loads(config.read_text()))
    training, validation = load_material(settings, work, real)
    desks = cached(
        work / "desks.pickle", lambda k: compose_desk(np.random.default_rng([16, k]), training), settings.desks
    )
    export(*(run(settings, work, training, validation, desks) for run in (train_scene, train_lettering)), output)


if __name__ == "__main__":
    main()
