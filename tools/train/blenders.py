"""Training the built-in blenders, on real pages and on rendered ones large enough to repeat their letters."""

import numpy as np

from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.simulator import simulate
from docsr_cli.network.guide import tune_guide
from docsr_cli.network.runtime import Network
from docsr_cli.patches.blender import CONTEXT, Blender, Lesson, train
from docsr_cli.patches.refine import lesson
from docsr_cli.patches.search import own_library
from docsr_cli.settings import Scanner
from tools.train.config import Config
from tools.train.corpus import Corpus
from tools.train.printing import SIDE, render

FIRST_SEED, LARGE = 100_000, 780  # of rendered pages that the network has not seen; their side
ROWS = 2500  # taken from each page


def train_blender(config: Config, network: Network, corpus: Corpus, scale: int) -> Blender:
    """It is kept blind to the estimate's own look. Otherwise it learns these few pages' print, and harms others."""
    looks = slice((scale + 2 * CONTEXT) ** 2)

    def one(number: int) -> Lesson:
        rng = np.random.default_rng([3, scale, number])
        large = not corpus.is_real(rng)
        sharp = render(FIRST_SEED + number, LARGE).astype(np.float32) if large else corpus.real_grey(rng, SIDE)
        page = simulate(rng, sharp, scale)
        guide = tune_guide(page.pixels, network, Scanner(scale))
        estimate = guide.restore(page.pixels, Workers(1))
        whole = lesson(guide.scan(page.pixels, estimate), estimate, page.sharp, own_library(estimate, scale), (0, 0))
        some = rng.permutation(len(whole.rows))[:ROWS]
        whole.rows[:, looks] = 0
        return Lesson(whole.rows[some], whole.corrections[some])

    blender = train(list(Workers().map(one, range(config.blender_pages))), scale, steps=config.blender_steps)
    blender.layers[0][looks] = 0
    return blender
