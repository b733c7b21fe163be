"""docsr's error on your own sharp pages, made coarse in random ways: `python -m tools.quality PAGE_OR_FOLDER...`."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from docsr_cli import upscale_single
from docsr_cli.files.finding import find_scans
from docsr_cli.files.reading import read_headers, read_page
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.colour import to_levels
from docsr_cli.image.grid import enlarge
from docsr_cli.inverse.simulator import Simulated, simulate
from tools.tables import print_table, squared_error

SIDE, SCANS = 720, 12  # of the middle of each page, and how many scans are made of it


def simulated_scans(paths: Sequence[str]) -> Iterator[Simulated]:
    """Seeded random scans, at x2 and x3, of the first page of each file."""
    files = [file for path in map(Path, paths) for file in (find_scans(path).scans if path.is_dir() else [path])]
    if not files:
        sys.exit("give sharp pages, or folders of them")
    for number, file in enumerate(files):
        page = on_white(read_page(read_headers(file)[0]))
        if page.shape[2:] == (4,) or min(page.shape[:2]) < 96:
            sys.exit(f"{file}: give grey or RGB pages of at least 96 pixels a side")
        (top, rows), (left, columns) = ((max(n - SIDE, 0) // 2, min(n, SIDE) // 6 * 6) for n in page.shape[:2])
        sharp = to_levels(page[top : top + rows, left : left + columns])
        for scan in range(SCANS):
            yield simulate(np.random.default_rng([number, scan]), sharp, 3 if scan % 3 == 2 else 2)


def kinds(scan: Simulated) -> list[str]:
    traits = {
        "all": True,
        "Gaussian blur and noise": scan.gaussian,
        "averaged in linear light": scan.gamma > 1,
        "aliased": scan.aliased,
        "sharpened": scan.sharpening > 0,
        "shaken or smeared": scan.shake != 0,
        "JPEG": scan.jpeg,
        "another lossy codec": scan.compression > 0 and not scan.jpeg,
        "blur over 0.8": scan.blur > 0.8,
    }
    return [kind for kind, holds in traits.items() if holds]


def main(paths: Sequence[str]) -> None:
    ratios = defaultdict(list)
    for scan in simulated_scans(paths):
        scale = round(scan.scale)
        ours, bicubic = upscale_single(scan.pixels.astype(np.uint8), scale=scale), enlarge(scan.pixels, scale)
        for kind in kinds(scan):
            ratios[kind].append((squared_error(ours, scan.sharp) + 0.1) / (squared_error(bicubic, scan.sharp) + 0.1))
    print_table(
        ["scans", "cases", "error over bicubic's", "worst"],
        ([kind, len(r), f"{np.exp(np.log(r).mean()):.2f}", f"{max(r):.2f}"] for kind, r in ratios.items()),
    )


if __name__ == "__main__":
    main(sys.argv[1:])
