"""What became of each page, in plain values, so that the parent process needs no NumPy."""

from dataclasses import dataclass, field
from pathlib import Path

from docsr_cli.files.failures import FileError

PICTURED_PAGES = 200  # in a report; the rest are rows of a table
REPORT_ONLY = {"report_only": True}  # marks a field that --json leaves out


@dataclass(frozen=True)
class FrameRecord:
    """A `FrameReport`, with the frame's name."""

    input: str
    shift_px: tuple[float, float]
    turn_degrees: float
    weight: float
    left_out: str | None


@dataclass(frozen=True)
class Record:
    """One page's line of --json, where a field after `fit_rmse` appears only if it has a value."""

    input: Path
    output: Path | None
    page: int | None  # of the input
    status: str  # done, skipped or failed
    seconds: float = 0.0
    fit_rmse: float | None = None
    legibility: float | None = None
    cause: str | None = None  # why somebody should look at the page
    scale: int | None = None
    blur: float | None = None
    noise: float | None = None
    rmse: float | None = None
    psnr: float | None = None
    bicubic_rmse: float | None = None
    bicubic_psnr: float | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    frames: tuple[FrameRecord, ...] = ()
    # The share of the examples that is kept, and their disagreement, after each round.
    pruning: tuple[tuple[float, float], ...] = field(default=(), metadata=REPORT_ONLY)
    # Where the fit is poorest, as shares of the width and height.
    worst_spot: tuple[float, float] | None = field(default=None, metadata=REPORT_ONLY)
    # PNG or JPEG files, by role.
    pictures: dict[str, bytes] = field(default_factory=dict, metadata=REPORT_ONLY)


def failure_record(error: FileError) -> Record:
    return Record(error.path, None, error.page, "failed", error=str(error))
