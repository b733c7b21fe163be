"""Cutting a page into overlapping tiles, and working through them on several cores."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.settings import usable_cores

type Window = tuple[slice, slice]
ALIGNMENT = 8  # tiles start on multiples of this, so that strided work sees one grid whatever the tiling


def extent(window: Window) -> tuple[int, int]:
    """The shape of a window."""
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def overlap(window: Window, outer: Window) -> Window:
    """The part of `window` in `outer`, counted from the corner of `outer`. If there is none, a side is not above 0."""
    rows, columns = (
        slice(max(w.start, o.start) - o.start, min(w.stop, o.stop) - o.start)
        for w, o in zip(window, outer, strict=True)
    )
    return rows, columns


def placed(window: Window, outer: Window) -> Window:
    """`window`, which is counted from the corner of `outer`, counted from the corner of the page."""
    rows, columns = (slice(o.start + w.start, o.start + w.stop) for w, o in zip(window, outer, strict=True))
    return rows, columns


def scaled(window: Window, scale: int) -> Window:
    """The same part of the page on a grid `scale` times finer."""
    rows, columns = window
    return slice(rows.start * scale, rows.stop * scale), slice(columns.start * scale, columns.stop * scale)


@dataclass(frozen=True)
class Tile:
    """A part of the page to produce (`core`), and the larger part to read for it (`outer`)."""

    core: Window
    outer: Window

    @property
    def inner(self) -> Window:
        """The core, counted from the corner of `outer`."""
        return overlap(self.core, self.outer)


def tiles(shape: tuple[int, ...], side: int, halo: int, cover: Window | None = None) -> list[Tile]:
    """Near-equal tiles of about `side` pixels at most that cover the page, or its part `cover`."""

    def spans(length: int, part: slice) -> list[tuple[slice, slice]]:
        first, last, _ = part.indices(length)
        step = math.ceil((last - first) / math.ceil((last - first) / side) / ALIGNMENT) * ALIGNMENT
        cores = [slice(start, min(start + step, last)) for start in range(first, last, step)]
        return [(core, slice(max(core.start - halo, 0), min(core.stop + halo, length))) for core in cores]

    rows, columns = cover or (slice(None), slice(None))
    return [Tile((y[0], x[0]), (y[1], x[1])) for y in spans(shape[0], rows) for x in spans(shape[1], columns)]


@dataclass(frozen=True)
class Workers:
    """The threads that one page may use, and who is told the finished share of that page."""

    threads: int = field(default_factory=usable_cores)
    on_progress: Callable[[float], None] = lambda share: None

    def during(self, start: float, end: float) -> Workers:
        """The same workers, for a stage that takes this stretch of the page's time."""
        return Workers(self.threads, lambda share: self.on_progress(start + share * (end - start)))

    def split[Item](self, items: Sequence[Item]) -> Iterator[tuple[Item, Workers]]:
        """Each item, with the workers for its equal share of the page's time."""
        return ((item, self.during(k / len(items), (k + 1) / len(items))) for k, item in enumerate(items))

    def map[Item, Value](self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        """`work` on each item, in order."""
        pool = ThreadPoolExecutor(self.threads)
        try:
            for done, value in enumerate(pool.map(work, items) if self.threads > 1 else map(work, items), 1):
                self.on_progress(done / len(items))
                yield value
        finally:
            pool.shutdown(cancel_futures=True)

    def begin(self, chore: Callable[[], object]) -> None:
        """Given a second thread, start loading something that would otherwise be loaded when it is first needed."""
        if self.threads > 1:
            pool = ThreadPoolExecutor(1)
            pool.submit(chore)
            pool.shutdown(wait=False)

    def assemble[Part: Tile](self, work: Callable[[Part], Plane], parts: Sequence[Part], scale: int) -> Plane:
        """One fine plane from the tiles of a coarse one. `work` returns the fine pixels of a tile's `outer`."""
        whole = np.empty([span.stop * scale for span in parts[-1].core], np.float32)

        def fill(tile: Part) -> None:
            whole[scaled(tile.core, scale)] = work(tile)[scaled(tile.inner, scale)]

        list(self.map(fill, parts))
        return whole
