"""Each format gives back what was put in it, to docsr and to an independent reader, and keeps its stamp."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageSequence

from docsr_cli.files.formats import FORMATS
from docsr_cli.files.reading import read_headers, read_page
from docsr_cli.files.staging import publish, staging, sweep
from docsr_cli.files.stamp import Stamp, read_stamp
from docsr_cli.files.writing import encode, write_pages
from docsr_cli.image.page import Header, Page

STAMP = Stamp("1.0 upscale-single scale=2", "a1", "b2", ({"fit_rmse": 1.5}, {"input": 0}))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LOSSLESS = [
    (kind, bits, colour, alpha)
    for kind in ("png", "tiff", "jp2", "webp", "bmp", "pnm", "pdf")
    for bits in FORMATS[kind].bits
    for colour in FORMATS[kind].colours
    for alpha in (False, True)
    if (bits > 1 or (colour, alpha) == ("grey", False)) and (FORMATS[kind].alpha or not alpha)
]


def written(page, kind, folder):
    source = Header(folder / "in", "png", 1, page.size)
    write_pages([encode(page, kind, folder / "page", source=source)], kind, STAMP, folder / "out")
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
    assert (back.dpi, back.icc) == ((None, None) if kind == "pnm" else (page.dpi, page.icc))
    assert read_stamp(here / "out") == STAMP


@pytest.mark.parametrize("kind", ["png", "tiff", "jpeg", "jp2", "webp", "bmp"])
def test_pillow_sees_the_same_page(here, coloured, looks_like, kind):
    with Image.open(written(Page(np.asarray(coloured), (144, 72)), kind, here)) as image:
        assert kind == "webp" or tuple(map(float, image.info["dpi"])) == pytest.approx((144, 72), abs=0.02)
        assert looks_like(image, coloured, 1)
    assert read_headers(written(Page(np.asarray(coloured)), kind, here))[0].dpi is None


@pytest.mark.parametrize("kind", ["png", "tiff", "jpeg", "jp2", "webp", "bmp", "pnm", "pdf"])
def test_any_change_breaks_the_seal(here, coloured, kind):
    path = written(Page(np.asarray(coloured)), kind, here)
    data = path.read_bytes()
    assert read_stamp(path) == STAMP
    for changed in (data + b" ", data[:-1], data[:20] + bytes([data[20] ^ 1]) + data[21:]):
        path.write_bytes(changed)
        assert read_stamp(path) is None


@pytest.mark.parametrize("is_big", [False, True])
def test_libtiff_reads_every_page_of_a_tiff(here, coloured, monkeypatch, is_big):
    monkeypatch.setattr("docsr_cli.files.tiff.BIG_BYTES", 0 if is_big else 2**32)
    monkeypatch.setattr("docsr_cli.files.tiff.STRIP_BYTES", 1000)
    pages = [Page(np.asarray(coloured)), Page(np.asarray(coloured)[..., 0] > 128), Page(np.asarray(coloured)[5:, :, 2])]
    source = Header(here / "in", "png", 1, (1, 1))
    encoded = [encode(page, "tiff", here / f"page{number}", source=source) for number, page in enumerate(pages)]
    write_pages(encoded, "tiff", STAMP, here / "out")
    assert (here / "out").read_bytes()[2] == 42 + is_big
    frames = [np.array(frame) for frame in ImageSequence.Iterator(Image.open(here / "out"))]
    assert all(np.array_equal(frame, page.pixels) for frame, page in zip(frames, pages, strict=True))


@pytest.mark.parametrize(
    ("suffix", "mode"), [("bmp", "RGB"), ("ppm", "RGB"), ("pgm", "L"), ("pbm", "1"), ("pnm", "RGB")]
)
def test_a_suffix_that_is_asked_for_is_written(fast, coloured, suffix, mode):
    coloured.save("in.png")
    fast(f"in.png -o out.{suffix}")
    with Image.open(f"out.{suffix}") as out:
        assert (out.format, out.mode, out.size) == ("BMP" if suffix == "bmp" else "PPM", mode, (128, 96))
        assert out.convert("L").getpixel((9, 9)) < 60 and out.convert("L").getpixel((99, 9)) > 200
    assert fast(f"in.png -o out.{suffix}").records[0]["status"] == "skipped"


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("in.tif", "L", {"compression": "jpeg"}),
        ("in.tif", "YCbCr", {"compression": "jpeg"}),
        ("in.tif", "CMYK", {"compression": "jpeg"}),
        ("in.tif", "P", {"compression": "tiff_lzw"}),
        ("in.png", "P", {}),
        ("in.png", "P", {"transparency": 64}),
        ("in.webp", "RGB", {}),
        ("in.jp2", "RGB", {"irreversible": True, "quality_layers": [15]}),
    ],
)
def test_a_lossy_or_palette_image_does_not_balloon(here, fast, printed, looks_like, name, mode, options):
    grey = np.asarray(printed(200, 160)) + np.random.default_rng(0).normal(0, 4, (160, 200))
    scan = Image.fromarray(np.dstack([grey, 0.9 * grey, 160 - grey / 4]).astype(np.uint8))
    scan = scan.quantize(64) if mode == "P" else scan.convert(mode)
    if "transparency" in options:
        scan.putpalette([*scan.getpalette(), 0, 0, 0])
        scan.paste(options["transparency"], (150, 0, 200, 160))
    scan.save(name, **options)
    fast(f"{name} -o out/")
    assert (here / "out" / name).stat().st_size < 4.5 * (here / name).stat().st_size
    before, after = (Image.open(path).convert("RGBA") for path in (name, f"out/{name}"))
    assert looks_like(*(Image.alpha_composite(Image.new("RGBA", one.size, "red"), one) for one in (before, after)), 3)


def test_a_rare_ink_keeps_its_palette_entry(fast, printed):
    scan = printed(200, 160).convert("RGB").quantize(4).convert("RGB")
    scan.paste((250, 0, 0), (100, 2, 106, 8))
    scan.quantize(5).save("in.png")
    fast("in.png -o out.png")
    assert Image.open("out.png").convert("RGB").getpixel((206, 10)) == pytest.approx((250, 0, 0), abs=25)


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "from-0.1.0").iterdir()), ids=lambda path: path.suffix)
def test_outputs_of_the_first_release_are_recognised(path):
    assert read_stamp(path).settings.startswith("0.1.0 upscale-single")
    assert "seal=" not in repr(read_headers(path)[0].metadata)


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
