"""One output file to make, and the record of each of its pages."""

from dataclasses import dataclass, field
from pathlib import Path

from docsr_cli.settings import Scanner
from docsr_cli.version import __version__

MAX_PIXELS = 600_000_000
PICTURED_PAGES = 200  # in a report; the rest are rows of a table
UPSCALE_SINGLE, UPSCALE_MULTI, DEGRADE, BUILD_DB = "upscale-single", "upscale-multi", "degrade", "build-db"


@dataclass(frozen=True)
class DatabaseFile:
    path: Path
    content: str  # a hash


@dataclass(frozen=True)
class Recipe:
    """What is done to every page. Whatever a command does not use is None."""

    command: str
    scanner: Scanner  # its scale is None where `dpi` chooses one for each page
    method: str | None = None
    patch_size: int | None = None
    database: DatabaseFile | None = None
    dpi: float | None = None
    mode: str | None = None
    seed: int | None = None
    max_pixels: int = MAX_PIXELS


@dataclass(frozen=True)
class Job:
    sources: tuple[Path, ...]  # as the user knows them: the files, or the folder that they were found in
    inputs: tuple[Path, ...]
    output: Path
    format: str
    frames: tuple[int, ...] = ()  # which simulated scans `degrade` puts in this file
    reference: Path | None = None

    @property
    def name(self) -> Path:
        return self.sources[0]


def describe(recipe: Recipe, job: Job) -> str:
    """Everything that decides the output's bytes, apart from the input."""
    kernel = recipe.scanner.kernel
    options = vars(recipe.scanner) | {
        "kernel": kernel and ",".join(map(str, kernel)),
        "method": recipe.method,
        "patch-size": recipe.patch_size,
        "db": recipe.database and recipe.database.content,
        "dpi": recipe.dpi,
        "mode": recipe.mode,
        "seed": recipe.seed,
        "frames": ",".join(map(str, job.frames)) or None,
        "format": job.format,
    }
    given = (f"{name}={value}" for name, value in options.items() if value is not None)
    return " ".join([__version__, recipe.command, *given])


@dataclass(frozen=True)
class Frame:
    """A frame's report, with its name."""

    input: str
    shift_px: tuple[float, float]
    turn_degrees: float
    weight: float
    left_out: str | None


@dataclass(frozen=True)
class Record:
    """What became of one page. It holds plain values only, so that the parent process needs no NumPy."""

    input: Path
    output: Path | None
    page: int | None
    status: str  # done, skipped or failed
    seconds: float = 0.0
    fit_rmse: float | None = None
    scale: int | None = None
    blur: float | None = None
    noise: float | None = None
    rmse: float | None = None
    psnr: float | None = None
    bicubic_rmse: float | None = None
    bicubic_psnr: float | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    frames: tuple[Frame, ...] = ()
    pruning: tuple[tuple[float, float], ...] = ()  # the share kept and their disagreement, after each round
    worst_spot: tuple[float, float] | None = None  # where the fit is poorest, as shares of the width and height
    pictures: dict[str, bytes] = field(default_factory=dict)  # PNG or JPEG files for the report, by role
