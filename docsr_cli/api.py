"""The Python API: arrays in, arrays out, with the commands' options as keywords."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from docsr_cli.errors import UsageError, ran_out_of_memory
from docsr_cli.files.database import load_builtin
from docsr_cli.files.database import load_database as load_db
from docsr_cli.files.database import save_database as save_db
from docsr_cli.finish.cleaning import cleaned
from docsr_cli.finish.legibility import Legibility
from docsr_cli.finish.legibility import legibility as judge_legibility
from docsr_cli.finish.sizing import readable_scale
from docsr_cli.image.colour import checked
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.patches.database import Database
from docsr_cli.settings import AUTO, MULTI_METHODS, PATCH_SIZE, SINGLE_METHODS, Scanner
from docsr_cli.single import upscale as single

__all__ = ["build_db", "legibility", "load_db", "save_db", "upscale_multi", "upscale_single"]


def build_db(
    pages: Iterable[Plane],
    *,
    scale: int | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    jobs: int | None = None,
) -> Database:
    """Examples from sharp pages, for scans of the same print. Without `blur` and `noise` they suit any scanner."""
    from docsr_cli.patches.build import build_database

    if isinstance(pages, np.ndarray) and (pages.ndim == 2 or pages.shape[2:] in ((3,), (4,))):
        pages = [pages]
    with _workers(jobs) as workers:
        return build_database(map(checked, pages), load_builtin(), _scanner(scale, blur, noise, kernel), workers)


def upscale_single(
    scan: Plane,
    db: Database | None = None,
    *,
    scale: int | Literal["auto"] | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    method: str = SINGLE_METHODS[0],
    clean: bool = False,
    jobs: int | None = None,
) -> Plane:
    """The scan at `scale` times its size, in its own channels and dtype. 1-bit comes back as 8-bit grey."""
    scanner = _scaled(_scanner(None, blur, noise, kernel), scale, [scan], db)
    with _workers(jobs) as workers:
        page = single.upscale_single(scan, load_builtin(), db, scanner=scanner, method=method, workers=workers).pixels
        return cleaned(page) if clean else page


def upscale_multi(
    frames: Iterable[Plane],
    db: Database | None = None,
    *,
    scale: int | Literal["auto"] | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    method: str = MULTI_METHODS[0],
    patch_size: int = PATCH_SIZE,
    clean: bool = False,
    jobs: int | None = None,
) -> Plane:
    """One page from several scans of it, with the geometry, channels and dtype of the first."""
    from docsr_cli.multi import upscale as multi

    frames = list(frames)
    scanner = _scaled(_scanner(None, blur, noise, kernel), scale, frames, db)
    with _workers(jobs) as workers:
        page = multi.upscale_multi(
            frames, load_builtin(), db, scanner=scanner, method=method, patch_size=patch_size, workers=workers
        ).pixels
        return cleaned(page) if clean else page


def legibility(page: Plane, scan: Plane | None = None, *, frames: int = 1) -> Legibility | None:
    """About the share of the page's words that can be read, or None without text.

    For a restored page, give the `scan` that it was made from, or the first of so many `frames`.
    """
    return judge_legibility(checked(page), checked(page if scan is None else scan), frames)


def _scaled(scanner: Scanner, scale: int | str | None, frames: list[Plane], db: Database | None) -> Scanner:
    if scale == AUTO:
        scanner.check_auto_scale(db.scanner if db else None)
        scale = readable_scale(checked(frames[0])) if frames else None
    if isinstance(scale, str):
        raise UsageError(f"the scale is {scale!r}; give a whole number, or {AUTO!r}")
    return replace(scanner, scale=scale)


def _scanner(scale: int | None, blur: float | None, noise: float | None, kernel: Sequence[float] | None) -> Scanner:
    return Scanner(scale, blur, noise, None if kernel is None else tuple(map(float, kernel)))


@contextmanager
def _workers(jobs: int | None) -> Iterator[Workers]:
    """The threads for one call. BLAS is held to one each meanwhile, or its own threads would fight them."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs is {jobs}; give 1 or more")
    try:
        with threadpool_limits(1):
            yield Workers(jobs) if jobs else Workers()
    except Exception as error:
        if ran_out_of_memory(error):
            raise MemoryError("memory ran out; use fewer jobs, a smaller scale, or the method 'fast'") from error
        raise
