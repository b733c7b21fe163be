"""What Python programs hold goes in and comes back, and the caller's process is left as it was."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import docsr_cli
from docsr_cli import DocsrError, legibility, upscale_files, upscale_multi, upscale_single
from docsr_cli.single import upscale

PROGRAM = """
import multiprocessing, os, signal, sys, docsr_cli
before = dict(os.environ), signal.getsignal(signal.SIGINT)
options = dict(method="fast", pages=[1, 3], kernel=(1, 2, 1), jobs=2)
records = docsr_cli.upscale_files(["book.pdf", "nothing.png"], "out", **options)
assert [(one.page, one.status) for one in records] == [(1, "done"), (3, "done"), (None, "failed")], records
assert records[0].output.samefile("out/book.pdf") and "check the path" in records[2].error
assert before == (dict(os.environ), signal.getsignal(signal.SIGINT)) and "numpy" not in sys.modules
assert multiprocessing.get_start_method(allow_none=True) is None
with open("ran", "a") as file:
    file.write("once")
"""


def quickly(picture, **options):
    return upscale_single(picture, method="fast", **options)


def test_files_need_no_guard_print_nothing_and_leave_the_caller_alone(here, printed):
    printed().save("book.pdf", save_all=True, append_images=[printed()] * 2, resolution=100)
    Path("program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr, Path("ran").read_text()) == ("", "", "once")


def test_files_give_what_the_command_gives(here, fast, printed):
    printed().save("in.png")
    (line,) = fast("in.png -o command.pdf --scale 3 --clean").records
    (record,) = upscale_files(Path("in.png"), "api.pdf", method="fast", scale=3, clean=True, compact=False, dpi=None)
    assert Path("api.pdf").read_bytes() == Path("command.pdf").read_bytes()
    assert all(getattr(record, name) == pytest.approx(line[name], abs=1e-4) for name in ("page", "fit_rmse", "scale"))
    with pytest.raises(DocsrError, match="it is the input"):
        upscale_files("in.png", "in.png")


@pytest.mark.parametrize(
    ("inputs", "options", "cause"),
    [
        ("a.png", {"colour": 1}, "no option 'colour'.*min_legibility"),
        ("a.png", {"clean": "no"}, "True or False"),
        ("a.png", {"dpi": True}, "give it a value"),
        ("a.png", {"scale": 2.5}, "whole number"),
        ("a.png", {"scale": 2, "dpi": 300}, "give one of them"),
        ([], {}, "no inputs"),
        ([np.zeros((4, 4))], {}, "use upscale_single"),
    ],
)
def test_bad_options_for_files_name_their_cause(here, inputs, options, cause):
    with pytest.raises(DocsrError, match=cause):
        upscale_files(inputs, "out", **options)


@pytest.mark.parametrize(
    ("mode", "result"),
    [
        ("1", "L"),
        ("L", "L"),
        ("LA", "LA"),
        ("P", "RGB"),
        ("RGBA", "RGBA"),
        ("CMYK", "CMYK"),
        ("YCbCr", "RGB"),
        ("F", "F"),
    ],
)
def test_pillow_images_come_back_as_images(coloured, looks_like, mode, result):
    image = coloured.convert(mode, dither=Image.Dither.NONE)
    image.info["dpi"] = (100, 150)
    page = quickly(image)
    assert (page.mode, page.size, page.info["dpi"]) == (result, (128, 96), (200, 300)) and looks_like(page, image)


def test_an_image_is_turned_upright(here, coloured, looks_like):
    exif = Image.Exif()
    exif[274] = 6
    coloured.transpose(Image.Transpose.ROTATE_90).save("in.jpg", exif=exif)
    assert looks_like(quickly(Image.open("in.jpg")), coloured)


def test_the_other_functions_take_images(printed, brief_training):
    page = printed(160, 120)
    assert upscale_multi([page, page], method="median-btv").size == (320, 240)
    assert legibility(page, page.convert("RGBA")).share == pytest.approx(legibility(np.asarray(page)).share, abs=0.01)
    assert docsr_cli.build_db(printed(320, 240, type_size=28), scale=2).scanner.scale == 2


@pytest.mark.parametrize(("dtype", "top"), [(">u2", 65535), ("f2", 1), ("f4", 1), (">f4", 255), ("f8", 1)])
def test_an_array_comes_back_in_its_own_dtype_and_range(printed, dtype, top):
    scan = np.asarray(printed())
    page = quickly((scan * (top / 255)).astype(dtype))
    assert page.dtype == dtype and np.abs(page.astype(float) * (255 / top) - quickly(scan)).mean() < 0.5


@pytest.mark.parametrize("top", [255, 1.0])
def test_four_channels_are_what_the_caller_says(coloured, top):
    rgba = np.asarray(coloured.convert("RGBA")) * np.asarray(top / 255, type(top) if top == 1 else np.uint8)
    rgba[:, :8, 3] = 0
    with pytest.raises(DocsrError, match="channels='rgba'"):
        quickly(rgba)
    page = quickly(rgba, channels="rgba") * (255 / top)
    assert page[:, :10, 3].max() == 0 and page[:, 24:, 3].min() > 254
    assert np.abs(page[:, 40:, :3] - quickly(np.asarray(coloured))[:, 40:]).mean() < 2


GREY = np.full((16, 16), 200, np.uint8)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: upscale_single("page.png"), "use upscale_files"),
        (lambda: upscale_single(None), "NoneType"),
        (lambda: upscale_single([[1, 2], [3]]), "no array"),
        (lambda: upscale_single(GREY * 257.0), "floats from 0 to 1"),
        (lambda: upscale_single(GREY, "book.npz"), "load_db"),
        (lambda: upscale_single(GREY, 3), "options as keywords"),
        (lambda: upscale_single(GREY, scale=2.5), "whole number"),
        (lambda: upscale_single(GREY, blur="0.5"), "blur is '0.5'"),
        (lambda: upscale_single(GREY, kernel="1,2,1"), "sequence of numbers"),
        (lambda: upscale_single(GREY, jobs="all"), "jobs is"),
        (lambda: upscale_single(GREY, channels="bgra"), "'rgba' or 'cmyk'"),
        (lambda: upscale_single(GREY, method="fast", clean="no"), "True or False"),
        (lambda: upscale_multi([]), "no frames"),
        (lambda: upscale_multi(["a.png", "b.png"]), "use upscale_files"),
        (lambda: docsr_cli.build_db(Path("pages")), "give an array"),
        (lambda: legibility(GREY, frames=[GREY]), "frames is"),
        (lambda: docsr_cli.save_db("book.npz", None), "give it first"),
        (lambda: docsr_cli.load_db(None), "name of the database"),
    ],
)
def test_a_wrong_kind_of_argument_names_its_cause(call, cause):
    with pytest.raises(DocsrError, match=cause):
        call()


def test_calls_that_overlap_give_blas_its_threads_back(monkeypatch):
    def blas():
        return {library["num_threads"] for library in threadpool_info()}

    def overlap(*arguments, usual=upscale.upscale_single, **options):
        if not first_began.is_set():
            first_began.set(), second_began.wait()
        else:
            second_began.set(), first.result()
            assert blas() == {1}
        return usual(*arguments, **options)

    monkeypatch.setattr(upscale, "upscale_single", overlap)
    first_began, second_began = threading.Event(), threading.Event()
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        OpenBLASController.clear_controlling_thread()  # as in a program that has set no limit
        before, first = blas(), other.submit(quickly, GREY)
        first_began.wait(), quickly(GREY)
        assert blas() == before != {1}
