"""The check of a result against its page, and how a loss that remains is reported."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from docsr_cli.finish import cleaning, modes
from docsr_cli.finish.losses import Check

WORD = np.s_[80:106, 150:330]  # in the second line of the prose


@pytest.fixture(scope="module")
def page(typeset, on_paper):
    return on_paper(typeset(), (235, 230, 210), (30, 30, 30))


def test_other_light_contrast_and_hard_outlines_lose_nothing(page):
    check = Check(page, 14)
    shaded = (page * np.linspace(0.6, 1, 700)[:, None]).astype(np.uint8)
    for shown in (page, shaded, (page[..., 1] > 150) * np.uint8(255)):
        assert check.kept(shown).min() > 1


@pytest.mark.parametrize("harm", ["erased", "smeared", "faded", "swapped"])
def test_a_harmed_word_is_found_at_its_place(page, harm):
    shown = page.copy()
    shown[WORD] = {
        "erased": page[0, 0],
        "smeared": ndimage.gaussian_filter(page[WORD], (4, 4, 0)),
        "faded": 0.85 * page[0, 0] + 0.15 * page[WORD],
        "swapped": page[WORD][:, ::-1],
    }[harm]
    check = Check(page, 14)
    (place,) = check.losses(check.kept(shown))
    assert np.multiply(place, (700, 420, 700, 420)) == pytest.approx((150, 80, 330, 106), abs=30)


def test_a_lost_full_stop_is_noticed_beside_a_letter(typeset, on_paper):
    whole, without = (on_paper(typeset(f"Total 982{stop}")) for stop in (".", ""))
    assert Check(whole, 14).kept(without).min() < 1


def test_print_that_differs_only_in_colour_is_missed_in_grey(typeset, on_paper):
    page = on_paper(typeset(), (60, 160, 60), (235, 65, 95))
    check = Check(page, 14)
    assert check.losses(check.kept(np.asarray(Image.fromarray(page).convert("L"))))
    assert not check.losses(check.kept(page[..., 1].copy()))


def test_a_copy_may_not_add_marks(page):
    shown = page.copy()
    shown[300:304, 300:304] = 30
    check = Check(page, 14)
    assert check.kept(shown, exact=True).min() < 1 < check.kept(shown).min()


def overlooking_a_word(find):
    def faulty(*arguments):
        marks = find(*arguments)
        marks[WORD] = False
        return marks

    return faulty


def test_cleaning_puts_back_what_it_overlooked(page, monkeypatch):
    for name in ("find_marks", "find_fills"):
        monkeypatch.setattr(cleaning, name, overlooking_a_word(getattr(cleaning, name)))
    cleaned = cleaning.clean_page(page)
    assert cleaned.value[WORD][page[WORD].max(2) < 60].max() < 80
    assert not cleaned.losses


def test_a_loss_that_remains_makes_a_page_to_check(fast, page, monkeypatch):
    Image.fromarray(page).save("a.png", dpi=(300, 300))
    (sound,) = fast("a.png -o b.png --dpi 300 --mode bilevel").records
    assert "losses" not in sound and "cause" not in sound
    monkeypatch.setattr(modes, "without_faint_dots", overlooking_a_word(modes.without_faint_dots))
    monkeypatch.setattr(modes, "SOLID_GROUND", (0, 0))
    monkeypatch.setattr(modes, "WORTH", 0)
    run = fast("a.png -o c.png --dpi 300 --mode bilevel")
    (record,) = run.records
    assert record["cause"] == "marks lost" and "page 1: marks lost" in run.stderr
    assert np.multiply(record["losses"][0], (700, 420, 700, 420)) == pytest.approx((150, 80, 330, 106), abs=30)
    assert record["legibility"] < sound["legibility"] - 0.05
