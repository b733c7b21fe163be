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
def drawn():
    """A PDF's first page as PDFium shows it, as RGB of this width."""

    def draw(path, width):
        page = pypdfium2.PdfDocument(path)[0]
        return np.asarray(page.render(scale=width / page.get_width() - 1e-6).to_pil().convert("RGB"))

    return draw
