"""Turning, flattening and the checks on them, on arrays and image files."""

import cv2
import numpy as np
import pytest
from PIL import Image

from docsr_cli import upscale_single
from docsr_cli.image.page import Page
from docsr_cli.network.lettering import Lettering
from docsr_cli.straighten.page import plan_page, straighten_scan
from tools.photograph import compose_sheet, photograph


def turned(pixels, degrees):
    return np.asarray(Image.fromarray(pixels).rotate(degrees, Image.BICUBIC, True, fillcolor=255))


def count_blots(pixels):
    return cv2.connectedComponents(cv2.erode((pixels < 128).view(np.uint8), np.ones((7, 7)), borderValue=0))[0] - 1


@pytest.mark.parametrize("degrees", [0.6, 93.1, 172.4, -79])
def test_a_scan_is_turned_upright_and_not_flattened(sheet, degrees):
    plan = plan_page(Page(turned(sheet, degrees)))
    assert (plan.warp.degrees + degrees + 180) % 360 - 180 == pytest.approx(0, abs=0.1)
    assert plan.warp.surface is None and not plan.notes


@pytest.mark.parametrize("turns", [1, 2])
def test_lines_are_read_where_the_vote_is_unsure(sheet, monkeypatch, turns):
    monkeypatch.setattr(Lettering, "vote_turns", lambda self: np.zeros((9, 4)))
    assert plan_page(Page(np.rot90(sheet[:280], -turns))).warp.quarter_turns == turns


def test_print_in_a_corner_is_not_turned_out_of_the_frame(sheet):
    scan = np.array(Image.fromarray(sheet).rotate(6, Image.BICUBIC, fillcolor=255))
    for rows in (np.s_[2:12], np.s_[-12:-2]):
        scan[rows, 2:12] = scan[rows, -12:-2] = 0
    result = straighten_scan(Page(scan), plan_page(Page(scan)).warp).pixels
    assert result.shape > scan.shape
    assert count_blots(result) == count_blots(scan) == 4


def test_a_straight_page_keeps_its_pixels_and_a_quarter_turn_only_moves_them(fast, sheet):
    Image.fromarray(sheet).save("a.png", dpi=(300, 300))
    Image.fromarray(np.rot90(sheet)).save("b.png", dpi=(300, 300))
    records = fast("a.png b.png -o out/ --dpi 300 --straighten").records
    assert [(record["turn_degrees"], record["flattened"]) for record in records] == [(0, False), (-90, False)]
    assert all(np.array_equal(Image.open(f"out/{name}.png"), sheet) for name in "ab")


def test_a_blank_page_is_left_with_a_note():
    plan = plan_page(Page(np.random.default_rng(0).normal(230, 2, (300, 200)).astype(np.uint8)))
    assert plan.warp.quarter_turns == 0 and "no print" in plan.notes[0]


def test_pixels_come_out_square(fast, sheet):
    Image.fromarray(cv2.resize(sheet, (1050, 742))).save("fax.tif", dpi=(200, 100))
    fast("fax.tif -o out.tif --dpi 100 --straighten")
    assert (Image.open("out.tif").size, Image.open("out.tif").info["dpi"]) == ((1050, 1484), (200, 200))


def test_a_curled_sheet_is_flattened_in_its_proportions(photo):
    pixels, truth = (np.rot90(plane) for plane in photo)
    warp = plan_page(Page(pixels)).warp
    places = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 10)] * 2), -1)
    on_photo = warp.backward(places)
    points = (on_photo * pixels.shape[1::-1] - 0.5).astype(np.float32)
    assert np.abs(cv2.remap(truth.copy(), points, None, cv2.INTER_LINEAR) - places).max() < 0.012
    assert warp.size[1] / warp.size[0] == pytest.approx(2**0.5, rel=0.03)
    assert np.allclose(warp.forward(on_photo), places, atol=1e-5)


def test_print_beside_the_sheet_is_not_cut_off(sheet):
    pixels = photograph(compose_sheet(), (0.3, 0, 0), 0.01, rows=700)[0]
    pixels = np.pad(pixels, ((0, 0), (0, 260), (0, 0)), "edge")
    pixels[200:330, 580:800] = np.maximum(pixels[200:330, 580:800], 255 - sheet[60:190, 60:280, None])
    plan = plan_page(Page(pixels))
    assert "print beside the sheet" in plan.notes[0]
    assert (np.abs(plan.warp.from_image(np.array([(585.0, 205), (795, 325)])) - 0.5) < 0.5).all()


def test_a_sheet_is_not_flattened_at_the_cost_of_its_lines(sheet):
    """Its outline was cut as a trapezoid, and its print is straight."""
    cut = cv2.fillPoly(np.zeros((900, 900), np.uint8), [np.array([(150, 20), (750, 90), (750, 810), (150, 880)])], 1)
    pixels = np.where(cut, np.pad(sheet, ((79, 79), (187, 188)), constant_values=255), 60).astype(np.uint8)
    warp = plan_page(Page(pixels)).warp
    for row in (150, 250):
        line = warp.from_image(np.array([(x, row) for x in (250.0, 450, 600)])) * warp.size
        assert np.ptp(line[:, 1]) < 2


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_the_api_straightens_any_depth(sheet, dtype):
    top = sheet[:280].astype(dtype) * dtype(257 if dtype == np.uint16 else 1)
    result = upscale_single(np.rot90(top, 2), scale=1, method="fast", straighten=True)
    assert result.dtype == dtype and np.corrcoef(result.ravel(), top.ravel())[0, 1] > 0.9
