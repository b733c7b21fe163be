"""--pages, --join, --split, --dry-run and pipes."""

import io
import json
import os
import subprocess
from pathlib import Path

import pikepdf
import pytest
from click.testing import CliRunner
from PIL import Image, ImageSequence

from docsr_cli.cli import group
from docsr_cli.files.pdf import joining


@pytest.fixture
def book(here, printed):
    """A file whose pages are told apart by their widths: 41, 42 and so on."""

    def write(name, pages=5, first=1):
        Path(name).parent.mkdir(exist_ok=True)
        page, *others = (printed(40 + number, 40, number) for number in range(first, first + pages))
        page.save(name, **({"save_all": True, "append_images": others} if others else {}))

    return write


def pages_in(name):
    """The numbers of the pages in an output at scale 2."""
    if str(name).endswith(".pdf"):
        with pikepdf.open(name) as pdf:
            return [int(image.Width) // 2 - 40 for page in pdf.pages for image in page.Resources.XObject.values()]
    with Image.open(name) as image:
        return [page.width // 2 - 40 for page in ImageSequence.Iterator(image)]


def lines(result, *names):
    return [tuple(record[name] for name in names) for record in result.records]


@pytest.mark.parametrize(("source", "output"), [("tif", "tif"), ("pdf", "pdf"), ("pdf", "tif"), ("tif", "pdf")])
def test_only_the_chosen_pages_are_written(book, fast, source, output):
    book(f"in.{source}")
    for status in ("done", "skipped"):
        result = fast(f"in.{source} -o out.{output} --pages 4-,2")
        assert lines(result, "page", "status") == [(2, status), (4, status), (5, status)]
    assert pages_in(f"out.{output}") == [2, 4, 5]
    fast(f"in.{source} -o out.{output} --pages 3")
    assert pages_in(f"out.{output}") == [3]


def test_pages_that_a_file_lacks(book, fast):
    book("in.tif")
    assert "beyond its last page, 5" in fast("in.tif -o out.png --pages 5-9").stderr
    assert "its last page is 5" in fast("in.tif -o none.png --pages 6", code=1).stderr


def test_chosen_pages_meet_their_own_reference(book, docsr, fast):
    book("truth.tif", 4, 20)
    docsr("degrade truth.tif -o in.tif")
    whole = fast("in.tif -o all.tif --reference truth.tif").records
    assert fast("in.tif -o one.png --pages 3 --reference truth.tif").records[0]["rmse"] == whole[2]["rmse"]


@pytest.mark.parametrize("suffix", ["pdf", "tif"])
def test_join_goes_in_natural_order(book, fast, suffix, monkeypatch):
    monkeypatch.setattr(joining, "OPEN_AT_ONCE", 2)
    book("in/1.png", 1), book("in/2.pdf", 2, 2), book("in/3.pdf", 1, 4), book("in/10.tif", 2, 5)
    sources = [("in/1.png", 1), ("in/2.pdf", 1), ("in/2.pdf", 2), ("in/3.pdf", 1), ("in/10.tif", 1), ("in/10.tif", 2)]
    for inputs, status in (("in", "done"), ("in/1.png in/10.tif in/2.pdf in/3.pdf", "skipped")):
        result = fast(f"{inputs} -o out.{suffix} --join --report report.html")
        assert lines(result, "input", "page", "status") == [(str(Path(name)), page, status) for name, page in sources]
    assert pages_in(f"out.{suffix}") == [1, 2, 3, 4, 5, 6]


def test_join_keeps_what_else_is_on_a_pdfs_pages(book, fast):
    book("a.pdf", 1), book("b.png", 1)
    with pikepdf.open("a.pdf", allow_overwriting_input=True) as pdf:
        pdf.pages[0].contents_add(b"BT 3 Tr (found by OCR) Tj ET")
        pdf.save()
    fast("a.pdf b.png -o out.pdf --join")
    with pikepdf.open("out.pdf") as pdf:
        assert b"found by OCR" in pikepdf.unparse_content_stream(pikepdf.parse_content_stream(pdf.pages[0]))


def test_join_writes_nothing_if_a_page_would_be_missing(here, book, fast):
    book("in/1.png", 1)
    Path("in/2.png").write_bytes(Path("in/1.png").read_bytes()[:200])
    assert str(Path("in/2.png")) in fast("in -o out.pdf --join", code=1).stderr
    assert [path.name for path in here.iterdir() if path.suffix != ".pages"] == ["in"]


def test_join_takes_folders_of_frames(here, docsr, printed):
    Path("sharp").mkdir()
    for number in (10, 9):
        printed(2 * (80 + number), 160, number, 26).save(f"sharp/{number}.png")
    docsr("degrade sharp -o rescans --frames 2 --noise 2")
    docsr("upscale-multi rescans -o out.tif --join")
    assert pages_in("out.tif") == [49, 50]


@pytest.mark.parametrize(
    ("source", "options", "written"),
    [("pdf", "-o out/", "pdf"), ("pdf", "-o out/book.png", "png"), ("tif", "-o out --format png", "png")],
)
def test_split_numbers_the_files_by_page(book, docsr, fast, source, options, written):
    book(f"book.{source}")
    fast(f"book.{source} {options} --split --pages 2")
    result = fast(f"book.{source} {options} --split --pages 2-3")
    assert lines(result, "page", "status") == [(2, "skipped"), (3, "done")]
    assert docsr(f"upscale-single book.{source} {options} --split --pages 3 --method fast").stdout.startswith(
        f"out{os.sep}book-0003.{written}: skipped"
    )
    found = {path.name: pages_in(path) for path in Path("out").iterdir()}
    assert found == {f"book-0002.{written}": [2], f"book-0003.{written}": [3]}


def test_split_never_writes_over_an_input(book, fast):
    book("book.tif"), book("book-0002.tif", 1)
    assert "it is the input" in fast("book.tif book-0002.tif -o . --split --overwrite", code=2).stderr


def test_a_dry_run_tells_what_the_run_does(here, book, docsr, fast):
    book("in/a.tif", 2), book("in/b.png", 1), book("in/c.png", 1), book("in/d.png", 1)
    Path("in/c.png").write_bytes(Path("in/c.png").read_bytes()[:200])
    fast("in/b.png -o out/")
    Path("out/d.png").write_text("somebody's")
    os.utime("out/b.png", (0, 0))
    before = {path: path.stat().st_mtime for path in here.rglob("*")}
    dry = fast("in -o out --dry-run --report new/report.html", code=1)
    text = docsr("upscale-single in -o out --method fast --dry-run", code=1)
    assert {path: path.stat().st_mtime for path in here.rglob("*")} == before
    listed = text.stdout.replace(os.sep, "/")
    assert "out/a.tif, page 2: from in/a.tif, scale 2, 84 x 80 pixels" in listed
    assert "out/b.png: would be skipped: it is up to date" in listed and "out/c.png: would fail" in listed
    assert "2 planned, 1 skipped, 2 failed; it would take about" in text.stderr
    real = fast("in -o out", code=1)
    assert lines(dry, "input", "output", "page") == lines(real, "input", "output", "page")
    assert [record.get("error") for record in dry.records] == [record.get("error") for record in real.records]


def test_a_real_pipe_carries_the_file_and_nothing_else(here, book, command):
    book("in.tif", 2)
    line = [*command, "upscale-single", "-", "-o", "-", "--method", "fast", "--json", "--quiet"]
    environment = os.environ | {"TMPDIR": str(here)}
    run = subprocess.run(line, input=Path("in.tif").read_bytes(), capture_output=True, check=True, env=environment)
    assert pages_in(io.BytesIO(run.stdout)) == [1, 2] and [path.name for path in here.iterdir()] == ["in.tif"]
    records = [json.loads(row) for row in run.stderr.splitlines() if row.startswith(b"{")]
    assert [(record["input"], record["output"]) for record in records] == [("-", "-")] * 2


def test_standard_input_is_resumed_and_guarded_like_a_file(book, docsr):
    def piped(name, *options):
        line = ["upscale-single", "-", "--method=fast", *options]
        return CliRunner().invoke(group.docsr, line, input=Path(name).read_bytes() if name else b"")

    book("a.png", 1), book("b.png", 1, 2)
    assert "done" in piped("a.png", "-o", "out.png").stdout and "skipped" in piped("a.png", "-o", "out.png").stdout
    assert "done" in piped("a.png", "-o", "out.png", "--scale=3").stdout
    assert "another input" in piped("b.png", "-o", "out.png").stderr
    empty = piped(None, "-o", "-")
    assert (empty.exit_code, empty.stdout_bytes) == (1, b"") and "error: -: the file is empty" in empty.stderr
    assert piped("a.png", "b.png", "-o", "-", "--join").stdout_bytes.startswith(b"%PDF")


def test_join_names_the_captions_that_a_pdf_has_no_place_for(fast, printed):
    for name, caption in (("a", "Ledger"), ("b", "Ledger"), ("c", "Loose leaf")):
        printed().save(f"{name}.tif", description=caption, dpi=(100, 100))
    records = fast("a.tif b.tif c.tif -o out.pdf --join").records
    assert ["description" in str(record.get("notes")) for record in records] == [False, False, True]
    assert "'Loose leaf'" in records[2]["notes"][0]
