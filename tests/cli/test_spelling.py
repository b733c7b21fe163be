"""Options as people type or paste them, and names that the terminal's encoding lacks."""

import os
import subprocess
from pathlib import Path

import pytest

from docsr_cli.cli.upscale import upscale_single


def job_of(*options):
    with upscale_single.make_context("docsr", ["in.png", "-o", "out/", *options]) as context:
        return upscale_single.make_job(context)


@pytest.mark.parametrize(
    ("option", "meant", "typed"),
    [
        ("--pages", "1-3", ["1\u20133", "1 - 3", "1\u20143", "1-3,", "\u201c1-3\u201d", "1..3"]),
        ("--pages", "1,3", ["1, 3", "1 3", "1;3", "1,3,"]),
        ("--format", "jpeg", ["jpg", ".JPG"]),
        ("--format", "tiff", ["tif"]),
        ("--mode", "gray", ["grey", "Gray", "grayscale"]),
        ("--scale", "auto", ["AUTO"]),
        ("--scale", "3", ["3x", "x3", "3.0"]),
        ("--method", "fast", ["Fast"]),
        ("--blur", "0.5", ["0,5"]),
        ("--min-legibility", "0.6", ["0,6", "0,600"]),
        ("--dpi", "300", ["300dpi", "300 DPI"]),
        ("--quality", "80", ["80%"]),
        ("--max-pixels", "600000000", ["600,000,000"]),
    ],
)
def test_what_has_one_meaning_is_taken(option, meant, typed):
    assert [job_of(option, text) for text in typed] == [job_of(option, meant)] * len(typed)


@pytest.mark.parametrize(
    "options", ["\u2013dpi 300", "\u2014dpi=300", "-\u2013clean", "\u2013q", "-overwrite", "-ocr eng", "--dpi 2,400"]
)
def test_what_would_be_misread_is_bad_usage(here, fast, printed, options):
    printed().save("in.png")
    fast(f"in.png -o out/ {options}", code=2)
    assert [path.name for path in here.iterdir()] == ["in.png"]


def test_a_home_folder_after_an_equals_sign():
    assert job_of("--output=~/sharp/").target.path == Path.home() / "sharp"


def test_a_name_that_the_outputs_encoding_lacks(here, command, printed):
    printed().save("頁.png")
    line = [*command, "upscale-single", "頁.png", "-o", "out/", "--dpi", "50", "--assume-dpi", "100"]
    done = subprocess.run(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert rb"\u9801.png: done" in done.stdout
