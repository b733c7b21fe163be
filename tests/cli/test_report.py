"""The pages to check: at the end of a run, and in the HTML report, as text and in a browser."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from urllib.parse import unquote

import pytest

from docsr_cli.batch import page, report

HOSTILE = "<img src=x onerror=document.title=1>&amp;.png"
BROWSER_OPTIONS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
PROBE = """<script>addEventListener("load", () => {
  const slider = document.querySelector("input"), link = document.querySelector("#to-check a");
  slider.value = 20;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  const card = document.querySelector(link.hash);
  const [page, mark] = [".map img", ".differs"].map(part => card.querySelector(part).getBoundingClientRect());
  document.body.textContent = "RESULT" + encodeURIComponent(JSON.stringify({
    title: document.title, verdict: document.querySelector("h1").textContent,
    loaded: [...document.images].every(image => image.naturalWidth > 0),
    clip: getComputedStyle(document.querySelector(".before")).clipPath,
    link: link.textContent, heading: card.querySelector("h2").textContent,
    mark: [(mark.left - page.left) / page.width, (mark.bottom - page.top) / page.height],
  })) + "RESULT";
})</script>"""
FINDINGS = {
    "clear.png": {"legibility": 0.98, "cause": None},
    "blank.png": {"legibility": None, "cause": None},
    "small.png": {"legibility": 0.6, "cause": "too small"},
    HOSTILE: {"legibility": 0.3, "cause": "frames differ", "differences": ((0.25, 0.1, 0.5, 0.75),)},
}


@pytest.fixture
def scans(here, printed, monkeypatch):
    """Pages of set legibility: these tests are of what is done with the figure, not of how it is found."""
    process_page = page.process_page

    def with_findings(task, pipeline, folder, workers):
        result = process_page(task, pipeline, folder, workers)
        return replace(result, record=replace(result.record, **FINDINGS[task.name.name]))

    monkeypatch.setattr(page, "process_page", with_findings)
    (here / "scans").mkdir()
    for name in FINDINGS:
        printed().save(f"scans/{name}")


def test_a_run_ends_with_the_pages_to_check_even_if_they_were_skipped(scans, fast):
    for _ in ("made", "skipped"):
        result = fast("scans -o out --quiet")
        assert result.stderr.splitlines() == [
            "pages to check:",
            f"  scans/{HOSTILE}, page 1: frames differ (legibility 0.30)",
            "  scans/small.png, page 1: too small (legibility 0.60)",
        ]
        assert [record["legibility"] for record in result.records] == [0.3, None, 0.98, 0.6]


def test_min_legibility_fails_a_page_and_keeps_its_output(here, scans, fast):
    for _ in ("made", "skipped"):
        records = fast("scans -o out --min-legibility 0.6", code=1).records
        assert [record["status"] == "failed" for record in records] == [True, False, False, False]
        assert "0.30 (frames differ), below --min-legibility 0.6" in records[0]["error"]
        assert (here / "out" / HOSTILE).exists()


def test_the_worst_pages_come_first_and_keep_their_pictures(here, scans, fast, monkeypatch):
    monkeypatch.setattr(report, "PICTURED_PAGES", 1)
    (here / "scans/empty.png").touch()
    for _ in ("made", "skipped"):
        fast("scans -o out --report report.html", code=1)
        text = (here / "report.html").read_text()
        order = [
            "2 of 5 pages to check, and 1 failure",
            "&lt;img",
            "small.png",
            "file is empty",
            "clear.png",
            "blank.png",
        ]
        assert sorted(order, key=text.index) == order
        assert re.findall(r'class="card.*<h2>scans/(.{7})', text) == ["&lt;img"]
        assert not re.search(r'(src|href)="(?!data:|#)', text)


def test_a_good_run_says_so(here, scans, fast):
    assert "check" not in fast("scans/clear.png -o out.png --report report.html").stderr
    assert '"verdict">No page needs checking<' in (here / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_names_as_text_and_moves_the_slider(here, scans, docsr):
    docsr("upscale-single scans -o out --report report.html")
    (here / "probe.html").write_text((here / "report.html").read_text() + PROBE)
    options = [*BROWSER_OPTIONS.split(), f"--user-data-dir={here / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    browser = subprocess.run(
        ["chromium", *options, (here / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(unquote(browser.stdout.split("RESULT")[1]))
    assert (seen["title"], seen["verdict"], seen["loaded"]) == ("docsr report", "2 of 4 pages to check", True)
    assert (seen["link"], seen["heading"]) == (f"scans/{HOSTILE}", f"scans/{HOSTILE}, page 1")
    assert "80%" in seen["clip"] and seen["mark"] == pytest.approx([0.25, 0.75], abs=0.01)
