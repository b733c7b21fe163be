"""Finding the letters' height, and choosing a scale or a resolution by it."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from docsr_cli import DocsrError, upscale_single
from docsr_cli.finish.sizing import letter_height, readable_scale


@pytest.mark.parametrize("letter_px", [5, 7, 11, 12, 20, 40])
def test_the_small_letters_height_is_found_at_every_size(typeset, on_paper, letter_px):
    assert letter_height(on_paper(typeset(letter_px=letter_px))) == pytest.approx(letter_px, rel=0.1, abs=0.8)


@pytest.mark.parametrize(
    "change",
    [
        np.rot90,
        np.invert,
        lambda page: ndimage.rotate(page, 4, reshape=False, mode="nearest"),
        lambda page: page > 128,
        lambda page: page.astype(np.uint16) * 257,
        lambda page: np.dstack([0 * page] * 3 + [~page]),
        lambda page: (page + np.random.default_rng(0).normal(0, 25, page.shape)).clip(0, 255),
    ],
    ids=["on its side", "light on dark", "askew", "1-bit", "16-bit", "CMYK", "noisy"],
)
def test_the_height_does_not_depend_on_how_the_page_was_saved(typeset, on_paper, change):
    assert letter_height(change(on_paper(typeset()))) == pytest.approx(14, rel=0.12)


def test_pages_without_text_have_no_letters_and_get_the_least_scale(on_paper, photograph):
    ruled = np.zeros((300, 300))
    ruled[::20] = 1
    for page in (on_paper(0 * ruled, noise=12), on_paper(ruled), photograph, np.zeros((1, 1), np.uint8)):
        assert letter_height(page) is None
        assert readable_scale(page) == 1


def test_scale_auto_gives_each_page_of_a_folder_its_own(fast, here, typeset, on_paper):
    (here / "in").mkdir()
    for name, letter_px in {"a": 4, "b": 7, "c": 11, "d": 20}.items():
        Image.fromarray(on_paper(typeset(letter_px=letter_px))[: 15 * letter_px]).save(f"in/{name}.png")
    records = sorted(fast("in -o out --scale auto").records, key=lambda record: record["input"])
    assert [record["scale"] for record in records] == [4, 3, 2, 1]
    assert Image.open("out/b.png").size == (3 * 350, 3 * 105)


def test_scale_auto_in_python(typeset, on_paper):
    assert upscale_single(on_paper(typeset(letter_px=7))[:105], scale="auto", method="fast").shape == (315, 1050)
    with pytest.raises(DocsrError, match="fixed scale"):
        upscale_single(np.zeros((8, 8), np.uint8), scale="auto", kernel=[1, 2, 1])


@pytest.mark.parametrize("options", ["--scale auto --dpi 300", "--scale auto --kernel 1,2,1", "--scale big"])
def test_contradictions_are_usage_errors(fast, printed, options):
    printed().save("a.png")
    fast(f"a.png -o b.png {options}", code=2)


@pytest.mark.parametrize(("stated", "width"), [(None, 128), (72, 128), (96, 128), (100, 192)])
def test_assume_dpi_replaces_only_a_missing_or_placeholder_resolution(fast, printed, stated, width):
    printed().save("a.png", **({"dpi": (stated, stated)} if stated else {}))
    fast("a.png -o b.png --dpi 300 --assume-dpi 150")
    assert Image.open("b.png").width == width
    assert Image.open("b.png").info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_a_jpeg_that_passes_through_states_the_assumed_resolution(fast, printed):
    printed().save("a.jpg", dpi=(72, 72))
    fast("a.jpg -o b.jpg --dpi 300 --assume-dpi 400")
    assert Image.open("b.jpg").info["dpi"] == (400, 400)


def test_dpi_refuses_a_placeholder_only_if_the_letters_contradict_it(fast, here, typeset, on_paper):
    Image.fromarray(on_paper(typeset(letter_px=20))).save("camera.png", dpi=(72, 72))
    Image.fromarray(on_paper(typeset(letter_px=5))).save("coarse.png", dpi=(72, 72))
    assert "--assume-dpi" in fast("camera.png -o a.png --dpi 144", code=1).records[0]["error"]
    assert not (here / "a.png").exists()
    assert fast("coarse.png -o b.png --dpi 144").records[0]["scale"] == 2
