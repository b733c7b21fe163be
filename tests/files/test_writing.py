"""Each format gives back what was put in it, to docsr and to an independent reader, and keeps its stamp."""

import numpy as np
import pytest
from PIL import Image, ImageCms

from docsr_cli.files.encoding import encode
from docsr_cli.files.formats import FORMATS
from docsr_cli.files.reading import read_headers, read_page
from docsr_cli.files.staging import publish, staging, sweep
from docsr_cli.files.stamp import Stamp, read_stamp
from docsr_cli.files.writing import write_pages
from docsr_cli.image.page import Page

STAMP = Stamp("1.0 upscale-single scale=2", "a1", "b2", (1.5, None))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LOSSLESS = [
    (kind, bits, colour, alpha)
    for kind in ("png", "tiff", "jp2", "webp", "pdf")
    for bits in FORMATS[kind].bits
    for colour in FORMATS[kind].colours
    for alpha in (False, True)
    if bits > 1 or (colour, alpha) == ("grey", False)
]


def written(page, kind, folder):
    write_pages([encode(page, kind, folder / "piece")], kind, STAMP, folder / "out")
    return folder / "out"


@pytest.mark.parametrize(("kind", "bits", "colour", "alpha"), LOSSLESS)
def test_round_trip(here, kind, bits, colour, alpha):
    rng, dtype = np.random.default_rng(0), {1: bool, 8: np.uint8, 16: np.uint16}[bits]
    pixels = rng.integers(0, 2**bits, (37, 43, *{"grey": (), "RGB": (3,), "CMYK": (4,)}[colour]), dtype)
    opacity = rng.integers(0, 2**bits, (37, 43), dtype) if alpha else None
    page = Page(pixels, (408, 196), opacity, PROFILE if colour == "RGB" else None)
    (header,) = read_headers(written(page, kind, here))
    back = read_page(header)
    assert back.pixels.dtype == dtype and np.array_equal(back.pixels, pixels)
    assert np.array_equal(back.alpha, opacity)
    assert (back.dpi, back.icc) == (page.dpi, page.icc)
    assert read_stamp(here / "out") == STAMP


@pytest.mark.parametrize("kind", ["png", "tiff", "jpeg", "jp2", "webp"])
def test_pillow_sees_the_same_page(here, coloured, looks_like, kind):
    with Image.open(written(Page(np.asarray(coloured), (144, 72)), kind, here)) as image:
        assert kind == "webp" or tuple(map(float, image.info["dpi"])) == pytest.approx((144, 72), abs=0.02)
        assert looks_like(image, coloured, 1)
    assert read_headers(written(Page(np.asarray(coloured)), kind, here))[0].dpi is None


@pytest.mark.parametrize("kind", ["png", "tiff", "jpeg", "jp2", "webp", "pdf"])
def test_any_change_breaks_the_seal(here, coloured, kind):
    path = written(Page(np.asarray(coloured)), kind, here)
    data = path.read_bytes()
    assert read_stamp(path) == STAMP
    for changed in (data + b" ", data[:-1], data[:20] + bytes([data[20] ^ 1]) + data[21:]):
        path.write_bytes(changed)
        assert read_stamp(path) is None


def test_a_draft_takes_its_name_only_when_published(here):
    with pytest.raises(RuntimeError), staging(here / "out.png") as draft:
        draft.write_text("half")
        raise RuntimeError
    assert not list(here.iterdir())
    with staging(here / "out.png") as draft:
        draft.write_text("whole")
        publish(draft, here / "out.png")
    assert [path.read_text() for path in here.iterdir()] == ["whole"]


def test_sweeping_takes_a_dead_runs_files_and_no_others(here):
    dead, foreign = here / f".docsr-{'0' * 16}.tmp", here / ".docsr-notes.tmp"
    for folder in (dead, foreign):
        folder.mkdir()
        (folder / "draft").touch()
    with staging(here / "out.png") as living:
        sweep(here)
        assert set(here.iterdir()) == {foreign, living.parent}
