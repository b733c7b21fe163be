"""The HTML report: one offline page, the worst-fitting pages first."""

import base64
import heapq
import html
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path

from docsr_cli.batch.records import PICTURED_PAGES, Record
from docsr_cli.cli.console import summary
from docsr_cli.cli.progress import printable
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import about
from docsr_cli.files.formats import first_bytes
from docsr_cli.files.staging import publish, staging, sweep

SIGNATURE = b'<meta name="generator" content="docsr">'


class Report:
    def __init__(self, path: Path, overwrite: bool) -> None:
        with about(path):
            if path.exists() and SIGNATURE not in first_bytes(path) and not overwrite:
                raise UsageError(f"{path} exists and is not a docsr report; choose another name, or add --overwrite")
            sweep(path.parent)
            with staging(path):  # fail now, not at the end of a long run
                self._path = path
        self._records: list[Record] = []
        self._pictured: list[tuple[float, int]] = []  # a heap of fits and indices, the best fit on top

    def add(self, records: list[Record]) -> None:
        for record in records:
            self._records.append(record)
            if record.pictures:
                heapq.heappush(self._pictured, (_badness(record), len(self._records) - 1))
            if len(self._pictured) > PICTURED_PAGES:
                _, best = heapq.heappop(self._pictured)
                self._records[best] = replace(self._records[best], pictures={})

    def write(self) -> None:
        top, bottom = (resources.files(__package__) / "report.html").read_text("utf-8").split("<!-- pages -->")
        with about(self._path), staging(self._path) as draft:
            with draft.open("w", encoding="utf-8") as file:
                file.write(top)
                file.writelines(self._body())
                file.write(bottom)
            publish(draft, self._path)

    def _body(self) -> Iterator[str]:
        records = sorted(self._records, key=lambda record: (-_badness(record), record.input, record.page or 0))
        yield f"<p>{summary(Counter(record.status for record in records))}. The worst-fitting pages come first.</p>\n"
        if errors := [record.error for record in records if record.error]:
            yield f'<section class="failed"><h2>Failures</h2>{_bullets(errors)}</section>\n'
        yield from (_card(record) for record in records if "after" in record.pictures)
        headings = ("Input", "Page", "Status", "Fit RMSE", "RMSE", "Bicubic RMSE", "Notes")
        rows = (
            (one.input, one.page, one.status, one.fit_rmse, one.rmse, one.bicubic_rmse, "; ".join(one.notes))
            for one in records
        )
        yield f"<section><h2>All pages</h2>{_table(headings, rows)}</section>\n"


def _badness(record: Record) -> float:
    return (record.fit_rmse or 0) + 1000 * bool(record.error)


def _text(value: object) -> str:
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else html.escape(printable(value))


def _bullets(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(item)}</li>" for item in items) + "</ul>"


def _table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    body = "".join("<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in row) + "</tr>\n" for row in rows)
    return "<table><tr>" + "".join(f"<th>{heading}</th>" for heading in headings) + f"</tr>\n{body}</table>"


def _image(record: Record, role: str, description: str) -> str:
    if not (data := record.pictures.get(role)):
        return ""
    kind = "png" if data.startswith(b"\x89PNG") else "jpeg"
    return f'<img class="{role}" alt="{description}" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'


def _card(record: Record) -> str:
    figures = {
        "fit RMSE": record.fit_rmse,
        "RMSE": record.rmse,
        "bicubic RMSE": record.bicubic_rmse,
        "PSNR": record.psnr,
        "scale": record.scale,
        "blur": record.blur,
        "noise": record.noise,
    }
    facts = [record.status, *(f"{name} {_text(value)}" for name, value in figures.items() if value is not None)]
    spot, place, legend = "", "the middle of the page", "The page. Only a fresh result has a map of its fit."
    if record.worst_spot:
        spot = '<i style="left:{:.1%};top:{:.1%}"></i>'.format(*record.worst_spot)
        place, legend = "the ring", "Red is a poor fit; the ring is the poorest."
    frames = ((one.input, *one.shift_px, one.turn_degrees, one.weight, one.left_out) for one in record.frames)
    frame_headings = ("Frame", "Down (px)", "Right (px)", "Turn (°)", "Weight", "Left out because")
    return f"""<section class="card"><h2>{_text(record.input)}, page {record.page}</h2>
<p>{" · ".join(facts)}</p>{_bullets(record.notes) if record.notes else ""}
<div class="figures"><figure>
<div class="compare">{_image(record, "after", "the result")}{_image(record, "before", "the scan")}</div>
<input type="range" min="0" max="100" value="50" aria-label="scan or result">
<figcaption>Scan (left) and result (right), at {place}.</figcaption></figure>
<figure><div class="map">{_image(record, "page", "the page")}{_image(record, "misfit", "the misfit")}{spot}</div>
<figcaption>{legend}</figcaption></figure>{_pruning_curve(record.pruning) if record.pruning else ""}</div>
{_table(frame_headings, frames) if record.frames else ""}</section>
"""


def _pruning_curve(steps: tuple[tuple[float, float], ...]) -> str:
    """The examples' disagreement against the share that has been pruned."""
    most_pruned = max(max(1 - kept for kept, _ in steps), 0.01)
    highest = max(max(disagreement for _, disagreement in steps), 0.01)
    points = [(40 + 180 * (1 - kept) / most_pruned, 130 - 120 * disagreement / highest) for kept, disagreement in steps]
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5"/>' for x, y in points)
    return f"""<figure><svg width="240" height="150" role="img" aria-label="pruning curve">
<path d="M40 10V130H220"/><polyline points="{line}"/>{dots}
<text x="35" y="14">{highest:.1f}</text><text x="35" y="133">0</text>
<text x="230" y="146">{most_pruned:.0%} pruned</text>
</svg><figcaption>The examples' RMS disagreement with the estimate, as they are pruned.</figcaption></figure>"""
