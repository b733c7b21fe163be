"""A stopped run goes on at the page."""

import os
import pickle
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from docsr_cli.batch import checkpoint, page


def left():
    return [path.name for path in Path("out").iterdir()]


@pytest.fixture
def book(here, printed):
    def write(suffix, seed=0, pages=4):
        first, *others = (printed(seed=seed + number) for number in range(pages))
        first.save(f"book.{suffix}", save_all=True, append_images=others)

    return write


@pytest.fixture
def begun(monkeypatch):
    """The numbers of the pages that are worked on. The run is stopped the first time that it comes to page 3."""
    numbers, process_page = [], page.process_page

    def counted(task, pipeline, folder, workers):
        numbers.append(task.header.page)
        if numbers == [1, 2, 3]:
            raise KeyboardInterrupt
        return process_page(task, pipeline, folder, workers)

    monkeypatch.setattr(page, "process_page", counted)
    return numbers


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
def test_finished_pages_are_not_made_again(here, book, begun, fast, suffix):
    book(suffix)
    fast(f"book.{suffix} -o out/", code=130)
    again = fast(f"book.{suffix} -o out/")
    assert begun == [1, 2, 3, 3, 4] and [record["status"] for record in again.records] == ["done"] * 4
    assert "going on after 2 of 4 pages" in again.stderr and "4/4 pages" in again.stderr
    assert left() == [f"book.{suffix}"]


@pytest.mark.parametrize("change", ["input", "setting"])
def test_finished_pages_are_thrown_away_after_a_change(book, begun, fast, change):
    book("tif")
    fast("book.tif -o out/", code=130)
    book("tif", seed=9 * (change == "input"))
    fast("book.tif -o out/" + " --noise 3" * (change == "setting"))
    assert begun[3:] == [1, 2, 3, 4] and left() == ["book.tif"]


def test_another_run_in_the_folder_leaves_them(book, begun, fast, printed):
    book("tif")
    printed().save("other.png")
    fast("book.tif -o out/", code=130)
    fast("other.png -o out/")
    fast("book.tif -o out/")
    assert begun[4:] == [3, 4]


@pytest.mark.posix
def test_a_link_in_the_folders_place_is_not_followed(here, book, begun, fast):
    book("tif")
    fast("book.tif -o out/", code=130)
    (kept,) = here.glob("out/.docsr-*")
    kept.symlink_to(kept.rename(here / "elsewhere"))
    (here / "elsewhere/precious").mkdir()
    fast("book.tif -o out/")
    assert begun[3:] == [1, 2, 3, 4] and (here / "elsewhere/precious").exists()


class Planted:
    def __reduce__(self):
        return os.mkdir, ("planted",)


@pytest.mark.parametrize("content", [b"", pickle.dumps(Planted())], ids=["cut short", "planted"])
def test_a_saved_page_that_is_not_sound_is_made_again(here, book, begun, fast, content):
    book("tif")
    fast("book.tif -o out/", code=130)
    next(here.glob(f"out/.docsr-*/*/0/{checkpoint.RESULT}")).write_bytes(content)
    fast("book.tif -o out/")
    assert begun[3:] == [1, 3, 4] and not Path("planted").exists()


@pytest.mark.parametrize("how", ["kill", pytest.param("interrupt", marks=pytest.mark.posix)])
def test_a_real_stop_resumes_to_the_same_file(here, book, command, fast, how):
    book("tif", pages=24)
    line = [*command, "upscale-single", "book.tif", "-o", "out/", "--method", "fast", "--jobs", "1"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as run:
        assert "1/24 pages" in run.stderr.readline()
        run.kill() if how == "kill" else run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert "going on after" in fast("book.tif -o out/").stderr and left() == ["book.tif"]
    fast("book.tif -o whole/")
    assert Path("out/book.tif").read_bytes() == Path("whole/book.tif").read_bytes()


@pytest.mark.parametrize("damage", ["cut short", "changed", "removed", "swapped"])
def test_a_waiting_page_that_is_not_as_it_was_saved_is_made_again(here, book, begun, fast, damage):
    book("tif")
    fast("book.tif -o out/", code=130)
    first, second = sorted(here.glob("out/.docsr-*/*/[01]/page"))
    data = first.read_bytes()
    first.write_bytes({"cut short": data[:-9], "swapped": second.read_bytes()}.get(damage, data[::-1]))
    if damage == "removed":
        first.unlink()
    fast("book.tif -o out/")
    assert begun[3:] == [1, 3, 4]


@pytest.mark.posix
@pytest.mark.parametrize("planted", ["3/page", "3/result", "3", "0/page", "."])
def test_nothing_is_written_through_a_link_among_the_waiting_pages(here, book, begun, fast, planted):
    book("tif")
    fast("book.tif -o out/", code=130)
    (here / "private").mkdir()
    (here / "private/page").write_text("the only copy")
    link = next(here.glob("out/.docsr-*/*/0")).parent / planted
    link.parent.mkdir(exist_ok=True)
    if link.exists():
        link.rename(here / "moved")
    link.symlink_to(here / "private" / ("page" if "/" in planted else ""))
    fast("book.tif -o out/")
    assert [path.read_text() for path in (here / "private").iterdir()] == ["the only copy"]
    assert left() == ["book.tif"]


@pytest.mark.posix
def test_another_users_waiting_pages_are_not_used(book, begun, fast, monkeypatch):
    book("tif")
    fast("book.tif -o out/", code=130)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    fast("book.tif -o out/")
    assert begun[3:] == [1, 2, 3, 4]


@pytest.fixture
def on_page(monkeypatch):
    """Has something happen when a page is first begun. Gives the numbers of the pages that are worked on."""
    numbers, process_page = [], page.process_page

    def arrange(number, event):
        def counted(task, *arguments):
            numbers.append(task.header.page)
            if numbers.count(number) == 1 and numbers[-1] == number:
                event()
            return process_page(task, *arguments)

        monkeypatch.setattr(page, "process_page", counted)
        return numbers

    return arrange


def test_finished_pages_outlive_a_page_that_fails(book, on_page, fast):
    book("pdf")
    begun = on_page(3, lambda: bytearray(2**60))
    assert "memory ran out" in fast("book.pdf -o out/", code=1).stderr
    fast("book.pdf -o out/")
    assert begun == [1, 2, 3, 3, 4] and left() == ["book.pdf"]


def test_waiting_pages_go_when_their_input_is_replaced_by_a_damaged_one(book, begun, fast):
    book("tif")
    fast("book.tif -o out/", code=130)
    Path("book.tif").write_bytes(Path("book.tif").read_bytes()[:300])
    fast("book.tif -o out/", code=1)
    assert left() == []


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
@pytest.mark.parametrize("pages", [4, 2], ids=["as long", "shorter"])
def test_an_input_that_is_saved_again_during_a_run_fails(book, on_page, fast, suffix, pages):
    book(suffix)
    original = Path(f"book.{suffix}").read_bytes()
    begun = on_page(3, lambda: book(suffix, seed=9, pages=pages))
    assert "changed while docsr was reading it" in fast(f"book.{suffix} -o out/", code=1).stderr
    assert not Path(f"out/book.{suffix}").exists()
    Path(f"book.{suffix}").write_bytes(original)
    fast(f"book.{suffix} -o out/")
    assert begun[-2:] == [3, 4]


def test_an_input_that_is_only_touched_during_a_run_is_finished(book, on_page, fast):
    book("tif", pages=2)
    on_page(2, lambda: os.utime("book.tif", (1, 1)))
    assert [record["status"] for record in fast("book.tif -o out/").records] == ["done"] * 2


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
@pytest.mark.parametrize("whole", ["", "--pages 1-3"])
def test_a_trial_does_not_replace_the_finished_book(book, fast, suffix, whole):
    book(suffix, pages=3)
    fast(f"book.{suffix} -o out/ {whole}")
    for option in ("", "--dry-run"):
        assert "all its 3 pages" in fast(f"book.{suffix} -o out/ --pages 2 {option}", code=1).output
    assert len(fast(f"book.{suffix} -o out/ {whole}").records) == 3
    assert fast(f"book.{suffix} -o out/ --pages 2 --overwrite").records[0]["status"] == "done"


def test_a_skipped_page_has_the_fields_that_it_had(book, fast, monkeypatch):
    book("tif", pages=2)
    usual = page.process_page

    def with_findings(*arguments):
        result = usual(*arguments)
        return replace(result, record=replace(result.record, cause="Ж (1), <b>", losses=((0.25, 0.5, 0.75, 1.0),)))

    monkeypatch.setattr(page, "process_page", with_findings)
    done, skipped = (fast("book.tif -o out/ --pages 2").records[0] for _ in range(2))
    of_the_run = {"status": "skipped", "seconds": 0}
    assert skipped == {name: done[name] for name in done.keys() - {"scale", "blur", "noise"}} | of_the_run
