"""`--ocr`, in a worker."""

from pathlib import Path
from statistics import median_low

from docsr_cli.files.encoded import EncodedPage
from docsr_cli.files.pdf.ocr import add_text_layer, check_installed
from docsr_cli.files.pdf.writing import ASSUMED_DPI
from docsr_cli.files.stamp import Stamp

__all__ = ["check_installed", "make_searchable"]


def make_searchable(draft: Path, pages: list[EncodedPage], languages: str, stamp: Stamp, jobs: int) -> None:
    """Pages in layers are read at the resolution of their letters."""
    layered = [max(page.dpi or [ASSUMED_DPI]) for page in pages if page.layers]
    add_text_layer(draft, languages, stamp, least_dpi=median_low(layered) if layered else None, jobs=jobs)
