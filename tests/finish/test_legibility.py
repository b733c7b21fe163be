"""The share of a page that can be read, and the cause when it is low."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from docsr_cli import legibility, upscale_single


def judged(scan):
    return legibility(upscale_single(scan, method="fast"), scan)


def as_jpeg(page, quality):
    Image.fromarray(page).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.fixture(scope="module")
def scans(typeset, on_paper):
    def lines(letter_px):
        return typeset(letter_px=letter_px)[: round(15 * letter_px)]

    return {
        None: on_paper(lines(9)),
        "too small": on_paper(lines(2.4)),
        "out of focus": on_paper(ndimage.gaussian_filter(lines(9), 2.8)),
        "noisy": on_paper(lines(6), paper=170, ink=90, noise=26),
        "heavily compressed": as_jpeg(on_paper(lines(5), paper=200, ink=70), 4),
    }


@pytest.mark.parametrize("cause", ["too small", "out of focus", "noisy", "heavily compressed"])
def test_an_unreadable_page_scores_low_and_names_its_fault(scans, cause):
    result = judged(scans[cause])
    assert result.share < 0.5
    assert result.cause == cause


def test_a_sharp_page_scores_high_whichever_way_it_is_turned_or_inked(scans):
    for scan in (scans[None], np.rot90(scans[None]), ~scans[None], np.dstack([scans[None]] * 3)):
        result = judged(scan)
        assert result.share > 0.85
        assert result.cause is None


def test_more_blur_scores_lower(typeset, on_paper):
    shares = [legibility(on_paper(ndimage.gaussian_filter(typeset(), sigma))).share for sigma in (0.5, 2.2, 3, 4.5)]
    assert shares == sorted(shares, reverse=True)
    assert shares[0] - shares[-1] > 0.7


def test_a_page_without_text_has_none(on_paper, photograph):
    assert legibility(on_paper(np.zeros((200, 200)))) is None
    assert legibility(photograph) is None


@pytest.mark.parametrize("sigma", [6, 11])
def test_print_too_blurred_for_lines_is_illegible_but_a_shadow_on_a_blank_page_is_no_print(typeset, on_paper, sigma):
    coverage = np.pad(np.tile(typeset(letter_px=7)[14:98, :250], (3, 1)), 60)
    assert legibility(on_paper(ndimage.gaussian_filter(coverage, sigma))).share < 0.1
    coverage[:] = np.arange(coverage.shape[1]) > 200
    assert legibility(on_paper(0.2 * ndimage.gaussian_filter(coverage, sigma))) is None


def test_black_and_white_does_not_make_a_blurred_page_legible(fast, scans):
    Image.fromarray(scans["out of focus"]).save("soft.png", dpi=(300, 300))
    assert fast("soft.png -o a.png --dpi 300 --mode bilevel").records[0]["legibility"] < 0.5


def test_the_commands_report_it_for_restored_and_passed_through_pages(fast, scans):
    Image.fromarray(scans["out of focus"]).save("soft.png", dpi=(300, 300))
    for options in ("-o a.png", "-o b.png --dpi 300"):
        (record,) = fast(f"soft.png {options}").records
        assert record["legibility"] < 0.5
        assert record["cause"] == "out of focus"


def test_several_frames_of_small_print_score_above_the_first_alone_but_copies_do_not(docsr, fast, typeset, on_paper):
    Image.fromarray(on_paper(typeset(letter_px=10.4)[:160], noise=0)).save("sharp.png")
    docsr("degrade sharp.png -o f.png --scale 4 --blur 0.3 --noise 5 --frames 8")
    alone = fast("f-1.png -o a.png --scale 4").records[0]["legibility"]
    joined = docsr("upscale-multi -o b.png --scale 4 --json", *(f"f-{k}.png" for k in range(1, 9))).records[0]
    assert joined["legibility"] > max(alone + 0.2, 0.7)
    for copy in ("c-1.png", "c-2.png", "c-3.png"):
        Image.open("f-1.png").save(copy)
    copies = docsr("upscale-multi c-1.png c-2.png c-3.png -o c.png --scale 4 --json").records[0]
    assert copies["legibility"] == pytest.approx(alone, abs=0.1)
