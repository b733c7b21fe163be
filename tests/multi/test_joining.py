from itertools import combinations

import numpy as np
import pytest
from pages import bicubic, mse, sample, scan_of

from docsr_cli import DocsrError, upscale_multi, upscale_single
from docsr_cli.files.database import load_builtin
from docsr_cli.image.grid import enlarge, smooth
from docsr_cli.image.tiling import Workers
from docsr_cli.inverse.degrade import degrade
from docsr_cli.inverse.model import ScanModel
from docsr_cli.multi import restoration, upscale
from docsr_cli.settings import MULTI_METHODS, Scanner
from tools.rescans import Shot, rescan
from tools.stages_multi import without_solver

PAGE = sample("text", "examples")[:720] * 0.8 + 25
SHARP = PAGE[:360, :540]
SCANNER = ScanModel(3, 0.4, 4)


def frames_of(sharp, count):
    return list(degrade(sharp, SCANNER, frames=count, seed=1))


def joined(frames):
    return upscale.upscale_multi(
        frames, load_builtin(), None, scanner=Scanner(3), method="joint", patch_size=11, workers=Workers()
    )


@pytest.fixture(scope="module")
def five():
    return frames_of(SHARP, 5)


@pytest.fixture(scope="module")
def undisturbed(five):
    return mse(joined(five).pixels, SHARP)


@pytest.mark.parametrize(("method", "patch_size"), [*((method, 11) for method in MULTI_METHODS), ("lms-dtv", 0)])
@pytest.mark.parametrize("inverted", [False, True])
def test_every_method_beats_bicubic(method, patch_size, inverted):
    sharp = 255 - sample("text")[:150, :300] if inverted else SHARP[:150, :300]
    frames = frames_of(sharp, 12)
    page = upscale_multi(frames, scale=3, blur=0.4, noise=4, method=method, patch_size=patch_size)
    assert mse(page, sharp) < 0.65 * mse(bicubic(frames[0], 3), sharp)


@pytest.mark.parametrize("count", [2, 3])
def test_a_few_frames_are_at_least_as_good_as_the_first_alone(count, five):
    assert mse(upscale_multi(five[:count], scale=3), SHARP) <= mse(upscale_single(five[0], scale=3), SHARP)


def test_a_thumb_in_another_frame_does_no_harm(five, undisturbed):
    frames = [frame.copy() for frame in five]
    frames[3][30:70, 50:90] = 70
    assert mse(joined(frames).pixels, SHARP) < 1.12 * undisturbed


def test_a_thumb_in_the_first_frame_stays_and_is_reported(five):
    frames = [frame.copy() for frame in five]
    frames[0][30:70, 50:90] = 70
    result = joined(frames)
    assert np.abs(result.pixels[105:195, 165:255] - 70).max() < 10
    assert all(45 < x + w / 2 < 95 and 25 < y + h / 2 < 75 for x, y, w, h in result.differences) and result.differences


def test_bad_frames_are_left_out_by_name(five, undisturbed):
    stranger, blurred = scan_of(PAGE[360:, :540], 3), scan_of(SHARP, 3, blur=1.2)
    result = joined([*five, five[1].copy(), stranger, blurred])
    reasons = [frame.left_out for frame in result.frames]
    assert reasons[:5] == [None] * 5
    assert "duplicate of frame 2" in reasons[5] and "does not match" in reasons[6] and "blurred" in reasons[7]
    assert [frame.weight for frame in result.frames] == pytest.approx([0.2] * 5 + [0] * 3, abs=0.02)
    assert mse(result.pixels, SHARP) < 1.02 * undisturbed


def test_a_noisy_frame_counts_for_little(five, undisturbed):
    result = joined([*five, scan_of(SHARP, 3, noise=25, seed=9)])
    assert result.frames[5].weight < 0.04 and result.noise == pytest.approx(4, abs=1)
    assert mse(result.pixels, SHARP) < 1.05 * undisturbed


def test_a_blurred_first_frame_still_sets_the_geometry(five, undisturbed):
    result = joined([scan_of(SHARP, 3, blur=1.0, seed=9), *five])
    assert not result.differences and mse(result.pixels, SHARP) < 1.25 * undisturbed


def test_noisy_blank_frames_match_and_a_blank_one_matches_no_print(five):
    blanks = [scan_of(np.full_like(SHARP, 230), 3, seed=seed) for seed in range(3)]
    assert [(frame.shift_px, frame.left_out) for frame in joined(blanks).frames] == [
        (pytest.approx((0, 0), abs=1e-6), None)
    ] * 3
    with pytest.raises(DocsrError, match="do not match"):
        joined([blanks[0], five[0]])


def test_pages_of_a_book_are_an_error(five):
    with pytest.raises(DocsrError, match="2 of the 4 other frames"):
        joined([*five[:3], scan_of(PAGE[360:, :540], 3), scan_of(PAGE[180:540, 300:][:, ::-1], 3)])


def test_pages_that_share_only_their_ruling_are_an_error():
    ruled = [PAGE[top : top + 360, :540].copy() for top in (0, 360)]
    for page in ruled:
        page[np.arange(360) % 43 < 4] = page[:, np.arange(540) % 90 < 4] = 25
    with pytest.raises(DocsrError, match="do not match"):
        joined([scan_of(page, 3, seed=seed) for seed, page in enumerate(ruled)])


def test_each_refused_frame_has_its_own_cause():
    sliver, blank = np.hstack([PAGE[:, 690:840], PAGE[::-1, :690]]), np.full_like(PAGE, 229)
    with pytest.raises(
        DocsrError, match=r"frame 2: it does not match .* frame 3: only 1\d% of it overlaps.* 4: it is blank"
    ):
        joined([scan_of(page[:, :840], 3) for page in (PAGE, PAGE[:, ::-1], sliver, blank)])


def test_sections_leave_no_seam(five, monkeypatch):
    whole = joined(five).pixels
    monkeypatch.setattr(upscale, "SECTION", 288)
    parts = joined(five).pixels
    for seam in (np.s_[186:198], np.s_[:, 282:294]):
        assert np.mean((parts - SHARP)[seam] ** 2) < 1.15 * np.mean((whole - SHARP)[seam] ** 2)


def test_the_solver_turns_aliasing_into_detail(five, undisturbed):
    with without_solver():
        assert undisturbed < 0.8 * mse(joined(five).pixels, SHARP)


def test_the_solver_is_not_trusted_with_frames_that_it_cannot_explain(monkeypatch):
    """Soft print, sharpened by a phone and reduced by a messenger, which leaves no noise."""
    soft = smooth(SHARP[:240], 1.2)
    frames = [
        Shot(1, 5 * k, blur=0.1, noise=0, sharpening=0.5 + 0.4 * k, quality=80, seed=k).of(soft, 3) for k in range(3)
    ]
    checked = mse(joined(frames).pixels, soft)
    monkeypatch.setattr(restoration, "LINEAR", (-1, 0))
    assert checked < 0.8 * mse(joined(frames).pixels, soft)


def test_a_nearer_photograph_takes_over():
    sharp = SHARP[:240, :360]
    frames = [rescan(sharp, SCANNER, 0), rescan(enlarge(sharp, 2), SCANNER, 1)]
    result = joined(frames)
    assert mse(result.pixels, sharp) < 0.6 * mse(upscale_single(frames[0], scale=3), sharp)
    assert result.frames[1].weight > 0.7


@pytest.mark.parametrize("copy", [False, True])
def test_a_published_method_draws_the_page_even_if_the_other_frames_add_nothing(copy):
    frames = [scan_of(SHARP[:90, :180], 3, seed=0 if copy else seed) for seed in range(2)]
    pages = [upscale_multi(frames, scale=3, method=method) for method in MULTI_METHODS]
    assert all(mse(a, b) > 5 for a, b in combinations(pages, 2))


def test_a_page_with_only_its_number_is_joined():
    page = np.full((600, 600), 229, np.float32)
    page[500:545, 280:330] = SHARP[35:80, 30:80]
    result = joined([rescan(page, SCANNER, number) for number in range(3)])
    assert [frame.left_out for frame in result.frames] == [None] * 3 and not result.differences


def test_one_bit_rescans_show_no_differences():
    result = joined([rescan(enlarge(SHARP[:180, :300], 2), SCANNER, number) > 135 for number in range(3)])
    assert [frame.left_out for frame in result.frames] == [None] * 3 and not result.differences


def test_pixels_do_not_depend_on_the_threads(five):
    assert np.array_equal(*(upscale_multi(five[:3], scale=2, jobs=jobs) for jobs in (1, 3)))


def test_the_fit_is_over_the_frames_that_were_used(five):
    result = joined([*five, scan_of(PAGE[360:, :540], 3)])
    assert result.fit_rmse == pytest.approx(SCANNER.noise, rel=0.3)


def test_photographs_beat_the_first_alone_and_show_no_differences():
    sharp = np.dstack([SHARP, SHARP * 0.97, SHARP * 0.9])
    shots = [
        Shot(1.5, 40, 0.08, 0.004, 0.3, shadow=0.5, seed=1),
        Shot(0.9, 180, 0.05, 0.006, 0.1, glare=0.6, seed=2),
        Shot(1.1, -8, 0.1, 0.003, 0.1, sharpening=1.2, seed=3),
    ]
    frames = [shot.of(sharp, 3) for shot in (Shot(), *shots)]
    result = joined(frames)
    assert mse(result.pixels, sharp) < 0.8 * mse(upscale_single(frames[0], scale=3), sharp)
    assert not result.differences and max(result.frames, key=lambda frame: frame.weight).zoom > 1.4


def test_one_bit_frames_beat_the_first_alone():
    sharp = sample("text", "examples")[:240, :400]
    frames = [rescan(sharp, ScanModel(2, 0.2, 8), number) > 150 for number in range(6)]
    assert mse(upscale_multi(frames, scale=2), sharp) < 0.95 * mse(upscale_single(frames[0], scale=2), sharp)


def test_a_database_helps(text_db):
    sharp = sample("text")
    frames = frames_of(sharp, 3)
    assert mse(upscale_multi(frames, text_db), sharp) < 0.9 * mse(
        upscale_multi(frames, scale=3, blur=0.4, noise=4), sharp
    )


def test_colour_is_kept():
    sharp = np.dstack([SHARP * 0.3 + 150, SHARP, SHARP * 0.9])[:180].astype(np.uint8)
    frames = frames_of(sharp, 4)
    page = upscale_multi(frames, scale=3)
    for channel in range(3):
        assert mse(page[..., channel], sharp[..., channel]) < 0.4 * mse(
            bicubic(frames[0][..., channel], 3), sharp[..., channel]
        )


@pytest.mark.parametrize("method", MULTI_METHODS)
@pytest.mark.parametrize(("shape", "level"), [((1, 1), 90), ((5, 7), 200), ((60, 50), 2)])
def test_blank_and_tiny_frames(method, shape, level):
    frames = [np.full(shape, level + k, np.uint8) for k in range(3)]
    page = upscale_multi(frames, method=method)
    assert page.shape == (2 * shape[0], 2 * shape[1]) and np.abs(page.astype(int) - level).max() <= 3
