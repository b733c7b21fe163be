"""Datsenko and Elad's experiments on the sample pages. Prints the tables and draws `docs/pruning.png`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.model import ScanModel
from docsr_cli.single.datsenko_elad import (
    STOP_SHARE,
    Pairs,
    PatchSettings,
    find_candidates,
    prior_weight,
    pruning_rounds,
    published,
)
from tools.samples import ROOT, sample
from tools.tables import print_table, squared_error

KERNEL = (0.25, 0.5, 0.25)
METHODS = ("nearest", "mmse", "mode", "map", "pruned")


@dataclass(frozen=True)
class Experiment:
    name: str
    model: ScanModel
    settings: PatchSettings = PatchSettings()

    @cached_property
    def sharp(self) -> Plane:
        return sample("sharp", self.name)[:300, 60:660].astype(np.float32)

    @cached_property
    def scan(self) -> Plane:
        return self.model.observe(self.sharp, np.random.default_rng(0))

    def pairs(self) -> Pairs:
        return Pairs(sample("examples", self.name)[None], self.model, self.settings)

    def errors(self, *methods: str) -> list[float]:
        pairs = self.pairs()
        return [squared_error(published(self.scan, pairs, method, Workers()), self.sharp) for method in methods]

    def plot_pruning(self, axes: Axes) -> None:
        found, points = find_candidates(self.scan, self.pairs()), []
        for step in pruning_rounds(self.scan, self.model, found, prior_weight(self.model)):
            pruned = 100 * (1 - step.active.sum() / found.active.sum())
            points.append((pruned, squared_error(step.fine, self.sharp) ** 0.5, step.spread))
        pruned, rmse, spread = np.array(points).T
        axes.plot(pruned, rmse, "k")
        axes.plot(pruned[stop := np.argmax(spread <= STOP_SHARE)], rmse[stop], "ro", label="the rule stops here")
        axes.set(title=f"{self.name}, x{self.model.scale}", xlabel="candidates pruned, %", ylabel="RMSE")
        axes.legend()


def main() -> None:
    text = Experiment("text", ScanModel(2, noise=8, kernel=KERNEL))
    experiments = [text, *(Experiment(name, replace(text.model, scale=3)) for name in ("equations", "graph"))]
    print_table(
        ["page", "bicubic", *METHODS],
        ([e.name, squared_error(e.model.interpolate(e.scan), e.sharp), *e.errors(*METHODS)] for e in experiments),
    )
    print_table(
        ["n", "m = 2n - 3", "m = 2n - 1", "m = 2n + 1"],
        (
            [n, *(replace(text, settings=PatchSettings(n, 2 * n + k)).errors("map")[0] for k in (-3, -1, 1))]
            for n in (3, 5, 7)
        ),
    )
    noisy_or_not = {noise: replace(text, model=replace(text.model, noise=noise)) for noise in (8, 0)}
    print_table(
        ["noise", "raw", "high-pass"],
        (
            [n, *e.errors("map"), *replace(e, settings=PatchSettings(high_pass=True)).errors("map")]
            for n, e in noisy_or_not.items()
        ),
    )
    figure = Figure(figsize=(10, 3), layout="constrained")
    for experiment, axes in zip(experiments, figure.subplots(1, 3), strict=True):
        experiment.plot_pruning(axes)
    figure.savefig(ROOT / "docs/pruning.png", dpi=90)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
