"""Holding a document's pages, new or skipped, to the limits that the user set."""

from dataclasses import dataclass, replace
from pathlib import Path

from docsr_cli.batch.plan import Document
from docsr_cli.batch.records import Record
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import FileError


@dataclass(frozen=True)
class Checks:
    """Each field is the option of that name."""

    reference: Path | None = None
    max_rmse: float | None = None
    report: Path | None = None

    def __post_init__(self) -> None:
        if self.max_rmse is not None and not self.reference:
            raise UsageError("--max-rmse has nothing to measure against; add --reference")

    def judged(self, record: Record, document: Document) -> Record:
        cause = None
        if self.reference and not document.reference:
            cause = "the reference folder has no file of this name; add one"
            if self.max_rmse is None:
                return replace(record, notes=(*record.notes, cause))
        elif self.max_rmse is not None and record.rmse is not None and record.rmse > self.max_rmse:
            cause = f"the RMSE is {record.rmse:.2f}, above --max-rmse {self.max_rmse:g}"
            cause += f"; compare it with {document.reference}"
        if not cause:
            return record
        return replace(record, status="failed", error=str(FileError(record.input, cause, record.page)))
