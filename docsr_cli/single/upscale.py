"""One scan to one sharp page, by any method."""

from collections.abc import Callable
from functools import partial

from docsr_cli.colour import checked, luminance
from docsr_cli.examples.builtin import BuiltIn
from docsr_cli.examples.database import Database
from docsr_cli.examples.guide import Guide, read_page
from docsr_cli.grid import Plane
from docsr_cli.inverse.canvas import Canvas
from docsr_cli.result import PruningStep, Result
from docsr_cli.settings import SINGLE_METHODS, Scanner, check_method
from docsr_cli.single.guided import Restored, fast, guided
from docsr_cli.tiling import Workers, tiles

SECTION = 3200  # fine pixels a side that are restored at once: larger holds more repeated letters, and more memory
HALO = 24  # coarse pixels


def upscale_single(
    pixels: Plane, builtin: BuiltIn, db: Database | None, *, scanner: Scanner, method: str, workers: Workers
) -> Result:
    """Restore the page's luminance section by section, and give it back its colours and depth."""
    check_method(method, SINGLE_METHODS)
    pixels = checked(pixels)
    grey = luminance(pixels)
    guide = read_page(grey, builtin, scanner.over(db.scanner if db else None))
    restore, canvas = _method(method, guide, db), Canvas(pixels, guide.scan(grey))
    curves: list[tuple[PruningStep, ...]] = []
    for section, share in workers.split(tiles(grey.shape, SECTION // guide.model.scale, HALO)):
        fine, curve = restore(grey[section.outer], workers=share.during(0, 0.95))
        canvas.paint(section, fine, pixels[section.outer], share.during(0.95, 1))
        curves.append(curve)
    return canvas.result(pruning=max(curves, key=len))


def _method(name: str, guide: Guide, db: Database | None) -> Callable[..., Restored]:
    if name == "guided":
        return partial(guided, guide=guide, db=db)
    if name == "fast":
        return partial(fast, guide=guide)
    from docsr_cli.single.pairs import Pairs, Recipe
    from docsr_cli.single.published import published

    return partial(published, pairs=Pairs(db.sheets if db else guide.builtin.pages, guide.model, Recipe()), method=name)
