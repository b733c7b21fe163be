"""What each stage of `guided` adds with nothing known: `python -m tools.stages SHARP_PAGE...`."""

import io
import sys
from collections.abc import Iterator

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from docsr_cli.files.database import load_builtin
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.guide import tune_guide
from docsr_cli.patches.refine import refine
from docsr_cli.patches.search import own_library
from docsr_cli.patches.voting import poll
from docsr_cli.settings import Scanner
from tools.tables import print_table, squared_error

SCANNERS = {"x2": (ScanModel(2, 0.4, 4), 0), "x2-clean": (ScanModel(2), 0), "x3-jpeg": (ScanModel(3, 0.3, 2), 60)}
STAGES = ("guide", "+ examples, unpruned", "+ pruning", "+ blender", "+ MAP (`guided`)", "guide + MAP (`fast`)")


def stages(sharp: Plane, model: ScanModel, quality: int) -> Iterator[Plane]:
    """The page after each of `STAGES`. Without the blender, the votes count for half."""
    pixels, builtin, scale = next(degrade(sharp, model)), load_builtin(), model.scale
    if quality:
        Image.fromarray(pixels).save(file := io.BytesIO(), "jpeg", quality=quality)
        pixels = np.asarray(Image.open(file))
    guide = tune_guide(pixels := pixels.astype(np.float32), builtin.guide, Scanner(scale))
    yield (first := guide.restore(pixels, Workers()))
    scan, library = guide.scan(pixels), own_library(first, scale)
    for pruning in (False, True):
        yield (first + poll(first, library, scale, origin=(0, 0), pruning=pruning).votes.mean()) / 2
    yield (blended := refine(scan, first, library, builtin.blenders[scale], Workers())[0])
    yield scan.reconcile(blended)
    yield scan.reconcile(first)


def main(paths: list[str]) -> None:
    pages = [np.asarray(Image.open(path).convert("L")) for path in paths]
    pages = [page[: len(page) // 6 * 6, : page.shape[1] // 6 * 6] for page in pages]
    errors = [
        [[squared_error(p, page) for p in stages(page, *scanner)] for page in pages] for scanner in SCANNERS.values()
    ]
    logs = np.log(errors).mean(1)
    ratios = np.exp(np.vstack([logs, logs.mean(0)]).T - [*logs[:, 0], logs[:, 0].mean()])
    print_table(
        ["stage", *SCANNERS, "all"],
        ([name, *map("{:.3f}".format, row)] for name, row in zip(STAGES, ratios, strict=True)),
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
