"""What became of each page, in plain values, so that the parent process needs no NumPy."""

from dataclasses import dataclass, field
from pathlib import Path

from docsr_cli.files.failures import FileError

PICTURED_PAGES = 200  # in a report; the rest are rows of a table
REPORT_ONLY = {"report_only": True}  # marks a field that --json leaves out
type Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the page's width and height


@dataclass(frozen=True)
class FrameRecord:
    """A `FrameReport`, with the frame's name."""

    input: str
    shift_px: tuple[float, float]
    turn_degrees: float
    weight: float
    left_out: str | None
    zoom: float = 1.0
    differs_at: tuple[tuple[int, int, int, int], ...] = ()


@dataclass(frozen=True)
class Record:
    """One page's line of --json, where a field after `legibility` appears only if it has a value."""

    input: Path
    output: Path | None
    page: int | None  # of the input
    status: str  # done, skipped or failed; in a dry run, planned
    seconds: float = 0.0
    fit_rmse: float | None = None
    legibility: float | None = None
    cause: str | None = None  # why somebody should look at the page
    scale: int | None = None
    width: int | None = None  # of the result, in a dry run
    height: int | None = None
    blur: float | None = None
    noise: float | None = None
    rmse: float | None = None
    psnr: float | None = None
    bicubic_rmse: float | None = None
    bicubic_psnr: float | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    frames: tuple[FrameRecord, ...] = ()
    differences: tuple[Box, ...] = ()  # where the frames show other marks than the first
    shown_part: Box | None = field(default=None, metadata=REPORT_ONLY)  # in the pictures before and after
    # PNG or JPEG files, by role.
    pictures: dict[str, bytes] = field(default_factory=dict, metadata=REPORT_ONLY)

    @property
    def concern(self) -> float:
        """Failures rank highest, then pages with a cause, and among equals the less legible."""
        return 4 * bool(self.error) + 2 * bool(self.cause) - (1 if self.legibility is None else self.legibility)


def failure_record(error: FileError) -> Record:
    return Record(error.path, None, error.page, "failed", error=str(error))
