"""What the size of a page's letters says about its resolution, and about the scale that it needs."""

from docsr_cli.finish.lines import find_lines
from docsr_cli.finish.maps import as_light, grey_of
from docsr_cli.image.grid import Plane
from docsr_cli.settings import SCALES

READABLE_PX = 18  # small letters as high as those of 10-point type at 300 dpi; OCR gains nothing from more
LARGEST_PRINT = 11 / 72  # inches: the small letters of 24-point type, which no page of text is set in
LARGEST_SHEET = 18  # inches, a little over A3 and tabloid; a longer page is a newspaper, a map or a photograph
LARGEST_NEWSPRINT = 6.5 / 72  # inches: the small letters of 14-point type


def letter_height(pixels: Plane) -> float | None:
    """The height of the page's small letters in pixels, or None if it has no text."""
    lines = find_lines(grey_of(as_light(pixels)))
    return lines.letter_px if lines else None


def readable_scale(pixels: Plane) -> int:
    """The least scale that makes the small letters high enough for OCR."""
    height = letter_height(pixels) or READABLE_PX
    return next((scale for scale in (1, *SCALES) if scale * height >= READABLE_PX), SCALES[-1])


def contradicts(pixels: Plane, dpi: float) -> bool:
    """Whether the letters would be implausibly large at this resolution."""
    is_outsize = max(pixels.shape[:2]) / dpi > LARGEST_SHEET
    return (letter_height(pixels) or 0) / dpi > (LARGEST_NEWSPRINT if is_outsize else LARGEST_PRINT)
