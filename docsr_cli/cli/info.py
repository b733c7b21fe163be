"""`docsr info`."""

import json
from contextlib import closing
from pathlib import Path

import click

from docsr_cli.batch import tasks
from docsr_cli.batch.executor import LocalPool, call
from docsr_cli.batch.records import printable
from docsr_cli.cli import options
from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import about
from docsr_cli.files.finding import find_scans


@click.command(short_help="Describe a database or a scan.")
@options.inputs
@options.max_pixels
@options.as_json
def info(inputs: tuple[Path, ...], max_pixels: int, as_json: bool) -> None:
    """Describe a database, or each page of a scan: its size, dpi, and estimated blur and noise."""
    all_read = True
    with closing(LocalPool(1, tasks.preload)) as pool:
        for path in (scan for given in inputs for scan in _files_in(given)):
            try:
                with about(path):
                    pages = call(pool, tasks.describe_file, path, max_pixels)
            except DocsrError as error:
                click.echo(f"error: {printable(error)}", err=True)
                all_read = False
                pages = [{"input": str(path), "status": "failed", "error": str(error)}] if as_json else []
            for properties in pages:
                click.echo(json.dumps(properties) if as_json else _listing(properties))
    click.get_current_context().exit(0 if all_read else 1)


def _files_in(given: Path) -> list[Path]:
    """With the folders that cannot be entered, so that they are reported."""
    found = find_scans(given)
    return [*found.scans, *(error.path for error in found.unreadable)] or [given]


def _listing(properties: dict[str, object]) -> str:
    rows = {name.replace("_", " "): _words(name, value) for name, value in properties.items() if name != "input"}
    width = max(map(len, rows))
    return "\n".join([printable(properties["input"]), *(f"  {name:{width}}  {words}" for name, words in rows.items())])


def _words(name: str, value: object) -> str:
    if isinstance(value, list):
        return {"dpi": " x ", "paper": " to ", "ink": " to "}.get(name, ",").join(_words("", item) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "unknown" if name == "dpi" else "not given"
    return f"{value:g}" if isinstance(value, float) else printable(value)
