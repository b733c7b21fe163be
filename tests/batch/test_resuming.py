"""A stopped run goes on at the page."""

import os
import pickle
import signal
import subprocess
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


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_real_stop_resumes_to_the_same_file(here, book, command, fast, how):
    book("tif", pages=24)
    line = [*command, "upscale-single", "book.tif", "-o", "out/", "--method", "fast", "--jobs", "1"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as run:
        assert "1/24 pages" in run.stderr.readline()
        run.send_signal(how)
        assert "Traceback" not in run.stderr.read()
    assert "going on after" in fast("book.tif -o out/").stderr and left() == ["book.tif"]
    fast("book.tif -o whole/")
    assert Path("out/book.tif").read_bytes() == Path("whole/book.tif").read_bytes()
