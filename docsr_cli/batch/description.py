"""What `docsr info` says about a database or a scan."""

import json
import math
from pathlib import Path

from docsr_cli.batch.operations import Operation
from docsr_cli.files.database import load_builtin, load_database
from docsr_cli.files.failures import about
from docsr_cli.files.formats import FORMATS, first_bytes
from docsr_cli.files.reading import check_size, read_headers, read_page
from docsr_cli.files.stamp import read_stamp
from docsr_cli.finish.transparency import on_white
from docsr_cli.image.page import Header
from docsr_cli.network.inspection import estimate_scanner
from docsr_cli.settings import Scanner


def describe_file(path: Path, max_pixels: int) -> list[dict[str, object]]:
    """The properties of a database, or of each page of a scan, as plain values."""
    if path.suffix.lower() == ".npz" or first_bytes(path).startswith(b"PK"):
        pages = [load_database(path).describe()]
    else:
        pages = [_describe_page(header, max_pixels) for header in read_headers(path)]
    stamp = read_stamp(path)
    origin = {"made_by": f"docsr {stamp.settings}"} if stamp else {}
    described = [{"input": str(path)} | properties | origin for properties in pages]
    return json.loads(json.dumps(described, default=lambda value: value.tolist()))  # NumPy's numbers become Python's


def _describe_page(header: Header, max_pixels: int) -> dict[str, object]:
    properties: dict[str, object] = {"page": header.page, "format": FORMATS[header.format].name}
    if header.problem:
        return properties | {"note": header.problem}
    check_size(header, math.prod(header.size), max_pixels)
    page = read_page(header)
    with about(header.path, header.page):
        estimate = estimate_scanner(on_white(page), load_builtin().network)
    resolution = Operation(Scanner()).resolution(page)
    return properties | {
        "width": page.size[0],
        "height": page.size[1],
        "dpi": resolution and [round(dpi, 2) for dpi in resolution],
        "colour": page.colour,
        "bits": page.bits,
        "alpha": page.alpha is not None,
        "icc_profile": page.icc is not None,
        "blur": round(float(estimate.blur), 2),
        "noise": round(float(estimate.noise), 2),
        "jpeg_damage": estimate.jpeg,
        "paper": [round(float(level)) for level in estimate.paper],
        "ink": [round(float(level)) for level in estimate.ink],
        "light_on_dark": estimate.light_on_dark,
    }
