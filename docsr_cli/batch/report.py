"""The HTML report: one offline page that opens with a verdict and the pages to check."""

import base64
import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from docsr_cli.batch.records import PICTURED_PAGES, Record, printable, summary
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import about
from docsr_cli.files.formats import first_bytes
from docsr_cli.files.paths import exists
from docsr_cli.files.staging import publish, staging, sweep

SIGNATURE = b'<meta name="generator" content="docsr">'


class Report:
    def __init__(self, path: Path, overwrite: bool) -> None:
        with about(path):
            if exists(path) and SIGNATURE not in first_bytes(path) and not overwrite:
                raise UsageError(f"{path} exists and is not a docsr report; choose another name, or add --overwrite")
            sweep(path.parent)
            with staging(path):  # fail now, not at the end of a long run
                self._path = path
        self._inputs: set[Path] = set()
        self._records: list[Record] = []
        self._pictured: list[tuple[float, int]] = []  # a heap of concerns and indices, the least concern on top

    def add(self, records: list[Record], inputs: Iterable[Path]) -> None:
        self._inputs.update(inputs)
        for record in records:
            self._records.append(record)
            if record.pictures:
                heapq.heappush(self._pictured, (record.concern, len(self._records) - 1))
            if len(self._pictured) > PICTURED_PAGES:
                _, best = heapq.heappop(self._pictured)
                self._records[best] = replace(self._records[best], pictures={})

    def write(self) -> None:
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("docsr_cli.batch", "."),
            autoescape=True,
            finalize=_shown,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["data_url"] = _data_url
        records = sorted(self._records, key=lambda record: (-record.concern, record.input, record.page or 0))
        counts = summary(Counter(record.status for record in records))
        page = templates.get_template("report.html").generate(pages=list(enumerate(records)), summary=counts)
        with about(self._path), staging(self._path) as draft:
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(page)
            publish(draft, self._path, self._inputs)


def _shown(value: object) -> object:
    """What the template prints for a value, before it is escaped."""
    if hasattr(value, "__html__"):  # a macro's result
        return value
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else printable(value)


def _data_url(picture: bytes) -> str:
    return f"data:image/{'png' if picture[1:4] == b'PNG' else 'jpeg'};base64,{base64.b64encode(picture).decode()}"
