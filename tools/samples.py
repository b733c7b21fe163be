"""Render `sample_pages/` and the README's picture: `python -m tools.samples`. Matplotlib supplies the open fonts."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from docsr_cli import upscale_single
from docsr_cli.image.grid import Plane, enlarge
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_pages"
SCANNER = ScanModel(3, blur=0.4, noise=4)
DPI, WIDTH, FRAMES = 300, 840, 6
STYLE = {"font.family": "STIXGeneral", "mathtext.fontset": "stix", "font.size": 8, "text.hinting": "none"}

EXAMPLE_TEXT = """The harbour office kept its ledgers in a dry room above the chandlery. Each volume lists the
vessels that paid dues, their masters, their cargo and the depth of water they drew. In 1874 the clerk entered
3,906 arrivals; by 1891 the figure had fallen to 2,158, because the railway took over the coal. A few pages were
spoiled when the roof gave way, and just one quire is missing. Readers may order copies of any page, at 0.35
for a half sheet, but the bindings are too weak to be pressed flat. Most requests come from families who hope
to trace a sailor. Others want the weather notes, which the clerks wrote in the margin every day at six, with the
height of the tide and the quarter of the wind. The index was begun twice and never finished. What survives of it
fills four boxes, sorted by the name of the ship and then by year, and was checked against the ledgers in 1962.
Where the two disagree, the ledger is taken to be right."""
TEST_TEXT = """The reading room opens at 9.30 on weekdays. Boxes ordered before noon arrive the same day; the
rest wait until morning. Maps larger than 84 by 59 cm are brought to the long table, and only pencils may be used
there. The survey of 1867 covers 412 parishes, of which 38 were drawn again after the flood. Its sheets were
scanned years ago, quickly and coarsely, and the small figures in the margins are hard to read."""
FORMULAE = (
    r"$\int_{a}^{b} f_{%d}(x)\,dx = \sum_{k=1}^{%d} w_k f(x_k) + \epsilon$",
    r"$\frac{\partial u}{\partial t} = %d\,\alpha \nabla^2 u - \frac{u^{%d}}{1 + \beta}$",
    r"$\sqrt{x^{%d} + y^2} \leq |x| + %d\,|y|, \quad \theta \in [0, \pi]$",
    r"$\lim_{n \to \infty} (1 + \frac{%d}{n})^{n} = e^{\lambda} \neq %d\,\sigma_{ij}$",
)


def text(figure: Figure, example: bool) -> None:
    lines = textwrap.fill(" ".join((EXAMPLE_TEXT if example else TEST_TEXT).split()), 56)
    figure.text(0.04, 0.96, lines, va="top", linespacing=1.3)


def equations(figure: Figure, example: bool) -> None:
    rng, count = np.random.default_rng(int(example)), 8 if example else 4
    for row in range(count):
        formula = FORMULAE[row % 4] % tuple(rng.integers(2, 10, 2))
        figure.text(rng.uniform(0.04, 0.12), 1 - (row + 0.55) / count, formula, va="center", fontsize=11)


def graph(figure: Figure, example: bool) -> None:
    rng, x = np.random.default_rng(int(example)), np.linspace(0, 10, 200)
    for axes in np.atleast_1d(figure.subplots(1 + example, gridspec_kw={"bottom": 0.17, "hspace": 0.4})):
        for style, label in (("k-", "measured"), ("k--", "model")):
            axes.plot(x, np.sin(x * rng.uniform(0.6, 1.6)) * np.exp(-x / rng.uniform(4, 9)), style, lw=0.7, label=label)
        axes.legend(edgecolor="k")


def rendered(draw: Callable[[Figure, bool], None], example: bool) -> Plane:
    """Drawn at twice the size and reduced, so that the letters fall at every sub-pixel phase."""
    file = io.BytesIO()
    with rc_context(STYLE):
        figure = Figure(figsize=(WIDTH / DPI, (960 if example else 420) / DPI))
        draw(figure, example)
        figure.savefig(file, dpi=2 * DPI, format="png")
    return np.asarray(Image.open(file).convert("L").reduce(2))


def save(pixels: Plane, path: Path, dpi: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, dpi=(dpi, dpi), optimize=True)


def sample(folder: str, name: str) -> Plane:
    """A page of `sample_pages/`."""
    return np.asarray(Image.open(SAMPLES / folder / f"{name}.png"))


def main() -> None:
    for draw in (text, equations, graph):
        name, sharp = draw.__name__, rendered(draw, example=False)
        save(rendered(draw, example=True), SAMPLES / "examples" / f"{name}.png", DPI)
        save(sharp, SAMPLES / "sharp" / f"{name}.png", DPI)
        frames = list(degrade(sharp, SCANNER, frames=FRAMES))
        save(frames[0], SAMPLES / "coarse" / f"{name}.png", DPI / SCANNER.scale)
        for number, frame in enumerate(frames, 1):
            save(frame, SAMPLES / "frames" / name / f"{number}.png", DPI / SCANNER.scale)
    coarse = sample("coarse", "text")
    halves = [page[:190] for page in (enlarge(coarse, 3), upscale_single(coarse, scale=3))]
    save(np.vstack([halves[0], np.full((4, WIDTH), 128, np.uint8), halves[1]]), ROOT / "docs/before-after.png", DPI)


if __name__ == "__main__":
    main()
