"""Black-and-white output."""

import numpy as np
from PIL import Image
from scipy import ndimage

from docsr_cli.finish.modes import black_and_white, thresholded


def test_a_picture_is_halftoned_and_the_print_is_not(illustrated, photograph):
    page, window = illustrated
    white = black_and_white(page)
    seen, tones = (ndimage.uniform_filter(plane, 9)[9:-9, 9:-9] for plane in (white[window] * 1.0, photograph))
    assert np.corrcoef(seen.ravel(), tones.ravel())[0, 1] > 0.98
    assert np.array_equal(white[:210], thresholded(page)[:210])


def test_heavy_type_stays_solid(typeset, on_paper):
    coverage = typeset()
    coverage[250:350, 100:400] = 1
    assert not black_and_white(on_paper(coverage, ink=50))[252:348, 102:398].any()


def test_mode_bilevel_halftones(fast, illustrated):
    page, window = illustrated
    Image.fromarray(page).save("a.png", dpi=(300, 300))
    fast("a.png -o b.png --mode bilevel --dpi 300")
    assert np.diff(np.asarray(Image.open("b.png"))[window]).mean() > 0.3


def test_close_hatching_is_thresholded_like_print(typeset, on_paper):
    coverage = typeset()
    coverage[240:380, 100:400] = 0.5 + 0.5 * np.sin(np.arange(300) * 0.9)
    page = on_paper(coverage)
    assert np.array_equal(black_and_white(page), thresholded(page))
