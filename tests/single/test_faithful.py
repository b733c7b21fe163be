"""Nothing invented, nothing erased."""

from pathlib import Path

import matplotlib
import numpy as np
import pytest
from pages import bicubic, mse, sample, scan_of
from PIL import Image, ImageDraw, ImageFont

from docsr_cli import build_db, upscale_single
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network.guide import Guide

FONT = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneral.ttf"), 4 * 22)
CELL, ROWS, COLUMNS = (27, 18), 24, 42
SCANNER = ScanModel(3, 0.4, 4)


def table(digits, seed=0):
    """Digits 5 scan pixels high, each at its own sub-pixel place. The seed decides the places alone."""
    places = np.random.default_rng(seed).uniform(0, 12, (ROWS, COLUMNS, 2))
    page = Image.new("L", (4 * CELL[1] * COLUMNS, 4 * CELL[0] * ROWS), 235)
    draw = ImageDraw.Draw(page)
    for (row, column), digit in np.ndenumerate(np.broadcast_to(digits, (ROWS, COLUMNS))):
        down, right = places[row, column]
        draw.text((4 * CELL[1] * column + 8 + right, 4 * CELL[0] * row + 76 + down), str(digit), 25, FONT, "ls")
    return np.asarray(page.reduce(4))


def distances(page, alternatives):
    """(10, rows, columns): each cell's squared distance from the same cell holding each digit."""
    squares = (np.array(alternatives, float) - page) ** 2
    return squares.reshape(10, ROWS, len(page) // ROWS, COLUMNS, -1).sum((2, 4))


@pytest.fixture(scope="module")
def every_digit():
    return [table(digit) for digit in range(10)]


@pytest.mark.parametrize("examples", [None, [1, 2, 4, 5, 6, 7, 9]], ids=["built-in", "database without 0, 3 and 8"])
@pytest.mark.parametrize("mix", ["even", "rare"])
def test_every_legible_digit_is_still_that_digit(examples, mix, every_digit):
    rng = np.random.default_rng(1)
    odds = np.ones(10) if mix == "even" else np.array([1, 1, 1, 1, 1, 20, 30, 1, 1, 30])  # rare ones get outvoted
    digits = rng.choice(10, (ROWS, COLUMNS), p=odds / odds.sum())
    db = examples and build_db([table(rng.choice(examples, (ROWS, COLUMNS)), 2)], scale=3, blur=0.4, noise=4)
    scan = scan_of(table(digits), 3)
    evidence = distances(scan, [SCANNER.forward(page.astype(np.float32)) for page in every_digit])
    best, second = np.sort(evidence, 0)[:2]
    legible = (evidence.argmin(0) == digits) & (second - best > 2 * SCANNER.noise**2 * np.log(1000))
    assert legible.mean() > 0.95
    drawn = distances(upscale_single(scan, db, scale=3), every_digit).argmin(0)
    assert (drawn != digits)[legible].sum() == 0


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_full_stops_and_faint_pencil_survive(scale):
    sharp = np.vstack([sample("text")[:240] * 0.8 + 20, np.full((180, 840), 224.0)])
    dots = np.s_[300:303, 50:800:37]
    for column in range(3):
        sharp[300:303, 50 + column : 800 : 37] = 40
    sharp[370:373, 100:700] -= 14
    page = upscale_single(scan := scan_of(sharp, scale), scale=scale)
    assert page[dots].min(0).max() < 190
    pencil, grain = 224 - page[370:373, 100:700].reshape(3, -1, 60).mean((0, 2)), page[330:350].std()
    assert (
        grain < 1.5
        and pencil.min() > 1.5 * grain
        and pencil.mean() >= 224 - bicubic(scan, scale)[370:373, 100:700].mean()
    )


@pytest.mark.parametrize("scale", [2, 3])
@pytest.mark.parametrize("method", ["guided", "fast"])
@pytest.mark.parametrize(("on_paper", "estimated"), [(30, 225), (225, 30)], ids=["lost", "gained"])
def test_map_mends_an_estimate_that_lost_or_gained_a_mark(on_paper, estimated, method, scale, monkeypatch):
    sharp = np.vstack([sample("text")[:120, :360] * 0.8 + 21, np.full((60, 360), 225.0)])
    mark, restore = np.s_[146:153, 200:207], Guide.restore
    sharp[mark] = on_paper

    def mistaken(*arguments):
        estimate = restore(*arguments)
        estimate[140:160, 194:214], estimate[mark] = 225, estimated
        return estimate

    monkeypatch.setattr(Guide, "restore", mistaken)
    page = upscale_single(scan_of(sharp, scale, blur=0.3, noise=2), scale=scale, method=method)
    assert abs(page[147:152, 201:206].mean() - on_paper) < 0.25 * (225 - 30)


@pytest.mark.parametrize("page", ["inverted", "grey", "graph"])
def test_a_database_of_the_wrong_print_does_no_harm(page, text_db):
    sharp = {"inverted": 255 - sample("equations"), "grey": sample("equations") // 2 + 70, "graph": sample("graph")}[
        page
    ]
    scan = scan_of(sharp, 3)
    without = mse(upscale_single(scan, scale=3, blur=0.4, noise=4), sharp)
    assert mse(upscale_single(scan, text_db), sharp) < 1.02 * without


@pytest.mark.parametrize(("gain", "offset"), [(0.55, 90), (0.7, 0)], ids=["grey ink", "dim paper"])
def test_a_database_helps_whatever_the_ink_and_paper(gain, offset, text_db):
    sharp = sample("text") * gain + offset
    scan = scan_of(sharp, 3, noise=4 * gain)
    without = mse(upscale_single(scan, scale=3, blur=0.4, noise=4 * gain), sharp)
    assert mse(upscale_single(scan, text_db, noise=4 * gain), sharp) < 0.8 * without
