"""What each command does to one page. An operation's fields are the command's options, and go into the stamp.

The parent process imports this, so the numerical core is imported only when an operation is applied.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError
from docsr_cli.image.page import Dpi, Header, Page, is_placeholder
from docsr_cli.image.paper import Paper
from docsr_cli.settings import SCALES, Scanner

if TYPE_CHECKING:
    from docsr_cli.image.grid import Plane
    from docsr_cli.image.result import Result
    from docsr_cli.image.tiling import Workers
    from docsr_cli.patches.database import Database

DPI_TOLERANCE = 0.998  # page boxes are rounded, so a 300 dpi scan in a PDF often measures 299.7
WITHOUT_DPI = "give --assume-dpi, or use --scale auto"


@dataclass(frozen=True)
class Geometry:
    """How large a page's result is."""

    scale: int
    size: tuple[int, int]  # upright
    dpi: Dpi | None
    peak_pixels: int  # the most that the page has on its way
    passes_through: bool = False  # it is fine enough as it is
    paper: Paper | None = None  # that it is laid on, for want of a true resolution


@dataclass(frozen=True)
class DatabaseFile:
    path: Path
    content: str  # a hash

    def __str__(self) -> str:
        return self.content

    def load(self) -> Database:
        """A worker keeps it for its next page."""
        return _load_database(self)


@lru_cache(maxsize=1)
def _load_database(file: DatabaseFile) -> Database:
    from docsr_cli.files.database import load_database

    return load_database(file.path)


@dataclass(frozen=True)
class Operation:
    scanner: Scanner

    name: ClassVar[str]
    restores: ClassVar[bool] = True  # so the result has a legibility
    keeps_bilevel: ClassVar[bool] = True  # a 1-bit page comes out as one
    needs_whole_pages: ClassVar[bool] = False  # it cannot leave a PDF's page as it is, or take its images one by one

    def group(self, files: list[list[Header]]) -> list[tuple[Header, ...]]:
        """The frames that each result is made from."""
        return [(header,) for header in files[0]]

    def geometry(self, scan: Header | Page) -> Geometry:
        """Asked of a header, to refuse a file before any work, and again of the decoded page."""
        raise NotImplementedError

    def resolution(self, scan: Header | Page) -> Dpi | None:
        """The scan's own, unless that is a placeholder which its letters contradict."""
        if scan.dpi and is_placeholder(scan.dpi) and isinstance(scan, Page):
            from docsr_cli.finish.sizing import contradicts
            from docsr_cli.finish.transparency import on_white

            return None if contradicts(on_white(scan), scan.dpi[1]) else scan.dpi
        return scan.dpi

    def apply(
        self, frames: Sequence[Page], geometry: Geometry, rescan: int, workers: Workers
    ) -> tuple[Page, Result | None]:
        """The first frame with new pixels, and the evidence for them. The caller resamples it, and its alpha."""
        raise NotImplementedError


@dataclass(frozen=True)
class UpscaleSingle(Operation):
    """The scanner's scale is None where `dpi`, or else the size of the letters, chooses one for each page."""

    method: str
    db: DatabaseFile | None
    dpi: float | None
    assume_dpi: float | None

    name = "upscale-single"

    def geometry(self, scan: Header | Page) -> Geometry:
        (width, height), scale, start = scan.size, self.scanner.scale, self.resolution(scan)
        if self.dpi is None:
            scale = scale or _readable_scale(scan)
            dpi = start and (start[0] * scale, start[1] * scale)
            return Geometry(scale, (width * scale, height * scale), dpi, width * height * scale**2)
        if start is None and scan.dpi:
            cause = f"its letters are too large for the {scan.dpi[1]:.0f} dpi that it states"
            raise DocsrError(f"{cause}, so its resolution is unknown; {WITHOUT_DPI}")
        if start is None:
            raise DocsrError(f"its resolution is unknown, so --dpi has no start; {WITHOUT_DPI}")
        needed = DPI_TOLERANCE * self.dpi / min(start)
        if needed <= 1:
            return Geometry(1, scan.size, start, width * height, passes_through=True)
        scale = scale or next((scale for scale in SCALES if scale >= needed), SCALES[-1])
        size = max(round(width * self.dpi / start[0]), 1), max(round(height * self.dpi / start[1]), 1)
        return Geometry(scale, size, (self.dpi, self.dpi), max(width * height * scale**2, size[0] * size[1]))

    def resolution(self, scan: Header | Page) -> Dpi | None:
        if self.assume_dpi and (not scan.dpi or is_placeholder(scan.dpi)):
            return self.assume_dpi, self.assume_dpi
        return super().resolution(scan)

    def apply(self, frames: Sequence[Page], geometry: Geometry, rescan: int, workers: Workers) -> tuple[Page, Result]:
        from docsr_cli.finish.inking import inked
        from docsr_cli.finish.transparency import visible_colour

        page, scanner = frames[0], replace(self.scanner, scale=geometry.scale)
        if page.letters is not None and len(frames) == 1:
            result = self._upscale([~page.letters], scanner, workers)
            return replace(page, pixels=inked(page, page.letters, result.pixels), letters=None), result
        result = self._upscale([visible_colour(frame) for frame in frames], scanner, workers)
        return replace(page, pixels=result.pixels), result

    def _upscale(self, scans: list[Plane], scanner: Scanner, workers: Workers) -> Result:
        from docsr_cli.files.database import load_builtin
        from docsr_cli.single.upscale import upscale_single

        db = self.db.load() if self.db else None
        return upscale_single(scans[0], load_builtin(), db, scanner=scanner, method=self.method, workers=workers)


def _readable_scale(scan: Header | Page) -> int:
    """A header shows no letters, so it gets the least that the page can need."""
    if isinstance(scan, Header):
        return 1
    from docsr_cli.finish.sizing import readable_scale
    from docsr_cli.finish.transparency import on_white

    return readable_scale(on_white(scan))


@dataclass(frozen=True)
class UpscaleMulti(UpscaleSingle):
    patch_size: int

    name = "upscale-multi"
    needs_whole_pages = True

    def group(self, files: list[list[Header]]) -> list[tuple[Header, ...]]:
        """The pages of one file, or the same page of several."""
        for headers in files:
            if len(headers) != len(files[0]):
                cause = f"its page count is {len(headers)}, but that of {files[0][0].path} is {len(files[0])}"
                raise FileError(headers[0].path, f"{cause}; every pass must hold the same pages")
        return [tuple(files[0])] if len(files) == 1 else list(zip(*files, strict=True))

    def _upscale(self, scans: list[Plane], scanner: Scanner, workers: Workers) -> Result:
        from docsr_cli.files.database import load_builtin
        from docsr_cli.multi.upscale import upscale_multi

        db = self.db.load() if self.db else None
        return upscale_multi(
            scans, load_builtin(), db, scanner=scanner, method=self.method, patch_size=self.patch_size, workers=workers
        )


@dataclass(frozen=True)
class Degrade(Operation):
    seed: int

    name = "degrade"
    restores = False
    keeps_bilevel = False

    def geometry(self, scan: Header | Page) -> Geometry:
        (width, height), scale = scan.size, self.scanner.scale or 1
        dpi = (start := self.resolution(scan)) and (start[0] / scale, start[1] / scale)
        return Geometry(scale, (width // scale, height // scale), dpi, width * height)

    def apply(self, frames: Sequence[Page], geometry: Geometry, rescan: int, workers: Workers) -> tuple[Page, None]:
        """Every rescan has a seed of its own, so that any one can be made without those before it."""
        import numpy as np

        from docsr_cli.finish.transparency import visible_colour
        from docsr_cli.inverse.degrade import degrade
        from docsr_cli.inverse.model import ScanModel

        (page,), scanner, (width, height) = frames, self.scanner, geometry.size
        model = ScanModel(geometry.scale, scanner.blur or 0, scanner.noise or 0, scanner.kernel)
        seed = int(np.random.SeedSequence([self.seed, rescan]).generate_state(1)[0]) if rescan else self.seed
        *_, pixels = degrade(visible_colour(page), model, frames=2 if rescan else 1, seed=seed)
        alpha = None if page.alpha is None else page.alpha[: height * geometry.scale, : width * geometry.scale]
        return replace(page, pixels=pixels, alpha=alpha), None
