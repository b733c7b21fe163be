"""Mirroring folders, resuming, and never harming a file."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image

from docsr_cli.batch import page
from docsr_cli.files.staging import claim, publish, staging, sweep
from docsr_cli.files.stamp import Stamp


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if not path.is_dir())


def statuses(result):
    return [record["status"] for record in result.records]


@pytest.fixture
def scans(here, printed):
    (here / "scans/box").mkdir(parents=True)
    printed().save("scans/a.png")
    printed(seed=1).save("scans/box/b.TIF")
    return here / "scans"


@pytest.mark.posix
def test_a_tree_is_mirrored(scans, fast, printed):
    odd = os.fsdecode(b"-\xff\n\x1b[2J <b>.png")
    for name in ("c.bmp", "d.v1.pgm", ".hidden.png", odd, "x" * 251 + ".png"):
        printed().save(scans / name)
    (scans / "notes.txt").write_text("words")
    (scans / "box/loop").symlink_to(scans)
    for status in ("done", "skipped"):
        result = fast("scans -o scans/sharp")
        assert statuses(result) == [status] * 6 and "\x1b" not in result.output
        assert "passed over, as not images or PDFs: 1 .txt\n" in result.stderr
    assert tree("scans/sharp") == [odd, "a.png", "box/b.TIF", "c.png", "d.v1.png", "x" * 251 + ".png"]


@pytest.mark.posix
def test_one_bad_file_fails_alone(scans, fast):
    (scans / "empty.png").touch()
    (scans / "gone.png").symlink_to("nowhere")
    os.mkfifo(scans / "pipe.png")
    result = fast("scans missing.png -o out", code=1)
    failed = {Path(record["input"]).stem for record in result.records if record["status"] == "failed"}
    assert failed == {"empty", "gone", "pipe", "missing"} and tree("out") == ["a.png", "box/b.TIF"]


def test_two_inputs_for_one_output_stop_the_run(scans, fast, printed):
    printed().save(scans / "a.bmp")
    message = fast("scans -o out", code=2).stderr
    assert "a.bmp" in message and "a.png" in message and not Path("out").exists()


@pytest.mark.posix
@pytest.mark.parametrize(
    "line",
    [
        "scans/a.png -o scans/a.png",
        "scans/a.png -o scans",
        "scans -o scans",
        "scans -o folder-link --format pdf",
        "scans/a.png -o soft.png",
        "scans/a.png -o hard.png",
        "scans/a.png -o out.png --report soft.png",
        "scans/box/b.TIF -o hard.png --reference scans/a.png",
    ],
)
def test_an_input_is_never_written_to(here, scans, fast, line):
    (here / "soft.png").symlink_to(scans / "a.png")
    (here / "hard.png").hardlink_to(scans / "a.png")
    (here / "folder-link").symlink_to(scans)
    before = (scans / "a.png").read_bytes()
    fast(f"{line} --overwrite", code=2)
    assert (scans / "a.png").read_bytes() == before


def test_a_rerun_skips_and_refreshes(scans, fast):
    first = fast("scans -o out").records
    os.utime("out/a.png", (0, 0))
    second = fast("scans -o out --scale 2 --jobs 1")
    assert statuses(second) == ["skipped"] * 2 and Path("out/a.png").stat().st_mtime > 0
    assert second.records[0]["fit_rmse"] == pytest.approx(first[0]["fit_rmse"], abs=0.001)
    assert statuses(fast("scans -o out --overwrite")) == ["done"] * 2


def test_a_changed_input_or_setting_is_redone(scans, fast, printed):
    fast("scans -o out")
    printed(seed=5).save("scans/a.png")
    assert sorted(statuses(fast("scans -o out"))) == ["done", "skipped"]
    assert statuses(fast("scans -o out --noise 3")) == ["done"] * 2


def test_resuming_survives_moving_the_whole_tree(here, scans, fast):
    fast("scans -o out")
    (here / "moved").mkdir()
    for name in ("scans", "out"):
        shutil.move(name, "moved")
    assert statuses(fast("moved/scans -o moved/out --scale 3")) == ["done"] * 2


@pytest.mark.parametrize("origin", ["foreign", "retouched", "another input"])
def test_other_peoples_files_are_not_replaced(here, scans, fast, printed, origin):
    fast("scans/box/b.TIF -o out.tif" if origin == "another input" else "scans/a.png -o out.tif")
    if origin == "foreign":
        printed().save("out.tif")
    elif origin == "retouched":
        with Image.open("out.tif") as image:
            image.rotate(180).save("out.tif", description=image.tag_v2[270])
    before = (here / "out.tif").read_bytes()
    assert "--overwrite" in fast("scans/a.png -o out.tif --scale 3", code=1).stderr
    assert (here / "out.tif").read_bytes() == before
    fast("scans/a.png -o out.tif --scale 3 --overwrite")


def test_the_metadata_has_the_settings_and_no_path(scans, fast):
    fast("scans/a.png -o out.png --blur 0.5")
    with Image.open("out.png") as out:
        out.load()
        assert "scale=2 blur=0.5 method=fast" in out.info["Software"] and "scans" not in out.info["Software"]


def test_a_full_disk_leaves_the_old_output_and_no_litter(here, scans, fast, monkeypatch):
    def fill_up(page, kind, path, **options):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fast("scans/a.png -o out/")
    before = (here / "out/a.png").read_bytes()
    monkeypatch.setattr(page, "encode", fill_up)
    message = fast("scans/a.png -o out --scale 3", code=1).stderr
    assert f"{Path('out/a.png')}: No space left on device; free" in message
    assert tree("out") == ["a.png"] and (here / "out/a.png").read_bytes() == before


@pytest.fixture
def locked(here, printed, monkeypatch):
    """Nothing below a folder called "locked" can be looked at, even by root."""
    for folder in ("book/one", "book/locked/two"):
        (here / folder).mkdir(parents=True)
        printed().save(f"{folder}/1.png")

    def refuse(path, *, follow_symlinks=True, usual=os.stat, **options):
        if not isinstance(path, int) and "locked" in Path(os.fsdecode(path)).parts[:-1]:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return usual(path, follow_symlinks=follow_symlinks, **options)

    monkeypatch.setattr(os, "stat", refuse)


@pytest.mark.parametrize(
    "line",
    [
        "upscale-single book -o book.pdf --join",
        "upscale-multi book -o book.pdf --join",
        "build-db book -o book.npz",
        "upscale-single book/one -o out --reference book",
        "upscale-single book/one -o book/locked/out/ --dry-run",
        "upscale-single book/one/1.png -o book/locked/two/1.png --overwrite",
        "upscale-single book/one -o out --report book/locked/two/1.png",
        "info book",
    ],
)
def test_what_cannot_be_looked_at_is_not_taken_to_be_absent(here, locked, docsr, line):
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    assert "check the permissions" in docsr(line, code=1).output
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before


def test_a_name_that_ends_in_a_full_stop_is_a_folder(here, fast, printed):
    printed().save("in.png")
    fast("in.png -o", "Acme Inc.")
    assert (here / "Acme Inc." / "in.png").exists()


def test_a_scan_without_a_number_comes_first_and_thumbnails_are_passed_over(here, fast, printed):
    names = ["Scan.png", "scan 1.tif", "scan 2.png", "scan 10.png", "scan (2).png"]
    for name in [*names, "@eaDir/Scan.png/THUMB.jpg", "__MACOSX/a.png", "#recycle/old.png"]:
        (here / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        printed().save(here / "in" / name)
    assert [Path(record["input"]).name for record in fast("in -o out.pdf --join").records] == names


@pytest.mark.parametrize("rescanned", [False, True])
def test_own_outputs_in_an_input_folder_are_passed_over(here, fast, printed, rescanned):
    (here / "scans").mkdir()
    for number in range(3):
        printed(seed=number).save(f"scans/{number}.png")
    fast("scans -o scans/sharp/")
    fast("scans/0.png scans/1.png -o scans/part.tif --join")
    if rescanned:
        printed(seed=9).save("scans/1.png")
    for status, count in (("done", 4), ("skipped", 5)):
        result = fast("scans -o scans/bound.pdf --join")
        assert [(Path(one["input"]).name, one["status"]) for one in result.records] == [
            (f"{n}.png", status) for n in range(3)
        ]
        assert f"own outputs of these inputs: {count}" in result.stderr


def test_an_own_output_is_read_if_it_is_named_or_its_source_is_no_input(here, fast, printed):
    (here / "scans").mkdir()
    printed().save("elsewhere.png"), printed(seed=1).save("scans/a.png")
    fast("elsewhere.png -o scans/b.png"), fast("scans/a.png -o scans/c.png")
    for more, names in (("", "ab"), ("scans/c.png", "abc")):
        records = fast(f"scans {more} -o out{names}.pdf --join").records
        assert [Path(record["input"]).stem for record in records] == list(names)


def test_a_format_that_nobody_asked_for_gives_way_to_one_that_holds_the_result(here, fast, printed, coloured):
    (here / "in").mkdir()
    for name in ("gif.gif", "apng.png", "frames.webp"):
        coloured.save(f"in/{name}", save_all=True, append_images=[printed(seed=1).convert("RGB")])
    coloured.convert("CMYK").save("in/inks.jp2")
    coloured.convert("CMYK").save("in/misnamed.png", "JPEG")
    clear = coloured.convert("RGBA")
    clear.putpixel((0, 0), (0, 0, 0, 0))
    pillow_heif.from_pillow(clear).save("in/clear.heic")
    for status in ("done", "skipped"):
        assert {record["status"] for record in fast("in -o out").records} == {status}
    expected = ["apng.tif", "clear.png", "frames.tif", "gif.tif", "inks.tif", "misnamed.tif"]
    assert sorted(path.name for path in (here / "out").iterdir()) == expected
    printed().save("a.jpg")
    assert fast("a.jpg -o out/ --mode bilevel").records[0]["output"].endswith("a.png")
    assert "cannot hold" in fast("a.jpg -o asked/ --mode bilevel --format jpeg", code=1).stderr


def test_a_change_of_format_never_takes_another_files_name(here, fast, printed):
    printed().save("a.gif", save_all=True, append_images=[printed(seed=1)])
    printed().save("a.tif")
    before = (here / "a.tif").read_bytes()
    assert "would both be written" in fast("a.gif a.tif -o out/ --overwrite", code=1).stderr
    assert "it is the input" in fast("a.gif -o ./ --overwrite --reference a.tif", code=1).stderr
    assert (here / "a.tif").read_bytes() == before


def test_runs_that_sweep_each_others_drafts_all_succeed(here):
    def write(number):
        for _ in range(60):
            sweep(here)
            with staging(here / str(number)) as draft:
                draft.write_text("whole")
                publish(draft, here / str(number))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    assert sorted(path.name for path in here.iterdir()) == list("0123")


def test_a_folder_that_goes_while_it_is_claimed_is_no_error(here, monkeypatch):
    def lose_the_race(folder, *arguments, usual=os.mkdir):
        if Path(folder).name == "stage":
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        usual(folder, *arguments)

    monkeypatch.setattr(os, "mkdir", lose_the_race)
    with claim(here / "stage") as is_ours:
        assert not is_ours


def test_an_output_of_the_first_release_is_made_again_without_complaint(here, fast, printed, monkeypatch):
    printed().save("in.png")
    monkeypatch.setattr(
        Stamp, "__str__", lambda one: f"docsr {one.settings}; source={one.source}; content={one.content}; fit=1.000"
    )
    fast("in.png -o out.png")
    assert fast("in.png -o out.png").records[0]["status"] == "done"


def test_a_book_whose_scans_are_gone_is_not_replaced_by_one_of_new_scans(here, fast, printed):
    (here / "scans").mkdir()
    printed().save("scans/old.png")
    fast("scans -o scans/bound.pdf --join")
    (here / "scans/old.png").unlink(), printed(seed=1).save("scans/new.png")
    assert "it is the input" in fast("scans -o scans/bound.pdf --join", code=2).stderr
