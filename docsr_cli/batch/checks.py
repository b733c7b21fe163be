"""Holding a document's pages, new or skipped, to the limits that the user set."""

from dataclasses import dataclass, replace
from pathlib import Path

from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import DECIMALS, Record
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import FileError


@dataclass(frozen=True)
class Checks:
    """Each field is the option of that name."""

    reference: Path | None = None
    max_rmse: float | None = None
    min_legibility: float | None = None
    report: Path | None = None

    def __post_init__(self) -> None:
        if self.max_rmse is not None and not self.reference:
            raise UsageError("--max-rmse has nothing to measure against; add --reference")

    def judged(self, record: Record, document: Document) -> Record:
        cause, reference = None, document.references[record.input]
        if self.reference and not reference:
            cause = "the reference folder has no file of this name; add one"
            if self.max_rmse is None:
                record, cause = replace(record, notes=(*record.notes, cause)), None
        elif self.max_rmse is not None and record.rmse is not None and record.rmse > self.max_rmse:
            cause = f"the RMSE is {record.rmse:.2f}, above --max-rmse {self.max_rmse:g}; compare it with {reference}"
        # A skipped page must be judged as it was when it was made, and its stamp keeps only so many decimals.
        least = self.min_legibility or 0
        if not cause and record.legibility is not None and round(record.legibility, DECIMALS) < least:
            why = f" ({record.cause})" if record.cause else ""
            cause = f"its legibility is {record.legibility:.2f}{why}, below --min-legibility {self.min_legibility:g}"
            cause += "; look at the result, or scan it again"
        if not cause:
            return record
        return replace(record, status="failed", error=str(FileError(record.input, cause, record.page)))
