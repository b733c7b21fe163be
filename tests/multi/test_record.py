"""The first frame is the page of record: the others sharpen it, and never change what it says."""

from functools import cache

import numpy as np
import pytest
from forms import amounts, ledger, signed, stamped
from pages import mse, sample
from PIL import Image
from scipy import ndimage

from docsr_cli import DocsrError, upscale_multi, upscale_single
from docsr_cli.inverse.codecs import through_jpeg
from docsr_cli.inverse.model import ScanModel
from docsr_cli.settings import MULTI_METHODS
from tools.rescans import Shot, rescan

SCANNER = ScanModel(3, 0.4, 4)
ENTRIES = amounts(4, seed=0)
FORM, FIELDS = ledger(ENTRIES)
SHOTS = [Shot(), Shot(1.2, 8, 0.06, 0.004, 0.1, shadow=0.5, seed=1), Shot(0.9, -95, 0.04, 0.004, 0.1, seed=2)]


def filled(amount):
    return ledger([*ENTRIES[:2], amount, *ENTRIES[3:]])[0]


def rescans(*pages):
    return [rescan(page, SCANNER, number) for number, page in enumerate(pages)]


def photographs(*pages):
    return [shot.of(page, 3) for shot, page in zip(SHOTS, pages, strict=True)]


def share_of(page, first, other):
    """Where two sharp pages differ, how far `page` is from the first towards the other, at its worst letter."""
    change, moved = other - first.astype(float), page - first.astype(float)
    along, full = (np.add.reduceat((change * plane).sum(0), range(0, first.shape[1], 16)) for plane in (moved, change))
    return (along / np.maximum(full, 1))[full > 0.3 * full.max()].max()


def saved(frames, folder):
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(folder / f"{number}.png")
    return " ".join(f"{number}.png" for number in range(1, len(frames) + 1))


@pytest.mark.parametrize("method", MULTI_METHODS)
def test_a_form_filled_in_three_times_is_refused(method):
    with pytest.raises(DocsrError, match=r"frame 2: it differs .* \(11\d, [67]\d\).* upscale-single"):
        upscale_multi(rescans(*map(filled, ["1,350.00", "8,926.75", "4,017.20"])), scale=3, method=method)


@pytest.mark.parametrize("take", [rescans, photographs])
def test_pages_of_a_ledger_are_refused(take):
    with pytest.raises(DocsrError, match="2 of the 2 other frames"):
        upscale_multi(take(*(ledger(amounts(4, seed))[0] for seed in range(3))), scale=3)


def test_a_ledger_in_one_file_is_refused_and_nothing_is_written(docsr, here):
    first, *rest = map(Image.fromarray, rescans(*(ledger(amounts(4, seed))[0] for seed in range(4))))
    first.save("ledger.tif", save_all=True, append_images=rest)
    assert "upscale-single" in docsr("upscale-multi ledger.tif -o out.png", code=1).stderr
    assert not (here / "out.png").exists()


def test_one_other_copy_of_the_form_among_true_rescans_is_left_out(docsr, here):
    names = saved(rescans(FORM, FORM, filled("8,926.75"), FORM), here)
    (record,) = docsr(f"upscale-multi {names} -o out.png --json").records
    assert [frame["weight"] > 0 for frame in record["frames"]] == [True, True, False, True]
    assert "differs from the first" in record["frames"][2]["left_out"]


@pytest.mark.parametrize(("method", "take"), [*((method, rescans) for method in MULTI_METHODS), ("joint", photographs)])
def test_a_digit_that_only_the_first_frame_has_stays(method, take):
    first, other = filled("1,350.00"), filled("1,850.00")
    frames = take(first, other, other)
    alone = share_of(upscale_single(frames[0], scale=3), first, other)
    assert share_of(upscale_multi(frames, scale=3, method=method), first, other) < alone + 0.08


def test_every_changed_digit_in_small_print_is_caught():
    """Digits six pixels high, against a majority of four."""
    for was, now in ("38", "56", "08", "17", "68"):
        first, other = (ledger([*ENTRIES[:3], f"4,2{digit}9.10"], size=24)[0] for digit in (was, now))
        page = upscale_multi(rescans(first, *[other] * 4), scale=3)
        assert share_of(page, first, other) < 0.4, (was, now)


def test_true_rescans_keep_every_digit():
    first = ledger([f"{k}{k + 1},{k + 2}{k + 3}{k + 4}.0{k}" for k in (1, 5)], size=24)
    page = upscale_multi(rescans(*[first[0]] * 4), scale=3)
    for digit in "0123456789":
        wrong = ledger([f"{digit * 2},{digit * 3}.{digit * 2}"] * 2, size=24)[0]
        assert share_of(page, first[0], wrong) < 0.4


@pytest.mark.parametrize("in_first", [True, False])
@pytest.mark.parametrize(
    "marked",
    [signed(FORM, 275, 60), signed(FORM, 275, 60, grey=195), stamped(FORM, 120, 190)],
    ids=["signature", "pencil", "stamp"],
)
def test_a_mark_is_there_only_if_the_first_frame_has_it(marked, in_first):
    first, other = (marked, FORM) if in_first else (FORM, marked)
    frames = rescans(first, other, other)
    alone = share_of(upscale_single(frames[0], scale=3), first, other)
    assert share_of(upscale_multi(frames, scale=3), first, other) < alone + 0.08


def test_a_colour_that_only_other_frames_have_is_not_added():
    plain = np.dstack([FORM] * 3)
    highlighted = plain.copy()
    highlighted[*FIELDS[1], 2] //= 2
    page = upscale_multi(rescans(plain, highlighted, highlighted), scale=3)[FIELDS[1]].astype(float)
    assert abs((page[..., 2] - page[..., 0]).mean()) < 3


def test_the_note_and_the_record_say_where_the_frames_differ(docsr, here):
    names = saved(rescans(*map(filled, ["1,350.00", "1,850.00", "1,850.00"])), here)
    (record,) = docsr(f"upscale-multi {names} -o out.png --json").records
    ((left, top, right, bottom),) = np.array(record["differences"]) * (FORM.shape[::-1] * 2)
    rows, columns = FIELDS[2]
    assert left < columns.start + 28 < right and top < rows.start + 18 < bottom and right - left < 60
    assert record["cause"] == "frames differ" and "the frames differ at (x, y) = (10" in record["notes"][0]
    assert [len(frame["differs_at"]) for frame in record["frames"]] == [0, 1, 1]


def dusty(frame, seed):
    frame, rng = frame.copy(), np.random.default_rng(seed)
    frame[rng.integers(len(frame), size=12), rng.integers(frame.shape[1], size=12)] = 120
    return frame


def test_dust_jpeg_and_a_smudge_do_not_make_another_page(docsr, here):
    frames = [through_jpeg(dusty(frame, k), 60).astype(np.uint8) for k, frame in enumerate(rescans(*[FORM] * 4))]
    frames[2][30:60, 20:70] //= 3
    (record,) = docsr(f"upscale-multi {saved(frames, here)} -o out.png --json").records
    assert all(frame["weight"] > 0.1 for frame in record["frames"])


@cache
def alone():
    return mse(upscale_single(rescans(FORM)[0], scale=3), FORM)


def brighter(frame):
    return (frame * 1.5).clip(0, 255).astype(np.uint8)


NOTHING_NEW = {
    "a duplicate": lambda first: [first.copy()],
    "a JPEG copy": lambda first: [through_jpeg(first, 70).astype(np.uint8)],
    "a 1-bit copy": lambda first: [first > 170],
    "overexposed rescans": lambda first: [brighter(frame) for frame in rescans(*[FORM] * 3)[1:]],
    "unmoved frames": lambda first: [
        SCANNER.observe(FORM.astype(np.float32), np.random.default_rng(k)) for k in (1, 2, 3)
    ],
    "blurred rescans": lambda first: [rescan(FORM, ScanModel(3, 0.9, 4), k) for k in (1, 2)],
    "noisy rescans": lambda first: [rescan(FORM, ScanModel(3, 0.4, 20), k) for k in (1, 2)],
    "a noisy rescan": lambda first: [rescan(FORM, ScanModel(3, 0.4, 20), 1)],
    "photographs from twice as far": lambda first: [Shot(0.5, 5 * k, seed=k).of(FORM, 3) for k in (1, 2)],
}


@pytest.mark.parametrize("others", NOTHING_NEW)
def test_frames_that_add_nothing_do_no_harm(others):
    (first,) = rescans(FORM)
    assert mse(upscale_multi([first, *NOTHING_NEW[others](first)], scale=3), FORM) < 1.05 * alone()


def test_unmoved_frames_are_as_good_as_their_mean():
    (first,) = rescans(FORM)
    frames = [first, *NOTHING_NEW["unmoved frames"](first)]
    averaged = mse(upscale_single(np.mean(frames, 0), scale=3), FORM)
    assert mse(upscale_multi(frames, scale=3), FORM) < min(1.03 * averaged, 0.97 * alone())


def test_a_fold_does_not_make_another_page(docsr, here):
    page = sample("text", "examples")[:720, :720] * 0.8 + 25
    y, x = np.indices(page.shape)
    folded = [
        ndimage.map_coordinates(page, (y + abs(x - at) * 0.08, x + abs(y - at) * 0.05), cval=229) for at in (300, 420)
    ]
    (record,) = docsr(f"upscale-multi {saved(photographs(page, *folded), here)} -o out.png --json").records
    assert all(frame["weight"] > 0.15 for frame in record["frames"])
