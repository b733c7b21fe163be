"""Times reading and writing long PDFs, without the restoration: `python -m tools.long_pdf`."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from docsr_cli.files.reading import read_headers, read_page
from docsr_cli.files.stamp import Stamp
from docsr_cli.files.writing import encode, replace_scans, write_pages
from docsr_cli.image.page import Header, Page
from tools.tables import print_table

SAMPLE = Path(__file__).parents[1] / "sample_pages/sharp/text.png"
STAMP = Stamp("benchmark", "0", "0")


def make(path: Path, pages: int, bilevel: bool) -> None:
    """Every page is an image of its own. A JPEG is decoded directly, and a 1-bit page is drawn by PDFium."""
    pixels = np.asarray(Image.open(SAMPLE).convert("L"))[:400, :400]
    page, source = Page(pixels > 128 if bilevel else pixels), Header(path, "jpeg", 1, (400, 400), coding="lossy")
    write_pages([encode(page, "pdf", path.with_name("page"), source=source)] * pages, "pdf", STAMP, path)


def copy(path: Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of decoding every scan and putting it back."""
    started = time.process_time()
    scans = [
        (header, encode(read_page(header), "pdf", path.with_name(f"page-{header.page}"), source=header, quality=95))
        for header in read_headers(path, in_place=True)
    ]
    replace_scans(path, scans, STAMP, path.with_name("copy.pdf"))
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    rows = []
    for name, pages in ((name, pages) for name in ("JPEG", "Group 4") for pages in (300, 3000)):
        fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
        with tempfile.TemporaryDirectory() as folder, fresh:
            path = Path(folder, "long.pdf")
            fresh.submit(make, path, pages, name != "JPEG").result()
            seconds, peak = fresh.submit(copy, path).result()
            rows.append([name, pages, f"{path.stat().st_size / 2**20:.0f}", f"{seconds:.1f}", f"{peak:.0f}"])
    print_table(["scans", "pages", "file, MB", "CPU seconds", "peak memory, MB"], rows)


if __name__ == "__main__":
    main()
