"""Fit the legibility model, and check it on pages that it was not fitted on.

Needs Tesseract, PyTorch and the fonts and word lists in tools/train/apt-packages.txt.
"""

import pickle
from pathlib import Path

import click
import numpy as np
import torch
from PIL import Image
from scipy.stats import spearmanr

from docsr_cli.finish import legibility
from docsr_cli.finish.legibility import CAUSES, DOUBTFUL, judged, measurements
from docsr_cli.finish.lines import find_lines
from docsr_cli.image.grid import Plane
from tools.legibility.samples import Sample, rendered, sample, transcribed

WEIGHTS = Path(legibility.__file__).with_suffix(".npz")
HIDDEN, STEPS, DECAY = 32, 400, 3e-4
HELD_OUT = 5  # one source page in so many


def fitted(features: Plane, samples: list[Sample]) -> dict[str, Plane]:
    """Cross-entropy with the share read, and with the faults of the pages that read badly."""
    torch.manual_seed(0)
    mean, spread = features.mean((0, 1)), features.std((0, 1))
    inputs = torch.from_numpy(((features - mean) / spread).clip(-4, 4))
    read = torch.tensor([page.read for page in samples])
    faults = torch.tensor([[cause in page.faults for cause in CAUSES] for page in samples])
    blamed = faults.any(1) & (read < 0.95)
    first, last = torch.nn.Linear(features.shape[2], HIDDEN), torch.nn.Linear(HIDDEN, 1 + len(CAUSES))
    optimiser = torch.optim.Adam([*first.parameters(), *last.parameters()], 0.02, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        some = inputs[:, torch.randperm(inputs.shape[1])[:16]]
        out = last(torch.tanh(first(some + 0.1 * torch.randn(len(some), 1, some.shape[2]))))
        loss = torch.nn.functional.binary_cross_entropy(out[..., 0].sigmoid().mean(1), read)
        loss -= 0.2 * (out[..., 1:].mean(1).softmax(1) * faults)[blamed].sum(1).log().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    learnt = {"in": first.weight.T, "bias": first.bias, "out": last.weight.T, "out_bias": last.bias}
    return {"mean": mean, "spread": spread} | {name: value.detach().numpy() for name, value in learnt.items()}


def verdict(features: Plane, samples: list[Sample], weights: dict[str, Plane]) -> str:
    shares, causes = judged(features, weights)
    read = np.array([page.read for page in samples])
    flagged = [
        (CAUSES[odds.argmax()], page)
        for odds, page, share in zip(causes, samples, shares, strict=True)
        if share < DOUBTFUL
    ]
    return (
        f"{len(samples)} pages: rank correlation {spearmanr(shares, read).statistic:.3f}, "
        f"mean error {np.abs(shares - read).mean():.3f}, "
        f"flagged {np.mean(shares[read < 0.5] < DOUBTFUL):.0%} of those under 0.5 "
        f"and {np.mean(shares[read > 0.95] < DOUBTFUL):.0%} of those over 0.95, "
        f"cause right for {np.mean([cause in page.faults for cause, page in flagged]):.0%}"
    )


@click.command(help=__doc__)
@click.argument("pages", nargs=-1, type=Path)
@click.option("--cache", type=Path, required=True, help="A folder that keeps the samples between runs.")
@click.option("--count", default=900, show_default=True, help="Samples; half are from PAGES, sharp crops of print.")
@click.option("--check", is_flag=True, help="Only measure the model that is installed.")
def main(pages: tuple[Path, ...], cache: Path, count: int, check: bool) -> None:
    torch.set_num_threads(1)
    cache.mkdir(parents=True, exist_ok=True)

    def cached(name: str, make):
        if not (path := cache / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())

    real = cached("real", lambda: [s for p in pages if (s := transcribed(np.asarray(Image.open(p).convert("L"))))])
    rows, samples, held = [], [], []
    for seed in range(count):
        rng, source = np.random.default_rng(seed), seed // 2 % len(real) if real and seed % 2 == 0 else None
        page = cached(str(seed), lambda rng=rng, k=source: sample(rendered(rng) if k is None else real[k], rng))
        if lines := find_lines(page.restored):
            rows.append(measurements(page.restored, page.scan, lines))
            samples.append(page)
            held.append((seed if source is None else source) % HELD_OUT == 0)
    print(f"no text found on {count - len(samples)} of {count} pages")
    for source, sharp in enumerate(real):  # as a page that is fine enough passes through, grain and all
        rows.append(measurements(sharp.pixels, sharp.pixels, find_lines(sharp.pixels)))
        samples.append(Sample(sharp.pixels, sharp.pixels, (), 1.0))
        held.append(source % HELD_OUT == 0)
    features, test, train = np.array(rows), np.flatnonzero(held), np.flatnonzero(np.logical_not(held))
    if check:
        print(verdict(features, samples, dict(np.load(WEIGHTS))))
        return
    weights = fitted(features[train], [samples[k] for k in train])
    print("fitted on", verdict(features[train], [samples[k] for k in train], weights))
    print("held out", verdict(features[test], [samples[k] for k in test], weights))
    np.savez(WEIGHTS, **fitted(features, samples))


if __name__ == "__main__":
    main()
