"""One scan to one sharp page, by any method."""

from collections.abc import Callable
from functools import partial

from docsr_cli.image.colour import checked, luminance
from docsr_cli.image.grid import Plane
from docsr_cli.image.result import PruningStep, Result
from docsr_cli.image.tiling import Workers, tiles
from docsr_cli.inverse.canvas import Canvas
from docsr_cli.network.guide import Guide, tune_guide
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database
from docsr_cli.settings import SINGLE_METHODS, Scanner, check_method
from docsr_cli.single.guided import Restored, fast, guided

SECTION = 3200  # fine pixels a side that are restored at once: larger holds more repeated letters, and more memory
HALO = 24  # coarse pixels


def upscale_single(
    pixels: Plane, builtin: BuiltIn, db: Database | None, *, scanner: Scanner, method: str, workers: Workers
) -> Result:
    """Restore the page's luminance section by section, and give it back its colours and depth."""
    check_method(method, SINGLE_METHODS)
    pixels = checked(pixels)
    grey = luminance(pixels)
    guide = tune_guide(grey, builtin.guide, scanner.over(db.scanner if db else None))
    restore, canvas = _method(method, guide, builtin, db), Canvas(pixels, guide.scan(grey))
    curves: list[tuple[PruningStep, ...]] = []
    for section, share in workers.split(tiles(grey.shape, SECTION // guide.model.scale, HALO)):
        fine, curve = restore(grey[section.outer], workers=share.during(0, 0.95))
        canvas.paint(section, fine, pixels[section.outer], share.during(0.95, 1))
        curves.append(curve)
    return canvas.result(pruning=max(curves, key=len))


def _method(name: str, guide: Guide, builtin: BuiltIn, db: Database | None) -> Callable[..., Restored]:
    if name == "guided":
        return partial(guided, guide=guide, builtin=builtin, db=db)
    if name == "fast":
        return partial(fast, guide=guide)
    from docsr_cli.single.datsenko_elad import published
    from docsr_cli.single.pairs import Pairs, Recipe

    return partial(published, pairs=Pairs(db.sheets if db else builtin.pages, guide.model, Recipe()), method=name)
