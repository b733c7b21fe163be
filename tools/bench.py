"""Times every path, as a whole process and through the Python API: `python -m tools.bench [WORD...]`.

Words pick the cases whose names hold them. The baseline is one-thread Tesseract reading the result, and for the
whole job OCRmyPDF.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image

import docsr_cli
from docsr_cli.image.grid import Plane
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel
from docsr_cli.settings import MULTI_METHODS, SCALES, SINGLE_METHODS
from tools.samples import sample
from tools.tables import print_table

DOCSR = str(Path(sys.executable).with_name("docsr"))
# A fresh, small parent: on Linux a child's peak memory starts at that of the process it was forked from.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass(frozen=True)
class Case:
    name: str
    arguments: list[str]  # of the command, without its output
    output: str = "out.png"
    call: Callable[[], object] | None = None
    read: bool = False  # whether to time Tesseract on the result
    rival: list[str] | None = None  # a command that does the same job, to time as the baseline


def frames_of(height: int, width: int, scale: int, count: int = 1) -> list[Plane]:
    """Scans of this size of a page that is full of text, from edge to edge."""
    block, shape = sample("examples", "text")[:780], (height * scale, width * scale)
    sharp = np.pad(block, [(0, max(side - own, 0)) for side, own in zip(shape, block.shape, strict=True)], mode="wrap")
    return list(degrade(sharp[: shape[0], : shape[1]] // 5 * 4 + 25, ScanModel(scale, 0.4, 4), frames=count))


def saved(pixels: Plane, name: str) -> str:
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name, dpi=(150, 150))
    return name


def flags(options: dict[str, Any]) -> list[str]:
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]


def single(name: str, pixels: Plane, *, read: bool = False, **options: Any) -> Case:
    """Through the command and the API."""
    call = partial(docsr_cli.upscale_single, pixels, **options)
    return Case(name, ["upscale-single", saved(pixels, f"{name}.png"), *flags(options)], call=call, read=read)


def multi(name: str, frames: list[Plane], **options: Any) -> Case:
    paths = [saved(frame, f"{name}/{number}.png") for number, frame in enumerate(frames)]
    call = partial(docsr_cli.upscale_multi, frames, **options)
    return Case(name, ["upscale-multi", *paths, *flags(options)], call=call)


def of_file(name: str, path: str, output: str, options: str = "") -> Case:
    """What only the command does."""
    return Case(name, ["upscale-single", path, *options.split()], output)


def whole_job() -> Case:
    """Four pages of a book, 34 lines each, in colour at 100 dpi."""
    sharp = np.pad(np.tile(sample("examples", "text")[35:775], (2, 1)), ((200, 240), (170, 190)), constant_values=255)
    scans = degrade(sharp // 5 * 4 + 25, ScanModel(3, 0.4, 3), frames=4)
    first, *others = (Image.fromarray((scan[..., None] * (1, 0.97, 0.88)).astype(np.uint8)) for scan in scans)
    first.save("book.pdf", save_all=True, append_images=others, resolution=100, quality=75)
    rival = [sys.executable, "-m", "ocrmypdf", "-q", "--oversample=300", "--output-type=pdf", "book.pdf", "rival.pdf"]
    case = of_file("whole job, 4 pages", "book.pdf", "out.pdf", "--dpi=300 --compact --ocr=eng")
    return replace(case, rival=rival if find_spec("ocrmypdf") else None)


def cases() -> Iterator[Case]:
    page, sharp = frames_of(1200, 840, 2)[0], np.tile(sample("examples", "text")[:780], (3, 2))
    yield Case(
        "build-db, 4 MP", ["build-db", saved(sharp, "sharp.png")], "book.npz", partial(docsr_cli.build_db, [sharp])
    )
    for scale in SCALES:
        for method in SINGLE_METHODS[:2]:
            yield single(
                f"page, {method}, x{scale}", frames_of(1200, 840, scale)[0], read=scale == 2, method=method, scale=scale
            )
    if Path("book.npz").exists():
        yield Case("page, with a database", ["upscale-single", saved(page, "page.png"), "--db=book.npz"], read=True)
    yield single("page, colour", np.dstack([page, page, page // 2 + 60]))
    yield single("page, 1-bit", page > 150)
    for options in ({"scale": 1}, {"scale": "auto"}, {"clean": True}):
        yield single(f"page, {flags(options)[0]}", page, **options)
    for suffix in ("tif", "jpg", "jp2", "webp", "pdf"):
        yield of_file(f"page, .{suffix}", saved(page, f"page.{suffix}"), f"out.{suffix}")
    for suffix in ("heic", "avif", "gif"):
        yield of_file(f"page, .{suffix} to .png", saved(page, f"page.{suffix}"), "out.png")
    for options in ("--dpi=400", "--mode=bilevel", "--quality=60", "--compact", "--ocr=eng", "--report=report.html"):
        yield of_file(f"page, .pdf, {options}", "page.pdf", "out.pdf", options)
    yield whole_job()
    for count in (10, 100):
        first, *others = (Image.fromarray(np.roll(page[:240, :160], number, 1)) for number in range(count))
        first.save(f"{count}.pdf", save_all=True, append_images=others, dpi=(150, 150))
        for options in ("--dpi=300", "--split", "--pages=5", "--dry-run"):
            yield of_file(f"PDF of {count} receipts, {options}", f"{count}.pdf", "out/", options)
    yield single("page x 10", frames_of(3800, 2650, 2)[0])
    for count, jobs in ((100, 2), (10, 2), (10, 1)):
        for number in range(count):
            saved(np.roll(page, number, 1), f"{count}/{number}.png")
        yield Case(f"folder of {count}, --jobs {jobs}", ["upscale-single", str(count), f"--jobs={jobs}"], "out")
    yield of_file("folder of 10, --join", "10", "out.pdf", "--join")
    yield multi("6 pages, joint, x3", frames_of(1200, 840, 3, 6), scale=3)
    for scale in SCALES:
        frames = frames_of(240, 160, scale, 6)
        for method in SINGLE_METHODS:
            yield single(f"receipt, {method}, x{scale}", frames[0], method=method, scale=scale)
        for method in MULTI_METHODS:
            yield multi(f"6 receipts, {method}, x{scale}", frames, method=method, scale=scale)


def timed(call: Callable[[], object]) -> tuple[float, object]:
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def measure(case: Case) -> list[object]:
    command = [sys.executable, "-c", MEASURE, DOCSR, *case.arguments, "-o", case.output, "--overwrite", "--quiet"]
    seconds, peak_kb = timed(partial(subprocess.check_output, command))
    api = f"{timed(case.call)[0]:.2f}" if case.call else ""
    ratio = ""
    if case.read and shutil.which("tesseract"):
        ocr = ["tesseract", case.output, "-", "--dpi", "300", "--psm", "6"]
        baseline, _ = timed(partial(subprocess.check_output, ocr, env=os.environ | {"OMP_THREAD_LIMIT": "1"}))
        ratio = f"{seconds / baseline:.2f}"
    if case.rival and shutil.which("tesseract"):
        ratio = f"{seconds / timed(partial(subprocess.check_call, case.rival))[0]:.2f}"
    return [case.name, f"{seconds:.2f}", api, int(peak_kb) // 1024, ratio]


def main(words: list[str]) -> None:
    pillow_heif.register_heif_opener()
    frames = frames_of(100, 100, 2, 3)
    for method in ("guided", "pruned"):  # compiles and loads the kernels
        docsr_cli.upscale_single(frames[0], method=method)
    docsr_cli.upscale_multi(frames)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        chosen = (case for case in cases() if not words or any(word in case.name for word in words))
        print_table(
            ["case", "command, s", "API, s", "peak of a process, MB", "over the baseline"], map(measure, chosen)
        )


if __name__ == "__main__":
    main(sys.argv[1:])
