"""The subcommands, their results and their exit codes."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from docsr_cli.settings import MULTI_METHODS, SINGLE_METHODS
from docsr_cli.version import __version__


@pytest.fixture
def pair(here, docsr, printed):
    """truth/page.png, which is not a multiple of the scale, and its scan in coarse/."""
    (here / "truth").mkdir()
    printed(241, 181, type_size=26).save("truth/page.png", dpi=(300, 300))
    docsr("degrade truth -o coarse --blur 0.4 --noise 2")


def test_version(docsr):
    assert docsr("--version").stdout == f"docsr {__version__}\n"


@pytest.mark.parametrize(
    "options",
    [
        "-o out.png --scale 5",
        "-o out.png --scale 2 --dpi 300",
        "-o out.png --dpi nan",
        "-o out.png --blur 1 --kernel 1,2,1",
        "-o out.png --kernel a,b",
        "-o out.png --max-rmse 3",
        "-o out.png --jobs 0",
        "-o out.png --format tiff",
        "-o out.gif",
        "b.png -o out.png",
        "b.png -o out --reference a.png",
        "-o out.png --report b.png",
        "-o out.png --min-legibility 2",
        "-o out.png --pages 0",
        "-o out.png --pages 3-2",
        "-o out.png --pages 1,x",
        "-o out.png --join",
        "-o out --join",
        "-o out.pdf --join --format tiff",
        "-o out.pdf --join --split",
        "-o - --split",
        "b.png -o -",
        "- - -o out",
    ],
)
def test_bad_usage_writes_nothing(here, fast, printed, options):
    for name in ("a.png", "b.png"):
        printed().save(name)
    assert "rror: " in fast(f"a.png {options}", code=2).stderr
    assert len(list(here.iterdir())) == 2


@pytest.mark.parametrize(("name", "methods"), [("upscale-single", SINGLE_METHODS), ("upscale-multi", MULTI_METHODS)])
def test_help_has_groups_methods_and_examples(docsr, name, methods):
    sections = dict(part.split(":\n", 1) for part in docsr(f"{name} --help").stdout.split("\n\n") if ":\n" in part)
    assert list(sections) == ["Output", "The scan", "Finishing", "Checking", "Running", "Methods", "Examples"]
    assert "--join" in sections["Output"] and "--dry-run" in sections["Running"]
    assert tuple(line.split()[0] for line in sections["Methods"].splitlines()) == methods


def test_results_go_to_stdout_and_progress_to_stderr(pair, docsr):
    result = docsr("upscale-single coarse -o out --reference truth")
    assert result.stderr == "[1/1] coarse/page.png: done\n"
    assert all(word in result.stdout for word in ("out/page.png", "fit RMSE", "bicubic", "PSNR"))
    assert docsr("upscale-single coarse -o out --quiet").stderr == ""


def test_the_reported_error_is_the_true_one(pair, fast):
    (record,) = fast("coarse -o out --reference truth").records
    out, truth = (np.asarray(Image.open(f"{folder}/page.png"), float)[:180, :240] for folder in ("out", "truth"))
    assert record["rmse"] == pytest.approx(np.sqrt(np.mean((out - truth) ** 2)), abs=0.001)
    assert record["psnr"] == pytest.approx(20 * np.log10(255 / record["rmse"]), abs=0.001)
    assert record["rmse"] < record["bicubic_rmse"] and record["fit_rmse"] > 0 and record["seconds"] > 0


def test_max_rmse_holds_skipped_pages_too(pair, fast):
    fast("coarse -o out --reference truth --max-rmse 60")
    assert fast("coarse -o out --reference truth --max-rmse 60").records[0]["status"] == "skipped"
    assert "above --max-rmse" in fast("coarse -o out --reference truth --max-rmse 0.1", code=1).records[0]["error"]


def test_a_missing_or_misfitting_reference(pair, fast):
    assert "check the scale" in fast("coarse -o out --reference truth --scale 3", code=1).stderr
    Path("truth/page.png").rename("truth/other.png")
    assert "no file of this name" in fast("coarse -o out --reference truth").stderr
    fast("coarse -o out --reference truth --max-rmse 60", code=1)


def test_a_database_sets_the_scale(pair, docsr, brief_training):
    docsr("build-db truth -o book.npz --scale 3 --blur 0.4")
    assert docsr("build-db truth -o book.npz --scale 3 --blur 0.4 --json").records[0]["status"] == "skipped"
    assert docsr("info book.npz --json").records[0]["scale"] == 3
    (record,) = docsr("upscale-single coarse -o out --db book.npz --json").records
    assert (record["scale"], record["blur"]) == (3, 0.4)
    message = docsr("upscale-single coarse -o other --db book.npz --scale 2", code=2).stderr
    assert "scale is 2" in message and "scale 3" in message and not Path("other").exists()
    assert "not a docsr database" in docsr("upscale-single coarse -o other --db truth/page.png", code=1).stderr


def test_info_describes_a_scan(pair, docsr):
    (facts,) = docsr("info coarse/page.png --json").records
    assert (facts["width"], facts["height"], facts["dpi"]) == (120, 90, [150, 150]) and facts["blur"] > 0
    result = docsr("info missing.png coarse/page.png", code=1)
    assert "150 x 150" in result.stdout and "missing.png" in result.stderr


def test_degrade_follows_its_seed(pair, docsr):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        docsr(f"degrade truth/page.png -o {name}.png --noise 4 --seed {seed}")
    a, b, c = (np.array(Image.open(f"{name}.png")) for name in "abc")
    assert np.array_equal(a, b) and not np.array_equal(a, c)


@pytest.mark.parametrize(
    ("degrade", "multi"),
    [
        ("truth/page.png -o f.png", "f-1.png f-2.png f-3.png -o out/page.png"),
        ("truth/page.png -o f.tif", "f.tif -o out/page.png"),
        ("truth/page.png -o page/", "page -o out"),
        ("truth -o rescans", "rescans -o out"),
    ],
)
def test_upscale_multi_reads_what_degrade_writes(pair, docsr, degrade, multi):
    docsr(f"degrade {degrade} --frames 3 --blur 0.4 --noise 2")
    (record,) = docsr(f"upscale-multi {multi} --reference truth/page.png --json").records
    assert record["output"] == "out/page.png" and record["rmse"] < record["bicubic_rmse"]
    assert len(record["frames"]) == 3 and sum(frame["weight"] for frame in record["frames"]) == pytest.approx(
        1, abs=0.01
    )


def test_passes_are_joined_page_by_page(docsr, printed, looks_like):
    pages = [printed(200, 160, seed, type_size=26) for seed in (1, 2)]
    pages[0].save("book.tif", save_all=True, append_images=pages[1:])
    docsr("degrade book.tif -o passes/ --frames 2 --noise 2")
    docsr("upscale-multi passes -o out.tif")
    with Image.open("out.tif") as out:
        out.seek(1)
        assert out.n_frames == 2 and looks_like(out, pages[1], 4)
    pages[0].save("short.tif")
    assert "page count" in docsr("upscale-multi passes/book-1.tif short.tif -o bad.tif", code=1).stderr


def test_a_stranger_among_the_frames_is_named_and_a_book_is_refused(pair, docsr, printed):
    docsr("degrade truth/page.png -o frames/ --frames 3 --noise 2")
    Path("book").mkdir()
    for seed in range(3):
        printed(120, 90, seed + 10, 9 + 3 * seed).rotate(90 * seed).save(f"book/{seed}.png")
    result = docsr("upscale-multi frames/page-1.png frames/page-2.png frames/page-3.png book/1.png -o out.png")
    assert "frame book/1.png is left out: " in result.stderr
    assert "error: book: " in docsr("upscale-multi book -o book.png", code=1).stderr
