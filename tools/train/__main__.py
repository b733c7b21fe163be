"""Train everything that ships in the package: `python -m tools.train WORK --real FOLDER`. A stopped run resumes."""

from pathlib import Path

import click
import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from docsr_cli.network import runtime
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.settings import SCALES
from tools.train import corpus
from tools.train.blenders import train_blender
from tools.train.colour import train_colour
from tools.train.config import SHIPPED, Config
from tools.train.export import exported, imported
from tools.train.joined import joined_pairs
from tools.train.luminance import train_network
from tools.train.network import Network
from tools.train.pairs import scanned_pair
from tools.train.printing import render

PACKAGED = Path(runtime.__file__).with_name("builtin.npz")
EXAMPLE_SIDE = 384


def train_all(config: Config, work: Path, real: Path | None, start: BuiltIn | None) -> BuiltIn:
    """Go on from the weights `start`, or from random ones."""
    work.mkdir(parents=True, exist_ok=True)
    training, validation = corpus.load(config, work, real)
    joined_pair = joined_pairs(config, work, training)
    first = imported(start.network.arrays) if start else Network()
    trained = train_network(config, work, first, training, validation, joined_pair)
    seeds = (np.random.default_rng([7, k]) for k in range(config.calibration_pairs))
    arrays = exported(
        trained, [scanned_pair(rng, training) if k % 6 else joined_pair(rng) for k, rng in enumerate(seeds)]
    )
    if start and not config.colour_pages:
        gates = start.network.arrays["colour"]
    else:
        gates = train_colour(config, work, runtime.Network(arrays), training, validation)
    network = runtime.Network(arrays | {"colour": gates})
    if start and not config.blender_pages:
        blenders = start.blenders
    else:
        blenders = {scale: train_blender(config, network, training, scale) for scale in SCALES}
    return BuiltIn(network, blenders, np.stack([render(seed, EXAMPLE_SIDE) for seed in range(config.example_pages)]))


@click.command(help=__doc__)
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--real", type=click.Path(exists=True, path_type=Path), help="A folder of sharp crops of real pages.")
@click.option("--config", type=click.Path(exists=True, path_type=Path), default=SHIPPED)
@click.option("--from-scratch", is_flag=True, help="Start from random weights, not from those in the package.")
@click.option("--threads", type=click.IntRange(1), default=1, show_default=True, help="For PyTorch on a CPU.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=PACKAGED)
def main(work: Path, real: Path | None, config: Path, from_scratch: bool, threads: int, output: Path) -> None:
    cv2.setNumThreads(0)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    start = None if from_scratch else BuiltIn.from_arrays(np.load(PACKAGED))
    with threadpool_limits(1, "blas"):
        builtin = train_all(Config.read(config), work, real, start)
    np.savez(output, **builtin.to_arrays())


if __name__ == "__main__":
    main()
