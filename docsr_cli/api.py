"""The Python API: arrays in, arrays out, with the commands' options as keywords."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from docsr_cli.errors import UsageError, ran_out_of_memory
from docsr_cli.files.database import load_builtin
from docsr_cli.files.database import load_database as load_db
from docsr_cli.files.database import save_database as save_db
from docsr_cli.image.colour import checked
from docsr_cli.image.grid import Plane
from docsr_cli.image.tiling import Workers
from docsr_cli.patches.database import Database
from docsr_cli.settings import MULTI_METHODS, PATCH_SIZE, SINGLE_METHODS, Scanner
from docsr_cli.single import upscale as single

__all__ = ["build_db", "load_db", "save_db", "upscale_multi", "upscale_single"]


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
    scale: int | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    method: str = SINGLE_METHODS[0],
    jobs: int | None = None,
) -> Plane:
    """The scan at `scale` times its size, in its own channels and dtype. 1-bit comes back as 8-bit grey."""
    scanner = _scanner(scale, blur, noise, kernel)
    with _workers(jobs) as workers:
        return single.upscale_single(scan, load_builtin(), db, scanner=scanner, method=method, workers=workers).pixels


def upscale_multi(
    frames: Iterable[Plane],
    db: Database | None = None,
    *,
    scale: int | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    method: str = MULTI_METHODS[0],
    patch_size: int = PATCH_SIZE,
    jobs: int | None = None,
) -> Plane:
    """One page from several scans of it, with the geometry, channels and dtype of the first."""
    from docsr_cli.multi import upscale as multi

    scanner = _scanner(scale, blur, noise, kernel)
    with _workers(jobs) as workers:
        return multi.upscale_multi(
            list(frames), load_builtin(), db, scanner=scanner, method=method, patch_size=patch_size, workers=workers
        ).pixels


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
