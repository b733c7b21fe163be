"""Training pairs for pages that docsr's own solver has joined from simulated frames."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from docsr_cli.inverse.simulator import Random
from docsr_cli.network.inputs import joined_conditions, joined_layers
from docsr_cli.network.runtime import JOINED
from tools.train.config import Config
from tools.train.corpus import Corpus
from tools.train.frames import joined_page
from tools.train.network import TRAITS
from tools.train.pairs import Pair

SIDE, RIM = 216, 12  # fine pixels that are joined, and the rim of them that the edge spoils


def _joined(rng: Random, corpus: Corpus) -> tuple[np.ndarray, ...]:
    sharp = corpus.part(rng, SIDE)
    joined, model, depth, blur_told, true_blur = joined_page(rng, sharp, int(rng.choice([2, 3, 3, 3, 4, 4])))
    planes = np.stack([joined, sharp])[:, RIM:-RIM, RIM:-RIM].astype(np.float16)
    return planes, joined_conditions(model, depth, blur_told=blur_told), true_blur


def joined_pairs(config: Config, work: Path, corpus: Corpus) -> Callable[[Random], Pair]:
    """A source of pairs. Its pages are joined when the first is wanted, and kept in `work`."""

    @cache
    def pages() -> list[np.ndarray]:
        path = work / "joined.npz"
        if not path.exists():
            made = [_joined(np.random.default_rng([4, k]), corpus) for k in range(config.joined_pages)]
            np.savez(path, *map(np.stack, zip(*made, strict=True)))
        return list(np.load(path).values())

    def pair(rng: Random) -> Pair:
        number, (down, right) = rng.integers(len(pages()[0])), rng.integers(0, 2, 2)
        planes, told, blur = (values[number] for values in pages())
        joined, sharp = planes[:, down : down - 2, right : right - 2].astype(np.float32)
        traits = np.array([blur * 6, *[np.nan] * (TRAITS - 1)], np.float32)
        return Pair.cut(rng, joined_layers(joined), sharp, told, traits, JOINED)

    return pair
