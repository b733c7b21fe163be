"""Nothing that docsr writes can be read by somebody who cannot read its inputs."""

import os
import stat
import sys
from pathlib import Path

import pytest

from docsr_cli.batch import page
from docsr_cli.files.staging import publish, staging

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="outputs take the rights of their folder there")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(
    ("inputs", "replaced", "expected"),
    [
        ([0o644], None, 0o644),
        ([0o444], None, 0o644),
        ([0o777], None, 0o644),
        ([0o600], None, 0o600),
        ([0o640], None, 0o640),
        ([0o604], None, 0o600),
        ([0o644, 0o400], None, 0o600),
        ([0o644], 0o600, 0o600),
        ([0o600], 0o644, 0o600),
    ],
)
def test_an_output_has_the_readers_that_all_its_inputs_and_the_old_file_have(here, inputs, replaced, expected):
    paths = [here / str(number) for number in range(len(inputs))]
    for path, own in [*zip(paths, inputs, strict=True), *([(here / "out", replaced)] if replaced else [])]:
        path.touch()
        path.chmod(own)
    with staging(here / "out") as draft:
        draft.touch()
        publish(draft, here / "out", paths)
    assert mode("out") == expected


def test_a_group_that_cannot_be_given_gets_nothing(here, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    (here / "in").touch(0o640)
    with staging(here / "out") as draft:
        draft.touch()
        try:
            os.chown("in", -1, draft.stat().st_gid + 1)
        except PermissionError:
            pytest.skip("this user has one group")
        monkeypatch.setattr(os, "chown", refuse)
        publish(draft, here / "out", [here / "in"])
    assert mode("out") == 0o600


def test_every_file_of_a_run_is_as_private_as_its_input(here, fast, printed, monkeypatch):
    printed().save("open.png"), printed().save("secret.tif", save_all=True, append_images=[printed(seed=1)])
    (here / "secret.tif").chmod(0o600)
    hidden, usual = set(), page.process_page

    def look(*arguments):
        hidden.update((path.suffix, mode(path)) for path in here.rglob(".docsr-*"))
        return usual(*arguments)

    monkeypatch.setattr(page, "process_page", look)
    fast("open.png secret.tif -o out --report report.html")
    fast("open.png secret.tif -o both.pdf --join")
    assert hidden == {(".tmp", 0o700), (".pages", 0o700)}
    assert [mode(name) for name in ("out/open.png", "out/secret.tif", "report.html", "both.pdf")] == [0o644] + [
        0o600
    ] * 3
