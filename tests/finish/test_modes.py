"""Black-and-white output."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from docsr_cli.finish.layering import composite, split_layers
from docsr_cli.finish.modes import black_and_white


def is_plain(white, coverage):
    """Whether the ink is solid black and the paper has no dots."""
    return not white[coverage > 0.7].any() and white[ndimage.maximum_filter(coverage, 3) < 0.1].all()


def test_a_picture_is_halftoned_and_the_print_is_not(illustrated, photograph, typeset):
    page, window = illustrated
    white = black_and_white(page).value
    seen, tones = (ndimage.uniform_filter(plane, 9)[9:-9, 9:-9] for plane in (white[window] * 1.0, photograph))
    assert np.corrcoef(seen.ravel(), tones.ravel())[0, 1] > 0.98
    assert is_plain(white[:210], typeset()[:210])


def test_heavy_type_stays_solid(typeset, on_paper):
    coverage = typeset()
    coverage[250:350, 100:400] = 1
    assert not black_and_white(on_paper(coverage, ink=50)).value[252:348, 102:398].any()


def test_mode_bilevel_halftones(fast, illustrated):
    page, window = illustrated
    Image.fromarray(page).save("a.png", dpi=(300, 300))
    fast("a.png -o b.png --mode bilevel --dpi 300")
    assert np.diff(np.asarray(Image.open("b.png"))[window]).mean() > 0.3


def test_close_hatching_is_thresholded_like_print(typeset, on_paper):
    coverage = typeset()
    coverage[240:380, 100:400] = 0.5 + 0.5 * np.sin(np.arange(300) * 0.9)
    page = on_paper(coverage)
    assert is_plain(black_and_white(page).value, coverage)


def test_print_stays_in_any_colour_on_any_ground(fast, tinted, likeness):
    page, lines = tinted
    Image.fromarray(page).save("a.png", dpi=(300, 300))
    for options in ("-o b.png --mode bilevel", "-o b.pbm"):
        (record,) = fast(f"a.png {options} --dpi 300").records
        white = np.asarray(Image.open(record["output"]))
        assert {name: round(score, 2) for name, line in lines.items() if (score := likeness(white, *line)) < 0.8} == {}


@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (90, 3, 3), (30, 41, 4)])
def test_tiny_pages_of_any_colour_space_keep_their_size(shape):
    page = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert black_and_white(page).value.shape == shape[:2]
    assert composite(split_layers(page, scale=2).value, shape).shape == shape


def test_a_faint_speck_does_not_become_a_full_stop(typeset, on_paper):
    coverage = typeset()
    coverage[204:208, 200:204] = 0.2
    assert black_and_white(on_paper(coverage)).value[202:212, 196:208].all()
