"""What became of each page, in plain values, so that the parent process needs no NumPy."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from docsr_cli.files.failures import FileError

PICTURED_PAGES = 200  # in a report; the rest are rows of a table
REPORT_ONLY = {"report_only": True}  # marks a field that --json leaves out
DECIMALS = 4  # that --json prints, and that a stamp keeps
# An output's stamp keeps every field of a record for when it is skipped, except for these, which tell of one run.
OF_THE_RUN = {"input", "output", "status", "seconds", "error", "notes", "scale", "blur", "noise", "frames"}
OF_THE_RUN |= {"differences", "shown_part", "pictures"}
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
    words: int | None = None  # that --ocr read
    confidence: float | None = None  # in them, from 0 to 1
    scale: int | None = None
    width: int | None = None  # of the result, in a dry run
    height: int | None = None
    blur: float | None = None
    noise: float | None = None
    turn_degrees: float | None = None  # anticlockwise, by --straighten
    flattened: bool | None = None
    rmse: float | None = None
    psnr: float | None = None
    bicubic_rmse: float | None = None
    bicubic_psnr: float | None = None
    error: str | None = None
    notes: tuple[str, ...] = ()
    frames: tuple[FrameRecord, ...] = ()
    differences: tuple[Box, ...] = ()  # where the frames show other marks than the first
    losses: tuple[Box, ...] = ()  # where finishing has lost marks
    shown_part: Box | None = field(default=None, metadata=REPORT_ONLY)  # in the pictures before and after
    # PNG or JPEG files, by role.
    pictures: dict[str, bytes] = field(default_factory=dict, metadata=REPORT_ONLY)

    @property
    def concern(self) -> float:
        """Failures rank highest, then pages with a cause, and among equals the less legible."""
        return 4 * bool(self.error) + 2 * bool(self.cause) - (1 if self.legibility is None else self.legibility)


def remember(records: Sequence[Record], inputs: Sequence[Path]) -> tuple[dict[str, Any], ...]:
    """The records as a stamp keeps them, with each input as its place among these."""
    places = {path: place for place, path in enumerate(inputs)}
    return tuple(
        {
            name: round_floats(value)
            for name, value in vars(record).items()
            if name not in OF_THE_RUN and value not in (None, ())
        }
        | {"input": places[record.input]}
        for record in records
    )


def recall(page: dict[str, Any], inputs: Sequence[Path], blank: Record) -> Record:
    """The blank record, with what `remember` kept."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    kept = {one.name: frozen(page[one.name]) for one in fields(Record) if one.name in page}
    return replace(blank, **kept | {"input": inputs[min(page["input"], len(inputs) - 1)]})


def round_floats(value: Any) -> Any:
    """Those in tuples and dictionaries too. JSON has no infinity."""
    if isinstance(value, float):
        return round(value, DECIMALS) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {name: round_floats(item) for name, item in value.items()}
    return [round_floats(item) for item in value] if isinstance(value, tuple) else value


def summary(counts: Counter[str], first: str = "done") -> str:
    return ", ".join(f"{counts[status]} {status}" for status in (first, "skipped", "failed"))


def printable(text: object) -> str:
    """One line, in which no file name can steer the terminal or fail to encode."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def failure_record(error: FileError) -> Record:
    return Record(error.path, None, error.page, "failed", error=str(error))
