"""Small pages with known contents, for the tests of finishing."""

import numpy as np
import pypdfium2
import pytest
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

PROSE = """The harbour office kept its ledgers in a
dry room above the chandlery, and each
volume lists the vessels that paid dues,
their masters and the depth they drew"""


@pytest.fixture(scope="session")
def typeset():
    """Makes a page of ink coverage from 0 to 1, with small letters `letter_px` high. It is 50 x 30 of those."""

    def make(text=PROSE, letter_px=14, at=(3, 4)):
        face = ImageFont.truetype(font_manager.findfont("STIXGeneral"), 2 * letter_px / 0.46)
        image = Image.new("L", (round(50 * letter_px) * 2, round(30 * letter_px) * 2))
        for row, line in enumerate(text.splitlines()):
            place = 2 * letter_px * at[0], 2 * letter_px * (at[1] + 3 * row)
            ImageDraw.Draw(image).text(place, line, 255, face, anchor="ls")
        return np.asarray(image.reduce(2)) / 255

    return make


@pytest.fixture(scope="session")
def on_paper():
    """Prints coverage on paper, a level or a colour for all or for each pixel, with a scanner's noise."""

    def make(coverage, paper=235, ink=30, noise=2):
        coverage = coverage[..., None] if np.shape(paper)[-1:] == (3,) else coverage
        page = paper + (np.array(ink) - paper) * coverage
        return np.rint(page + np.random.default_rng(0).normal(0, noise, coverage.shape)).clip(0, 255).astype(np.uint8)

    return make


@pytest.fixture(scope="session")
def photograph():
    """150 x 300 levels: dark textured hills under a sky that is nearly as pale as paper."""
    rng, (y, x) = np.random.default_rng(1), np.mgrid[:150, :300]
    hills = 110 + 350 * ndimage.gaussian_filter(rng.normal(size=y.shape), 4) + x / 8
    return ndimage.gaussian_filter(np.where(y > 50 + 15 * np.sin(x / 40), hills, 214 - y / 5), 1).clip(0, 255)


@pytest.fixture
def illustrated(typeset, on_paper, photograph):
    """A grey page of prose with the photograph below it, and the photograph's window."""
    page, window = on_paper(typeset()), np.s_[230:380, 200:500]
    page[window] = photograph
    return page, window


@pytest.fixture(scope="session")
def tinted(typeset, on_paper):
    """A page with a line of each kind that is easily lost. For each name, the line's window and coverage."""
    black, paper = (30, 30, 30), (240, 238, 230)
    kinds = {
        "highlighted": (black, (255, 245, 60), 22),
        "black on red": (black, (200, 40, 40), 38),
        "white on orange": ((255, 255, 255), (240, 150, 40), 38),
        "reversed": (paper, black, 30),
        "red on as bright a green": ((235, 65, 95), (60, 160, 60), 38),
        "pencil": ((180, 180, 180), paper, 38),
        "yellow": ((250, 230, 40), paper, 38),
    }
    page, lines = on_paper(np.pad(typeset()[:200], ((0, 60 * len(kinds)), (0, 0))), paper, black), {}
    for row, (name, (ink, ground, height)) in enumerate(kinds.items()):
        coverage = typeset("Amount due 4,180.25 by 3 March", at=(1, 0.5 + height / 28))[:height, :500]
        page[200 + 60 * row :][:height, 40:540] = on_paper(coverage, ground, ink)
        lines[name] = np.s_[203 + 60 * row : 197 + 60 * row + height, 50:450], coverage[3:-3, 10:410]
    return page, lines


@pytest.fixture(scope="session")
def likeness():
    """How well a window of a page correlates with the coverage around its letters, in its best channel and polarity."""

    def measure(page, window, coverage):
        near, channels = ndimage.maximum_filter(coverage, 5) > 0.5, np.moveaxis(np.atleast_3d(page[window]), 2, 0)
        truth, *planes = (ndimage.gaussian_filter(plane * 1.0, 0.7)[near] for plane in (coverage, *channels))
        return max((abs(np.corrcoef(truth, plane)[0, 1]) for plane in planes if np.ptp(plane)), default=0)

    return measure


@pytest.fixture(scope="session")
def drawn():
    """A PDF's first page as PDFium shows it, as RGB of this width."""

    def draw(path, width):
        page = pypdfium2.PdfDocument(path)[0]
        return np.asarray(page.render(scale=width / page.get_width() - 1e-6).to_pil().convert("RGB"))

    return draw
