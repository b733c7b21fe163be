import numpy as np
import pytest
from pages import bicubic, mse, sample, scan_of

from docsr_cli import DocsrError, upscale_single
from docsr_cli.files.database import load_builtin
from docsr_cli.image.colour import luminance
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel
from docsr_cli.network import guide
from docsr_cli.network.inspection import estimate_scanner
from docsr_cli.patches import refine
from docsr_cli.patches.search import own_library
from docsr_cli.patches.voting import poll
from docsr_cli.settings import SINGLE_METHODS, Scanner
from docsr_cli.single import upscale

TEXT = sample("text")


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("name", ["text", "equations", "graph"])
def test_with_nothing_known_it_halves_bicubics_error(name, scale):
    sharp = sample(name)
    scan = scan_of(sharp, scale)
    assert mse(upscale_single(scan, scale=scale), sharp) < 0.5 * mse(bicubic(scan, scale), sharp)


def test_repeated_letters_and_then_a_database_each_help(text_db):
    scan, told = scan_of(TEXT, 3), {"scale": 3, "blur": 0.4, "noise": 4}
    fast, own = (mse(upscale_single(scan, method=method, **told), TEXT) for method in ("fast", "guided"))
    assert own < 0.95 * fast
    assert mse(upscale_single(scan, text_db), TEXT) < 0.7 * own


@pytest.mark.parametrize("method", SINGLE_METHODS)
def test_every_method_beats_bicubic_with_a_database(method, text_db):
    sharp = TEXT[:150, :450]
    scan = scan_of(sharp, 3)
    assert mse(upscale_single(scan, text_db, method=method), sharp) < 0.5 * mse(bicubic(scan, 3), sharp)


def test_an_off_centre_kernel_does_not_move_the_page():
    kernel = (0.25, 0.5, 0.25)
    scan = next(degrade(TEXT, ScanModel(2, noise=2, kernel=kernel)))
    assert mse(upscale_single(scan, kernel=kernel), TEXT) < 0.5 * mse(upscale_single(scan, blur=0.25), TEXT)


@pytest.mark.parametrize("method", ["guided", "fast", "pruned"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (37, 41)])
def test_tiny_and_odd_pages_keep_their_level(method, shape):
    page = upscale_single(np.full(shape, 200, np.uint8), scale=3, method=method)
    assert page.shape == (3 * shape[0], 3 * shape[1])
    assert np.abs(page.astype(int) - 200).max() <= (3 if method == "pruned" else 0)


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_page_stays_blank(level):
    assert (upscale_single(np.full((90, 120), level, np.uint8)) == level).all()


def test_tiles_and_threads_leave_no_trace(monkeypatch):
    scan = scan_of(TEXT)
    whole = upscale_single(scan, jobs=1)
    assert (upscale_single(scan, jobs=3) == whole).all()
    monkeypatch.setattr(refine, "TILE", 144)
    assert np.abs(upscale_single(scan).astype(int) - whole).max() <= 2


def worst_line(difference):
    """The highest RMS of any row or column. Integer arithmetic scatters small differences; a seam lines them up."""
    squares = np.atleast_3d(difference**2).mean(2)
    return max(squares.mean(axis).max() for axis in (0, 1)) ** 0.5


@pytest.mark.parametrize("coloured", [False, True])
def test_sections_leave_no_seam(coloured, monkeypatch):
    scan = scan_of(np.dstack([TEXT, TEXT, TEXT // 2 + 120]) if coloured else TEXT)
    whole = upscale_single(scan, method="fast", blur=0.4).astype(int)
    monkeypatch.setattr(upscale, "SECTION", 432)
    assert worst_line(upscale_single(scan, method="fast", blur=0.4) - whole) < 1.5


def test_the_networks_tiles_leave_no_seam(monkeypatch):
    scan = scan_of(TEXT)
    monkeypatch.setattr(guide, "NEARBY", 1e4)  # one style, so that only the joins differ
    whole = upscale_single(scan, method="fast").astype(int)
    monkeypatch.setattr(guide, "TILE", 72)
    assert worst_line(upscale_single(scan, method="fast") - whole) < 1.5


def test_each_part_of_a_page_is_read_for_itself():
    sharp = np.tile(TEXT * 0.7 + 40.0, (1, 2))
    crisp, blurred = (scan_of(sharp, blur=blur, noise=2) for blur in (0.1, 0.8))
    mixed = upscale_single(np.hstack([crisp, blurred]), method="fast")
    assert mse(mixed[:, :840], sharp[:, :840]) < 1.3 * mse(upscale_single(crisp, method="fast"), sharp)
    assert mse(mixed[:, -840:], sharp[:, :840]) < 1.3 * mse(upscale_single(blurred, method="fast"), sharp)


def test_the_result_scanned_again_is_within_the_noise():
    result = upscale.upscale_single(
        scan_of(TEXT * 0.7 + 40.0, noise=5), load_builtin(), None, scanner=Scanner(), method="guided", workers=Workers()
    )
    assert 3.5 < result.fit_rmse < 5.5
    miss = ScanModel(2, 0.4).forward(result.pixels) - scan_of(TEXT * 0.7 + 40.0, noise=5)
    assert np.sqrt(np.square(miss[:208, :416]).reshape(13, 16, 26, 16).mean((1, 3))).max() < 7


def test_pruning_gives_better_votes_than_taking_every_candidate():
    estimate = upscale_single(scan_of(TEXT, 3), scale=3, method="fast").astype(np.float32)
    library = own_library(estimate, 3)
    every, pruned = (
        mse(poll(estimate, library, 3, origin=(0, 0), pruning=p).votes.mean(), TEXT) for p in (False, True)
    )
    assert pruned < 0.9 * every


def test_depth_and_grey_saved_as_colour_change_nothing():
    scan = scan_of(TEXT[:120, :300])
    page = upscale_single(scan)
    assert (upscale_single(np.dstack([scan] * 3)) == page[..., None]).all()
    deep = upscale_single(scan.astype(np.uint16) * 257)
    assert deep.dtype == np.uint16 and np.abs(deep / 257 - page).max() <= 0.51 and (deep % 257).any()


@pytest.mark.parametrize("cmyk", [False, True])
def test_red_ink_and_highlighter_keep_their_colour_and_edges(cmyk):
    ink = 1 - TEXT[:180, :600, None] / 255
    paper, colour = np.full((180, 600, 3), 245.0), np.full((180, 600, 3), 20.0)
    paper[60:120], colour[:, 300:] = (250, 240, 90), (200, 30, 40)
    sharp = np.rint(paper + (colour - paper) * ink).astype(np.uint8)
    if cmyk:
        sharp = np.dstack([255 - sharp, np.zeros_like(sharp[..., 0])])
    scan = scan_of(sharp, noise=2)
    page = upscale_single(scan, channels="cmyk")
    for channel in range(3):
        assert mse(page[..., channel], sharp[..., channel]) < 0.4 * mse(
            bicubic(scan[..., channel], 2), sharp[..., channel]
        )
    strokes = np.s_[:50, 310:], ink[:50, 310:, 0] > 0.95
    assert page[strokes[0]][strokes[1]].mean(0) == pytest.approx(sharp[strokes[0]][strokes[1]].mean(0), abs=20)
    assert luminance(page)[:4].mean() == pytest.approx(luminance(sharp)[:4].mean(), abs=2)


def test_one_bit_strokes_come_out_smoother_and_lone_dots_stay():
    scan = scan_of(TEXT, blur=0.2) > 127
    scan[205, 100] = False
    page = upscale_single(scan) > 127
    blocky = np.kron(scan, np.ones((2, 2))) > 0
    assert (page != (TEXT > 127)).sum() < 0.85 * (blocky != (TEXT > 127)).sum()
    assert not page[410:412, 200:202].all()


@pytest.mark.parametrize(("blur", "noise"), [(0, 0), (0.4, 4), (0.3, 9)])
def test_the_scanner_is_estimated(blur, noise):
    estimate = estimate_scanner(scan_of(TEXT * 0.7 + 40.0, 2, blur, noise), load_builtin().network)
    assert estimate.blur == pytest.approx(blur, abs=0.12) and estimate.noise == pytest.approx(noise, abs=1.5)
    assert not estimate.jpeg and not estimate.light_on_dark


def test_light_text_on_dark_and_drifting_paper():
    sharp = (255 - TEXT) * 0.6 + np.linspace(10, 90, TEXT.shape[1])
    scan = scan_of(sharp)
    estimate = estimate_scanner(scan, load_builtin().network)
    assert estimate.light_on_dark and estimate.paper[1] - estimate.paper[0] > 40
    assert mse(upscale_single(scan), sharp) < 0.4 * mse(bicubic(scan, 2), sharp)


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.zeros((0, 5), np.uint8), {}, "no page"),
        (np.zeros((5, 5, 2), np.uint8), {}, "no page"),
        (np.zeros((5, 5), np.int64), {}, "int64"),
        (np.full((5, 5), np.nan), {}, "NaN"),
        (TEXT, {"scale": 5}, "2, 3 or 4"),
        (TEXT, {"method": "best"}, "no method"),
        (TEXT, {"blur": 1, "kernel": [1]}, "one of them"),
    ],
)
def test_bad_arguments_name_their_cause(pixels, options, cause):
    with pytest.raises(DocsrError, match=cause):
        upscale_single(pixels, **options)
