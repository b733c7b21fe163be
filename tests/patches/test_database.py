import numpy as np
import pytest
from pages import mse, sample, scan_of

from docsr_cli import DocsrError, build_db, load_db, save_db, upscale_single
from docsr_cli.patches import build
from docsr_cli.patches.database import Database
from docsr_cli.settings import Scanner


def test_a_saved_database_gives_the_same_page(text_db, tmp_path):
    save_db(text_db, tmp_path / "book.npz")
    scan = scan_of(sample("text")[:120], 3)
    assert (upscale_single(scan, load_db(tmp_path / "book.npz")) == upscale_single(scan, text_db)).all()


def test_format_version_1_still_opens(request):
    db, sharp = load_db(request.path.with_name("format-1.npz")), sample("text")[:210]
    assert (db.scanner, db.pages_read, db.sheets.shape) == (Scanner(3, 0.4, 4), 1, (4, 480, 480))
    scan = scan_of(sharp, 3)
    assert mse(upscale_single(scan, db), sharp) < 0.8 * mse(upscale_single(scan, scale=3), sharp)


def test_without_blur_and_noise_it_serves_any_scanner():
    db, sharp = build_db(sample("text", "examples"), scale=3), sample("text")
    for blur, noise in ((0.1, 1), (0.5, 6)):
        scan = scan_of(sharp, 3, blur, noise)
        assert mse(upscale_single(scan, db), sharp) < 0.85 * mse(upscale_single(scan, scale=3), sharp)


def test_a_book_is_sampled_to_a_bounded_size_without_repeats(monkeypatch):
    monkeypatch.setattr(build, "MOST_SHEETS", 3)
    page = sample("text")[:, :480]
    assert len(build._choose_sheets([page] * 5)[0]) == 1
    sheets, pages_read = build._choose_sheets(np.roll(page, shift, 1) for shift in range(20))
    assert (len(sheets), pages_read) == (3, 20)


def test_blank_pages_and_another_scale_are_refused(text_db):
    with pytest.raises(DocsrError, match="blank"):
        build_db([np.full((600, 600), 230, np.uint8)])
    with pytest.raises(DocsrError, match="scale is 2 .* scale 3"):
        upscale_single(sample("text"), text_db, scale=2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": np.array("other")}, "not a docsr database"),
        ({"version": np.array(2)}, "format version 2"),
        ({"scale": np.array(2)}, "damaged"),
        ({"noise": np.array(np.nan)}, "damaged"),
        ({"sheets": np.zeros((1, 5, 5), np.uint8)}, "damaged"),
    ],
)
def test_unsound_content_is_refused(change, cause, text_db):
    with pytest.raises(DocsrError, match=cause):
        Database.from_arrays(text_db.to_arrays() | change)
