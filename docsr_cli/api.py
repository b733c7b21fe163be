"""The Python API for pixels: arrays or Pillow images in and out, with the commands' options as keywords."""

import numbers
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np
from PIL import Image
from threadpoolctl import ThreadpoolController, threadpool_limits

from docsr_cli.errors import UsageError, ran_out_of_memory
from docsr_cli.files.database import load_builtin
from docsr_cli.files.database import load_database as load_db
from docsr_cli.files.database import save_database as save_db
from docsr_cli.files.in_memory import Picture, from_page, to_page
from docsr_cli.finish.cleaning import clean_page
from docsr_cli.finish.legibility import Legibility
from docsr_cli.finish.legibility import legibility as judge_legibility
from docsr_cli.finish.resampling import resampled
from docsr_cli.finish.sizing import readable_scale
from docsr_cli.finish.transparency import on_white, visible_colour
from docsr_cli.image.page import Page
from docsr_cli.image.result import Result
from docsr_cli.image.tiling import Workers
from docsr_cli.patches.database import Database
from docsr_cli.settings import AUTO, MULTI_METHODS, PATCH_SIZE, SINGLE_METHODS, Scanner
from docsr_cli.single import upscale as single
from docsr_cli.straighten.page import plan_page, straighten_page, straightened_size

__all__ = ["build_db", "legibility", "load_db", "save_db", "upscale_multi", "upscale_single"]

type Channels = Literal["rgba", "cmyk"] | None  # what an array of four channels holds


def build_db(
    pages: Picture | Iterable[Picture],
    *,
    scale: int | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    channels: Channels = None,
    jobs: int | None = None,
) -> Database:
    """Examples from sharp pages, for scans of the same print. Without `blur` and `noise` they suit any scanner."""
    from docsr_cli.patches.build import build_database

    sharp = (on_white(to_page(page, channels)) for page in _each_picture(pages))
    with _workers(jobs) as workers:
        return build_database(sharp, load_builtin(), _scanner(scale, blur, noise, kernel), workers)


def upscale_single[Kind: Picture](
    scan: Kind,
    db: Database | None = None,
    *,
    scale: int | Literal["auto"] | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    method: str = SINGLE_METHODS[0],
    straighten: bool = False,
    clean: bool = False,
    channels: Channels = None,
    jobs: int | None = None,
) -> Kind:
    """The scan at `scale` times its size, in its own channels and dtype. 1-bit comes back as 8-bit grey."""
    page = to_page(scan, channels)
    scanner = _scaled(_scanner(None, blur, noise, kernel), scale, page, db)
    with _workers(jobs) as workers:
        pixels = visible_colour(page)
        result = single.upscale_single(pixels, load_builtin(), db, scanner=scanner, method=method, workers=workers)
        return cast(Kind, from_page(_finish(page, result, straighten, clean), scan))


def upscale_multi[Kind: Picture](
    frames: Iterable[Kind],
    db: Database | None = None,
    *,
    scale: int | Literal["auto"] | None = None,
    blur: float | None = None,
    noise: float | None = None,
    kernel: Sequence[float] | None = None,
    method: str = MULTI_METHODS[0],
    patch_size: int = PATCH_SIZE,
    straighten: bool = False,
    clean: bool = False,
    channels: Channels = None,
    jobs: int | None = None,
) -> Kind:
    """One page from several scans of it, with the geometry, channels and dtype of the first."""
    from docsr_cli.multi import upscale as multi

    if not (pictures := list(_each_picture(frames))):
        raise UsageError("there are no frames; give one or more")
    pages = [to_page(picture, channels) for picture in pictures]
    scanner = _scaled(_scanner(None, blur, noise, kernel), scale, pages[0], db)
    scans, patch_size = list(map(visible_colour, pages)), _whole_number("patch_size", patch_size, 0)
    with _workers(jobs) as workers:
        result = multi.upscale_multi(
            scans, load_builtin(), db, scanner=scanner, method=method, patch_size=patch_size, workers=workers
        )
        return cast(Kind, from_page(_finish(pages[0], result, straighten, clean), pictures[0]))


def legibility(
    page: Picture, scan: Picture | None = None, *, frames: float = 1, channels: Channels = None
) -> Legibility | None:
    """About the share of the page's words that can be read, or None without text.

    For a restored page, give the `scan` that it was made from, or the first of so many `frames`.
    """
    if not _number("frames", frames) >= 1:
        raise UsageError(f"frames is {frames}; give 1 or more")
    pixels = on_white(to_page(page, channels))
    return judge_legibility(pixels, pixels if scan is None else on_white(to_page(scan, channels)), frames)


def _finish(scan: Page, result: Result, straighten: bool, clean: bool) -> Page:
    for name, value in (("straighten", straighten), ("clean", clean)):
        if not isinstance(value, int | np.bool_ | None):
            raise UsageError(f"{name} is {value!r}; give True or False")
    page = replace(scan, pixels=result.pixels)
    zoom = page.size[0] / scan.size[0]
    alpha = None if scan.alpha is None else resampled(scan.alpha, page.size)
    page = replace(page, alpha=alpha, dpi=scan.dpi and (scan.dpi[0] * zoom, scan.dpi[1] * zoom))
    if straighten:
        warp = plan_page(scan).warp
        size, dpi = straightened_size(warp, page.size, page.dpi)
        page = replace(straighten_page(page, warp, size), dpi=dpi)
    return replace(page, pixels=clean_page(page.pixels).value) if clean else page


def _each_picture(pictures: Any) -> Iterable[Picture]:
    """One picture stands for a list of one."""
    is_one_array = isinstance(pictures, np.ndarray) and (pictures.ndim < 3 or pictures.shape[2:] in ((1,), (3,), (4,)))
    is_one = is_one_array or isinstance(pictures, Image.Image | str | bytes) or not isinstance(pictures, Iterable)
    return [pictures] if is_one else pictures


def _scaled(scanner: Scanner, scale: int | str | None, first: Page, db: Database | None) -> Scanner:
    if not isinstance(db, Database | None):
        raise UsageError(f"db is {db!r:.40}; give what build_db or load_db returns, and options as keywords")
    if not isinstance(scale, str):
        return replace(scanner, scale=None if scale is None else _whole_number("scale", scale, 1))
    if scale.lower() != AUTO:
        raise UsageError(f"the scale is {scale!r}; give a whole number, or {AUTO!r}")
    scanner.check_auto_scale(db.scanner if db else None)
    return replace(scanner, scale=readable_scale(on_white(first)))


def _scanner(scale: int | None, blur: float | None, noise: float | None, kernel: Sequence[float] | None) -> Scanner:
    if isinstance(kernel, str | bytes) or not isinstance(kernel, Iterable | None):
        raise UsageError(f"kernel is {kernel!r}; give a sequence of numbers, such as (1, 2, 1)")
    return Scanner(
        None if scale is None else _whole_number("scale", scale, 1),
        None if blur is None else _number("blur", blur),
        None if noise is None else _number("noise", noise),
        None if kernel is None else tuple(_number("a tap of the kernel", tap) for tap in kernel),
    )


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise UsageError(f"{name} is {value!r:.40}; give a number")
    return float(value)


def _whole_number(name: str, value: object, least: int) -> int:
    if not (number := _number(name, value)).is_integer() or number < least:
        raise UsageError(f"{name} is {value}; give a whole number, {least} or more")
    return int(number)


class _OneBlasThread:
    """Holds BLAS to one thread from the start of the first call that overlaps others to the end of the last.

    Only the thread that has set the limit can lift it, so a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock, self._calls, self._undoing = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                keeper = self._undoing.enter_context(ThreadPoolExecutor(1))
                limits = keeper.submit(threadpool_limits, 1, "blas").result()
                self._undoing.callback(keeper.submit, limits.restore_original_limits)
            self._calls += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._undoing.close()


_one_blas_thread = _OneBlasThread()


@contextmanager
def _workers(jobs: int | None) -> Iterator[Workers]:
    """The threads for one call. BLAS is held to one each meanwhile, or its own threads would fight them."""
    workers = Workers() if jobs is None else Workers(_whole_number("jobs", jobs, 1))
    try:
        with _one_blas_thread, ThreadpoolController().select(user_api="openmp").limit(limits=1):
            yield workers
    except Exception as error:
        if ran_out_of_memory(error):
            raise MemoryError("memory ran out; use fewer jobs, a smaller scale, or the method 'fast'") from error
        raise
