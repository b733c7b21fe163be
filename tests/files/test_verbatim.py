"""A page that is fine enough keeps its pixels, and its compressed data where the output's format can hold that."""

import imagecodecs
import numpy as np
import pikepdf
import pillow_heif
import pypdfium2
import pytest
import tifffile
from PIL import Image, ImageOps

from docsr_cli.files.reading import read_headers, read_page

PASSING = "--dpi 50 --assume-dpi 100"


@pytest.fixture
def noisy(coloured):
    noise = np.random.default_rng(0).integers(0, 16, (48, 64, 3), np.uint8)
    return Image.fromarray(np.asarray(coloured) + noise)


def pixels_of(path):
    return read_page(*read_headers(path)).pixels


def tiff(**options):
    return lambda image, path: tifffile.imwrite(path, np.asarray(image), metadata=None, **options)


def pillow(**options):
    return lambda image, path: image.save(path, **options)


def jpx_in_pdf(image, path):
    with pikepdf.new() as pdf:
        page = pdf.add_blank_page(page_size=(32, 24))
        data = imagecodecs.jpeg2k_encode(np.asarray(image), ratio=6, reversible=False)
        entries = {"/Subtype": "/Image", "/Filter": "/JPXDecode", "/ColorSpace": "/DeviceRGB"}
        scan = pdf.make_stream(data, {key: pikepdf.Name(one) for key, one in entries.items()})
        scan.Width, scan.Height = image.size
        page.Resources, page.Contents = {"/XObject": {"/S": scan}}, pdf.make_stream(b"32 0 0 24 0 0 cm /S Do")
        pdf.save(path)


# The file, how it is written, the formats that can hold its data, and some that cannot.
SOURCES = [
    ("a.jpg", pillow(quality=60), "jpg tif pdf", "png jp2 webp"),
    ("progressive.jpg", pillow(progressive=True, subsampling="4:2:2"), "jpg pdf", "tif"),
    ("rgb.jpg", pillow(keep_rgb=True), "jpg pdf", "tif"),
    ("cmyk.jpg", lambda image, path: image.convert("CMYK").save(path), "pdf", "tif"),
    ("a.jp2", pillow(irreversible=True, quality_layers=[6]), "jp2 pdf", "tif"),
    ("a.webp", pillow(quality=90), "webp", "pdf"),
    ("a.png", pillow(), "png pdf", ""),
    ("palette.png", lambda image, path: image.quantize(100).save(path), "", "png pdf tif"),
    ("one.tif", tiff(compression="jpeg"), "tif jpg pdf", ""),
    ("strips.tif", pillow(compression="jpeg", strip_size=3072), "tif", "pdf"),
    ("tiles.tif", tiff(compression="jpeg", tile=(32, 32)), "tif", ""),
    ("lzw.tif", tiff(compression="lzw", predictor=True, byteorder=">"), "tif", ""),
    ("jpeg.pdf", pillow(resolution=100), "jpg tif", ""),
    ("jpx.pdf", jpx_in_pdf, "jp2", ""),
]


@pytest.mark.parametrize(("name", "save", "holders", "others"), SOURCES, ids=[source[0] for source in SOURCES])
def test_pixels_and_data_are_kept(here, fast, noisy, looks_like, name, save, holders, others):
    save(noisy, here / name)
    data = (here / name).read_bytes()
    pieces = [data[start : start + 24] for start in range(0, len(data) - 24, 24)]
    for suffix in f"{holders} {others}".split():
        output = here / f"out.{suffix}"
        fast(f"{name} -o {output.name} {PASSING}")
        assert np.array_equal(pixels_of(output), pixels_of(here / name)), suffix
        kept = sum(piece in output.read_bytes() for piece in pieces) / len(pieces)
        assert (kept > 0.35) == (suffix in holders.split()), suffix
        seen = (
            pypdfium2.PdfDocument(output.read_bytes())[0].render(2).to_pil() if suffix == "pdf" else Image.open(output)
        )
        assert looks_like(seen, noisy, 14), suffix


@pytest.mark.parametrize("code", range(2, 9))
def test_a_turned_jpeg_keeps_its_data_and_shows_upright(here, fast, noisy, looks_like, code):
    exif = Image.Exif()
    exif[274] = code
    noisy.save("in.jpg", exif=exif, dpi=(100, 200))
    (source,), upright = read_headers(here / "in.jpg"), ImageOps.exif_transpose(Image.open("in.jpg"))
    for output in (here / f"out.{suffix}" for suffix in ("jpg", "tif", "pdf")):
        fast(f"in.jpg -o {output.name} {PASSING}")
        assert (here / "in.jpg").read_bytes()[-200:] in output.read_bytes()
        assert np.array_equal(pixels_of(output), upright) and read_headers(output)[0].dpi == source.dpi
    assert looks_like(pypdfium2.PdfDocument("out.pdf")[0].render(3).to_pil(), upright)


def test_a_photograph_that_jpeg_would_change_becomes_a_png_unless_jpeg_is_asked_for(here, fast, noisy):
    pillow_heif.from_pillow(noisy).save("in.heic")
    assert fast(f"in.heic -o out/ {PASSING}").records[0]["output"].endswith("in.png")
    assert np.array_equal(pixels_of(here / "out/in.png"), pixels_of(here / "in.heic"))
    assert "coded again" in fast(f"in.heic -o out.jpg {PASSING}").stderr


@pytest.mark.parametrize("suffix", ["jp2", "pdf"])
@pytest.mark.parametrize("is_cut", [True, False])
def test_reversible_jpeg_2000_stays_lossless_only_if_it_was(here, fast, printed, suffix, is_cut):
    noise = np.random.default_rng(0).integers(0, 16, (96, 128), np.uint8)
    Image.fromarray(np.asarray(printed(128, 96)) + noise).save("in.jp2", quality_layers=[4] if is_cut else None)
    fast(f"in.jp2 -o out.{suffix}"), fast("in.jp2 -o exact.png")
    assert np.array_equal(pixels_of(here / f"out.{suffix}"), pixels_of(here / "exact.png")) != is_cut
    assert suffix == "pdf" or not is_cut or (here / "out.jp2").stat().st_size < 4.4 * (here / "in.jp2").stat().st_size
