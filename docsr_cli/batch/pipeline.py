"""The options that decide what happens to a page, and the text that stands for them in an output's stamp."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from docsr_cli.batch.operations import Geometry, Operation, UpscaleSingle
from docsr_cli.errors import UsageError
from docsr_cli.image.page import Header, Page, is_placeholder
from docsr_cli.image.paper import Paper
from docsr_cli.version import __version__

MAX_PIXELS = 600_000_000
PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Finishing:
    """What follows the operation. Each field is the option of that name."""

    mode: str | None = None
    straighten: bool = False
    paper: Paper | None = None
    clean: bool = False
    quality: int | None = None
    compact: bool = False
    ocr: str | None = None
    ocr_engine: str | None = None
    redo_ocr: bool = False
    text: str | None = None
    pdfa: bool = False

    def __post_init__(self) -> None:
        for option in ("ocr_engine", "redo_ocr", "text"):
            if getattr(self, option) and not self.ocr:
                raise UsageError(f"--{option.replace('_', '-')} needs --ocr with a language, such as --ocr eng")

    @property
    def changes_pixels(self) -> bool:
        return bool(self.mode or self.clean or self.quality or self.compact)

    @property
    def pdf_option(self) -> str | None:
        """The name of an option that only a PDF can honour, if one is set."""
        asked = {
            "--compact": self.compact,
            "--pdfa": self.pdfa,
            "--paper": self.paper,
            "--ocr": self.ocr and not self.text,
        }
        return next((name for name, value in asked.items() if value), None)


@dataclass(frozen=True)
class Pipeline:
    """All that `process_page` needs to know beyond the page."""

    operation: Operation
    finishing: Finishing
    max_pixels: int = MAX_PIXELS

    def geometry(self, scan: Header | Page, size: tuple[int, int] | None = None) -> Geometry:
        """--paper gives a scan without a true resolution the one at which it fits; `size` is its straightened one."""
        operation, paper = self.operation, self.finishing.paper
        if not paper or not isinstance(operation, UpscaleSingle) or (scan.dpi and not is_placeholder(scan.dpi)):
            return operation.geometry(scan)
        assumed = operation.assume_dpi or paper.dpi(size or scan.size)
        return replace(replace(operation, assume_dpi=assumed).geometry(scan), paper=paper)

    @property
    def settings(self) -> str:
        options = vars(self.operation.scanner) | vars(self.operation) | vars(self.finishing)
        return describe(self.operation.name, options | {"scanner": None})


def describe(command: str, options: dict[str, object]) -> str:
    """The version, the command, the options that are set, and the weights' hash."""
    return " ".join([__version__, command, *assignments(options), f"weights={weights_hash()}"])


def assignments(options: dict[str, object]) -> list[str]:
    """name=value for each option that is set."""
    return [
        f"{name.replace('_', '-')}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in options.items()
        if value is not None and value is not False and value != ()
    ]


@cache
def weights_hash() -> str:
    """Of every trained file in the package, so that outputs are redone when one changes."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.glob("*/*.npz")))).hexdigest()[:12]
