"""Training the built-in blenders, on real pages and on rendered ones large enough to repeat their letters."""

from functools import cache

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.simulator import simulate
from docsr_cli.network.guide import tune_guide
from docsr_cli.network.runtime import Network
from docsr_cli.patches.blender import Blender, Lesson, train
from docsr_cli.patches.refine import lesson
from docsr_cli.patches.search import own_library
from docsr_cli.settings import Scanner
from tools.train.config import Config
from tools.train.corpus import Corpus, varied
from tools.train.printing import SIDE, render

FIRST_SEED, LARGE = 100_000, 720  # of rendered pages that the network has not seen; their side
ROWS, STEPS = 1500, 4  # for each page
SHARES = {2: 1, 3: 0.7, 4: 0.4}  # of the pages, by scale


@cache
def _large_page(number: int) -> Plane:
    return render(FIRST_SEED + number, LARGE)


def train_blender(config: Config, network: Network, corpus: Corpus, scale: int) -> Blender:
    def one(number: int) -> Lesson:
        rng = np.random.default_rng([3, scale, number])
        sharp = corpus.real_grey(rng, SIDE) if corpus.is_real(rng) else _large_page(number).astype(np.float32)
        page = simulate(rng, varied(rng, sharp), scale)
        guide = tune_guide(page.pixels, network, Scanner(scale))
        estimate = guide.restore(page.pixels, Workers(1))
        whole = lesson(guide.scan(page.pixels, estimate), estimate, page.sharp, own_library(estimate, scale), (0, 0))
        some = rng.permutation(len(whole.rows))[:ROWS]
        return Lesson(whole.rows[some], whole.corrections[some])

    pages = round(config.blender_pages * SHARES[scale])
    return train(list(Workers().map(one, range(pages))), scale, steps=STEPS * pages)
