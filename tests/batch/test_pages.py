"""What came in comes out: depth, colour, alpha, resolution and every page."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageSequence, JpegImagePlugin

from docsr_cli.finish.modes import black_and_white


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("1", "tif"),
        ("1", "png"),
        ("L", "jpg"),
        ("LA", "png"),
        ("RGB", "jp2"),
        ("RGBA", "webp"),
        ("CMYK", "jpg"),
        ("CMYK", "tif"),
    ],
)
def test_each_kind_of_page_stays_that_kind(fast, coloured, looks_like, mode, suffix):
    page = coloured.convert(mode, dither=Image.Dither.NONE)
    if "A" in mode:
        page.putalpha(200)
    page.save(f"in.{suffix}", lossless=True)
    fast(f"in.{suffix} -o out/")
    with Image.open(f"out/in.{suffix}") as out:
        assert (out.mode, out.size) == (mode, (128, 96)) and looks_like(out, page)


def test_mixed_pages_keep_their_order_depth_and_dpi(here, fast, printed, coloured):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with tifffile.TiffWriter("in.tif") as tiff:
        tiff.write(np.asarray(printed()) < 128, photometric="miniswhite", resolution=(204, 98))
        tiff.write(np.asarray(coloured) * np.uint16(257), resolution=(100, 100), iccprofile=profile)
        tiff.write(np.asarray(printed(30, 40)))
    assert [record["page"] for record in fast("in.tif -o out.tif").records] == [1, 2, 3]
    with tifffile.TiffFile("out.tif") as tiff:
        fax, colour, grey = tiff.pages
        assert (fax.compression.name, fax.resolution) == ("CCITTFAX4", (408, 196))
        assert (colour.dtype, colour.resolution, colour.iccprofile) == (np.uint16, (200, 200), profile)
        assert (grey.shape, grey.resolutionunit.name, grey.iccprofile) == ((80, 60), "NONE", None)
    with Image.open("out.tif") as out:
        assert [page.convert("L").getpixel((5, 5)) < 60 for page in ImageSequence.Iterator(out)] == [True] * 3


def test_jpeg_is_written_without_chroma_subsampling(fast, coloured):
    coloured.save("in.jpg", dpi=(75, 75))
    coloured.save("q95.jpg", quality=95)
    fast("in.jpg -o out.jpg")
    with Image.open("out.jpg") as out, Image.open("q95.jpg") as q95:
        assert (JpegImagePlugin.get_sampling(out), out.quantization, out.info["dpi"]) == (
            0,
            q95.quantization,
            (150, 150),
        )


def test_hidden_colour_does_not_bleed(fast, coloured):
    pixels = np.array(coloured.convert("RGBA"))
    for name, hidden in (("red", (255, 0, 0, 0)), ("black", (0, 0, 0, 0))):
        pixels[:, 40:] = hidden
        Image.fromarray(pixels).save(f"{name}.png")
    fast("red.png black.png -o out")
    red, black = (np.array(Image.open(f"out/{name}.png")) for name in ("red", "black"))
    assert np.array_equal(red, black) and red[:, :76, 3].min() == 255 and red[:, 84:, 3].max() == 0


@pytest.mark.parametrize(
    ("dpi", "scale", "size"), [((150, 150), 2, (128, 96)), ((120, 120), 3, (160, 120)), ((200, 50), 4, (96, 288))]
)
def test_dpi_gives_square_pixels_by_the_smallest_scale(fast, printed, dpi, scale, size):
    printed().save("in.png", dpi=dpi)
    assert fast("in.png -o out.png --dpi 300").records[0]["scale"] == scale
    with Image.open("out.png") as out:
        assert out.size == size and out.info["dpi"] == pytest.approx((300, 300), abs=0.01)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_fine_page_passes_through_unchanged(fast, coloured, suffix):
    coloured.save(f"in.{suffix}", dpi=(400, 400))
    fast(f"in.{suffix} -o out.{suffix} --dpi 300")
    with Image.open(f"in.{suffix}") as before, Image.open(f"out.{suffix}") as after:
        assert np.array_equal(before, after) and before.info["dpi"] == after.info["dpi"]


def test_dpi_needs_a_known_resolution(fast, printed):
    printed().save("in.png")
    assert "use --scale" in fast("in.png -o out.png --dpi 300", code=1).records[0]["error"]


@pytest.mark.parametrize(("start", "mode", "end"), [("RGB", "gray", "L"), ("1", "gray", "L"), ("RGBA", "bilevel", "1")])
def test_mode_converts(fast, coloured, start, mode, end):
    coloured.convert(start).save("in.png")
    fast(f"in.png -o out.png --mode {mode}")
    with Image.open("out.png") as out:
        assert out.mode == end


def test_the_threshold_follows_a_shadow_and_keeps_solid_ink(printed):
    page = np.array(printed(600, 400, type_size=24))
    page[100:300, 100:300] = 25
    shaded = (page * np.linspace(1, 0.42, 600)).astype(np.uint8)
    assert np.mean(black_and_white(shaded).value != (page > 130)) < 0.01
    assert black_and_white(np.random.default_rng(0).normal(220, 4, (200, 200)).astype(np.uint8)).value.all()


@pytest.mark.parametrize(
    ("mode", "pages", "output", "what"),
    [
        ("RGBA", 1, "jpg", "transparency"),
        ("I;16", 1, "jpg", "16-bit"),
        ("CMYK", 1, "png", "CMYK"),
        ("L", 2, "png", "2 pages"),
    ],
)
def test_a_format_that_would_lose_something_is_an_error(here, fast, printed, mode, pages, output, what):
    page = printed().convert(mode)
    page.save("in.tif", save_all=True, append_images=[page] * (pages - 1))
    assert what in fast(f"in.tif -o out.{output}", code=1).records[0]["error"]
    assert [path.name for path in here.iterdir()] == ["in.tif"]


@pytest.mark.parametrize("size", [(1, 1), (3, 50), (4, 3)])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_tiny_pages(fast, size, suffix):
    Image.new("L", size, 200).save("in.png")
    fast(f"in.png -o out.{suffix} --scale 3")
    with Image.open(f"out.{suffix}") as out:
        assert out.size == (3 * size[0], 3 * size[1])


@pytest.mark.parametrize(
    ("size", "type_size", "dpi"), [((400, 300), 40, None), ((1400, 140), 16, None), ((400, 300), 14, 72)]
)
def test_a_placeholder_that_the_letters_contradict_is_unknown(fast, docsr, printed, size, type_size, dpi):
    printed(*size, type_size=type_size).save("in.png", dpi=(72, 72))
    assert ("too large" in fast("in.png -o out.png --scale 1").stderr) == (dpi is None)
    docsr("degrade in.png -o coarse.png")
    stated = [Image.open(name).info.get("dpi", [0])[0] for name in ("out.png", "coarse.png")]
    assert stated == pytest.approx([dpi or 0, (dpi or 0) / 2], abs=0.1)
    assert docsr("info in.png --json").records[0]["dpi"] == (dpi and [dpi, dpi])
