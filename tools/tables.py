"""Scoring pages and printing the Markdown tables that the docs quote."""

from collections.abc import Iterable, Sequence

import numpy as np

from docsr_cli.image.grid import WHITE, Plane

BORDER = 16


def squared_error(page: Plane, sharp: Plane) -> float:
    """The mean squared error in grey levels, without a border."""
    return float(np.mean((np.clip(page, 0, WHITE) - sharp.astype(float))[BORDER:-BORDER, BORDER:-BORDER] ** 2))


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row as soon as it is known. Floats are shown whole."""

    def line(cells: Sequence[object]) -> None:
        print("| " + " | ".join(f"{c:.0f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)

    print()
    line(heading)
    line(["---"] * len(heading))
    for row in rows:
        line(row)
