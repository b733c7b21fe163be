"""What --clean removes, and above all what it keeps."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from docsr_cli import upscale_single
from docsr_cli.finish.cleaning import clean_page

SMALL_MARKS = """Été à Noël : 3.14 ; naïve, ça va...
Chapter one . . . . . . . . . . . . . . . . . . 12
Chapter two  .     .     .     .     .     .     .   19
Total                         -                     .5"""


def cleaned(page):
    return clean_page(page).value


def worst_kept(page, coverage):
    """The least share of its darkness that any mark has kept."""
    labels, count = ndimage.label(coverage > 0.15 * coverage.max(), np.ones((3, 3)))
    marks = range(1, count + 1)
    return min(ndimage.maximum(255 - page, labels, marks) / ndimage.maximum(coverage * 222, labels, marks))


def bare(coverage, reach=6):
    return ~ndimage.binary_dilation(coverage > 0.02, iterations=reach)


def specks(shape, count, radius=1):
    dirt = np.zeros(shape, np.float32)
    for y, x in np.random.default_rng(2).integers(0, shape, (count, 2)).tolist():
        cv2.circle(dirt, (x, y), radius, 1, -1)
    return dirt


def test_shaded_yellow_paper_becomes_white_and_blue_ink_stays_blue(typeset, on_paper):
    coverage = typeset()
    light = np.linspace(0.55, 1, coverage.shape[1])[None, :, None] * np.ones((len(coverage), 1, 1))
    page = cleaned(on_paper(coverage, paper=light * (240, 225, 170), ink=(20, 30, 120)))
    assert (page[bare(coverage)] == 255).mean() > 0.999
    red, _, blue = page[coverage > 0.95].mean(0)
    assert red < 50 < 150 < blue


@pytest.mark.parametrize("penumbra", [0, 8])
def test_a_hard_shadow_or_a_fold_goes_and_the_print_and_a_panel_in_it_stay(typeset, on_paper, penumbra):
    coverage, (y, x) = typeset(), np.mgrid[:420, :700]
    shade = ndimage.gaussian_filter((x + y / 3 > 380) * (0.55 if penumbra else 0.2), penumbra)
    inked = coverage.copy()
    inked[260:360, 450:600] = 0.3
    page = cleaned(np.rint(on_paper(inked) * (1 - shade) * (1 - y / 4000)).astype(np.uint8))
    assert (page[bare(inked)] == 255).mean() > 0.98  # a crease leaves a faint line
    assert worst_kept(page, coverage) > 0.85
    assert page[265:355, 455:595].mean() == pytest.approx(188, abs=8)


def test_a_sheet_on_a_desk_is_whitened_and_the_desk_stays(typeset, on_paper):
    sheet = np.pad(np.ones((420, 700)), 150)
    sheet, coverage = (ndimage.rotate(part, 4, reshape=False, order=1) for part in (sheet, np.pad(typeset(), 150)))
    grain = ndimage.gaussian_filter(np.random.default_rng(3).normal(0, 150, sheet.shape), (1, 8))
    desk = grain[..., None] + (140, 100, 60)
    page = cleaned(on_paper(coverage, desk + sheet[..., None] * ((190, 195, 205) - desk), (30, 30, 30)))
    assert (page[ndimage.binary_erosion(sheet > 0.5, iterations=15) & bare(coverage)] == 255).mean() > 0.99
    assert page[sheet == 0].mean() < 180


def test_faded_print_comes_to_full_strength_and_a_tint_does_not(typeset, on_paper):
    coverage, tint = typeset(), np.zeros((420, 700))
    tint[260:360, 100:300] = 0.08
    page = cleaned(on_paper(0.35 * coverage + tint))
    assert page[coverage > 0.95].mean() < 50
    assert page[265:355, 105:295].mean() == pytest.approx(237, abs=4)


def test_black_print_loses_the_colour_of_the_light(typeset, on_paper):
    coverage = typeset()
    page = cleaned(on_paper(coverage, paper=(205, 180, 255), ink=(75, 45, 135)))
    assert np.ptp(page[coverage > 0.95].mean(0)) < 15


@pytest.mark.parametrize("letter_px", [9, 14, 22])
def test_stops_accents_leaders_and_a_lone_dash_stay(typeset, on_paper, letter_px):
    coverage = typeset(SMALL_MARKS, letter_px)
    assert worst_kept(cleaned(on_paper(coverage)), coverage) > 0.9


def test_a_storm_of_specks_goes_and_the_small_marks_in_it_stay(typeset, on_paper):
    coverage = typeset(SMALL_MARKS.replace("-", " "))
    dirt = specks(coverage.shape, 900) * bare(coverage)
    page = cleaned(on_paper(np.maximum(coverage, dirt)))
    assert (page[(dirt > 0) & bare(coverage, 20)] < 200).mean() < 0.05
    assert worst_kept(page, coverage) > 0.9


def test_small_print_under_a_large_title_is_not_taken_for_specks(typeset, on_paper):
    coverage = typeset("Harbour ledgers\nand their makers", letter_px=48, at=(1, 2))[:620, :800]
    coverage[420:, :600] = typeset(letter_px=12)[:200]
    assert worst_kept(cleaned(on_paper(coverage)), coverage) > 0.9


def test_a_table_of_contents_is_no_storm(typeset, on_paper):
    rows = [f"Chapter {k}" + " ." * 28 + f" {k}9" for k in range(7)]
    rows[3] = "A long title that leaves only  .    .    .    .    .  41"
    coverage = typeset("\n".join(rows))
    assert worst_kept(cleaned(on_paper(coverage)), coverage) > 0.9


def test_dot_matrix_print_stays(typeset, on_paper):
    three = np.unpackbits(np.uint8([[14], [17], [1], [6], [1], [17], [14]]), axis=1)[:, 3:]
    coverage = typeset()
    for left in (100, 124, 172, 196, 268):
        coverage[300:321, left : left + 15] = np.kron(three, np.pad(np.ones((2, 2)), (0, 1)))
    assert (cleaned(on_paper(coverage))[coverage == 1] < 128).all()


def test_lone_specks_go(typeset, on_paper):
    coverage = typeset()
    dirt = specks(coverage.shape, 25, radius=2) * bare(coverage, 50)
    assert dirt.any()
    assert cleaned(on_paper(np.maximum(coverage, dirt)))[dirt > 0].min() == 255


def test_show_through_goes_and_pencil_as_pale_stays(typeset, on_paper):
    coverage, pencil = typeset(), 0.16 * typeset("see note 4.1, page 7", at=(3, 19))
    behind = ndimage.gaussian_filter(typeset(at=(3, 17.5))[:, ::-1], 2.2)
    behind *= 0.14 / behind.max()
    page = cleaned(on_paper(coverage + pencil + behind, noise=1.5))
    assert (page[(behind > 0.05) & bare(pencil)] < 250).mean() < 0.05
    assert worst_kept(page, pencil) > 0.6


def test_a_dark_border_goes_but_not_a_banner_that_runs_off_the_page(typeset, on_paper):
    coverage = typeset(at=(6, 12))
    bordered = coverage.copy()
    bordered[:, :30] = bordered[-18:] = 1
    assert cleaned(on_paper(bordered))[bare(coverage)].min() > 250
    coverage[:70] = 1 - typeset("Annual report of the harbour", at=(6, 3))[:70]
    assert cleaned(on_paper(coverage))[:70][coverage[:70] > 0.99].max() < 70


@pytest.mark.parametrize("words", ["4", "PAID"])
def test_a_band_with_only_a_word_on_it_is_no_border(typeset, on_paper, words):
    coverage = typeset(at=(6, 12))
    coverage[:70] = 1 - typeset(words, at=(35, 3))[:70]
    assert cleaned(on_paper(coverage))[:70][coverage[:70] > 0.99].max() < 70


def test_a_dark_portrait_near_the_margin_is_no_border(typeset, on_paper, photograph):
    page, window = on_paper(typeset()), np.s_[230:410, 8:308]
    page[window] = 30
    page[300:350, 120:200] = photograph[100:, :80]
    assert np.abs(cleaned(page)[window] * (235 / 255) - page[window])[3:-3, 3:-3].max() < 8


@pytest.mark.parametrize(("depth", "width"), [(0.07, 100), (0.2, 18)])
def test_a_pale_fill_stays_whole_and_a_stain_as_pale_goes(typeset, on_paper, depth, width):
    fill, stain = np.zeros((2, 420, 700))
    fill[250:380, 100 : 100 + width], stain[280:350, 450:550] = depth, depth
    page = cleaned(on_paper(typeset() + fill + ndimage.gaussian_filter(stain, 20)))
    assert np.mean(page[fill > 0] > 250) < 0.02
    assert page[250:, 400:].min() > 250


def test_a_photograph_keeps_its_tones_up_to_its_pale_sky(illustrated, photograph):
    page, window = illustrated
    assert np.abs(cleaned(page)[window] * (235 / 255) - photograph)[3:-3, 3:-3].max() < 8


def test_a_page_that_is_all_picture_is_not_bleached(photograph):
    picture = (photograph[..., None] * (0.7, 0.85, 1)).astype(np.uint8)
    assert np.abs(cleaned(picture).astype(int) - picture).max() < 3


def test_a_smooth_wash_of_colour_is_not_paper():
    y, x = np.mgrid[:200, :250]
    wash = np.dstack([x, 0 * x + 30, y]).astype(np.uint8)
    assert np.array_equal(cleaned(wash), wash)


def test_a_map_s_pale_tint_stays(typeset, on_paper):
    paper = np.full((420, 700, 3), 250.0)
    paper[240:380, 100:400, 2] = 222
    assert cleaned(on_paper(typeset(), paper, (30, 30, 30)))[250:370, 110:390, 2].mean() == pytest.approx(226, abs=3)


def test_light_letters_keep_their_dark_ground(typeset, on_paper):
    coverage = typeset()
    page = cleaned(on_paper(coverage, paper=50, ink=220))
    assert page[bare(coverage)].max() == 0
    assert page[coverage > 0.95].mean() > 190


def test_every_depth_and_colour_space_is_cleaned_alike(typeset, on_paper):
    grey = on_paper(typeset())
    expected = cleaned(grey).astype(int)
    assert np.abs(cleaned(grey.astype(np.uint16) * 257) / 257 - expected).max() < 1
    assert np.abs(cleaned(grey.astype(np.float32)) - expected).max() < 1
    assert np.abs(255 - cleaned(np.dstack([0 * grey] * 3 + [~grey]))[..., 3] - expected).mean() < 0.1


@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (90, 3, 3), (40, 40)])
@pytest.mark.parametrize("level", [0, 200])
def test_tiny_and_blank_pages_keep_their_shape(shape, level):
    page = cleaned(np.full(shape, level, np.uint8))
    assert page.shape == shape
    assert np.ptp(page) == 0


def test_clean_is_an_option_of_the_commands_and_of_python(fast, typeset, on_paper):
    scan = on_paper(typeset(letter_px=6), paper=200)
    Image.fromarray(scan).save("a.png", dpi=(300, 300))
    for options, paper in (("", 200), ("--clean", 255), ("--clean --dpi 300", 255)):
        fast(f"a.png -o b.png {options}")
        assert np.median(Image.open("b.png")) == pytest.approx(paper, abs=1)
    assert np.median(upscale_single(scan, method="fast", clean=True)) == 255
