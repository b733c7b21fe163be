"""The HTML report, as text and in a browser."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from docsr_cli.cli import report

HOSTILE = "<img src=x onerror=document.title=1>&amp;.png"
BROWSER_OPTIONS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
PROBE = """<script>addEventListener("load", () => {
  const slider = document.querySelector("input");
  slider.value = 20;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.textContent = [
    "RESULT", document.title, [...document.images].every(image => image.naturalWidth > 0),
    getComputedStyle(document.querySelector(".before")).clipPath, document.querySelector(".card h2").textContent,
  ].join("|");
})</script>"""


@pytest.fixture
def scans(here, printed):
    (here / "scans").mkdir()
    Image.new("L", (64, 48), 230).save("scans/blank.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)).save(f"scans/{HOSTILE}")


def test_the_worst_pages_come_first_and_keep_their_pictures(here, scans, docsr, monkeypatch):
    monkeypatch.setattr(report, "PICTURED_PAGES", 1)
    (here / "scans/empty.png").touch()
    for _ in ("made", "skipped"):
        docsr("upscale-single scans -o out --report report.html", code=1)
        page = (here / "report.html").read_text()
        assert page.index("the file is empty") < page.index("&lt;img") < page.index("blank.png")
        assert page.count('class="card"') == 1 and not re.search(r'(src|href)="(?!data:)', page)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_names_as_text_and_moves_the_slider(here, scans, docsr):
    docsr("upscale-single scans -o out --report report.html")
    (here / "probe.html").write_text((here / "report.html").read_text() + PROBE)
    options = [*BROWSER_OPTIONS.split(), f"--user-data-dir={here / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    browser = subprocess.run(
        ["chromium", *options, (here / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    title, loaded, clip, heading = browser.stdout.split("RESULT|")[1].split("|")
    assert (title, loaded) == ("docsr report", "true") and "80%" in clip
    assert heading.startswith("scans/&lt;img src=x onerror=document.title=1&gt;&amp;amp;.png")
