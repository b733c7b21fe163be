"""Every way of storing a page gives the same page, and every damaged file a clear error."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from PIL.GifImagePlugin import GifImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from docsr_cli.errors import DocsrError
from docsr_cli.files import group4
from docsr_cli.files.reading import read_headers, read_page


def pages(path):
    return [read_page(header) for header in read_headers(path)]


def only(path):
    (page,) = pages(path)
    return page


def same(pixels, expected):
    return pixels.dtype == expected.dtype and np.array_equal(pixels, expected)


def raw_tiff(data, tags):
    """One strip, with tags of any value: each is a SHORT, or a LONG if it needs one, or a pair of SHORTs."""
    tags = {273: 8, 279: len(data)} | tags
    entries = [
        struct.pack("<HHI2H", tag, 3, 2, *value) if isinstance(value, tuple) else struct.pack("<HHII", tag, 4, 1, value)
        for tag, value in sorted(tags.items())
    ]
    return (
        struct.pack("<2sHI", b"II", 42, 8 + len(data))
        + data
        + struct.pack("<H", len(tags))
        + b"".join(entries)
        + bytes(4)
    )


def as_jpeg(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


def with_height(data, height):
    start = data.index(b"\xff\xc0") + 5
    return data[:start] + height.to_bytes(2) + data[start + 2 :]


@pytest.fixture
def deep():
    return np.random.default_rng(0).integers(0, 65536, (20, 36, 4), np.uint16)


@pytest.mark.parametrize("plugin", ["PNG", "TIFF", "BMP", "PPM", "JPEG2000", "WEBP"])
def test_content_decides_the_format_whatever_the_suffix(here, coloured, plugin):
    coloured.save(here / "page.jpg", plugin, lossless=True)
    assert same(only(here / "page.jpg").pixels, np.asarray(coloured))


@pytest.mark.parametrize("code", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
def test_orientation_is_undone_and_turns_the_dpi(here, printed, code, suffix):
    path, exif = here / f"page.{suffix}", Image.Exif()
    exif[274] = code
    printed().save(path, exif=exif, dpi=(200, 100))
    with path.open("rb") as file:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert same(only(path).pixels, expected)
    assert only(path).dpi == ((100, 200) if code > 4 else (200, 100))


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png", "pgm", "jp2", "webp"])
def test_a_missing_resolution_is_not_invented(here, printed, suffix):
    exif = Image.Exif()
    exif[271] = "a camera"
    printed().save(here / f"page.{suffix}", exif=exif)
    assert only(here / f"page.{suffix}").dpi is None


def test_metric_resolution(here, printed):
    tifffile.imwrite(here / "a.tif", np.asarray(printed()), resolution=(80, 40), resolutionunit="CENTIMETER")
    assert only(here / "a.tif").dpi == pytest.approx((203.2, 101.6))


@pytest.mark.parametrize(
    "options", [{}, {"tile": (16, 16)}, {"byteorder": ">"}, {"compression": "lzw"}, {"bigtiff": True}]
)
def test_16_bit_colour_tiff(here, deep, options):
    tifffile.imwrite(here / "a.tif", deep[..., :3], photometric="rgb", **options)
    assert same(only(here / "a.tif").pixels, deep[..., :3])


def test_planar_tiff(here, deep):
    tifffile.imwrite(here / "a.tif", np.moveaxis(deep[..., :3], 2, 0), photometric="rgb", planarconfig="separate")
    assert same(only(here / "a.tif").pixels, deep[..., :3])


def test_16_bit_png_jpeg2000_and_pnm(here, deep):
    colour = np.ascontiguousarray(deep[..., :3])
    (here / "a.png").write_bytes(imagecodecs.png_encode(deep))
    (here / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(colour, reversible=True, codecformat="jp2"))
    (here / "a.ppm").write_bytes(b"P6\n# note\n36 20\n65535\n" + colour.astype(">u2").tobytes())
    assert all(same(only(here / name).pixels, colour) for name in ("a.png", "a.jp2", "a.ppm"))
    assert same(only(here / "a.png").alpha, deep[..., 3])


def test_12_bit_samples_span_the_16_bit_range(here):
    (here / "a.pgm").write_bytes(b"P5 2 1 4095\n" + struct.pack(">2H", 0, 4095))
    assert only(here / "a.pgm").pixels.tolist() == [[0, 65535]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_min_is_white(here, deep, dtype):
    pixels = deep[..., 0] > 30000 if dtype is bool else deep[..., 0].astype(dtype)
    tifffile.imwrite(here / "a.tif", ~pixels, photometric="miniswhite")
    assert same(only(here / "a.tif").pixels, pixels)


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt", "packbits"])
def test_fax_codings(here, printed, compression):
    pixels = np.asarray(printed()) > 128
    Image.fromarray(pixels).save(here / "a.tif", compression=compression, strip_size=80)
    assert same(only(here / "a.tif").pixels, pixels)


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr", "CMYK"])
def test_jpeg_inside_tiff(here, coloured, looks_like, mode):
    coloured.convert(mode).save(here / "a.tif", compression="jpeg")
    page = only(here / "a.tif")
    read = Image.frombytes(mode.replace("YCbCr", "RGB"), page.size, page.pixels.tobytes())
    assert looks_like(read, coloured.convert(mode), 3)


def test_premultiplied_alpha_is_divided_out(here):
    tifffile.imwrite(here / "a.tif", np.full((4, 5, 4), (40, 20, 10, 51), np.uint8), extrasamples=["assocalpha"])
    assert only(here / "a.tif").pixels[0, 0].tolist() == [200, 100, 50]


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_a_palette_gives_what_it_really_holds(here, printed, coloured, suffix):
    path, grey = here / f"a.{suffix}", np.asarray(printed())
    for indices, palette, expected in (
        (255 - grey, np.repeat(np.arange(255, -1, -1), 3), grey),
        (grey <= 128, [255, 255, 255, 0, 0, 0], grey > 128),
        (grey > 128, [0, 0, 90, 250, 250, 0], np.where(grey[..., None] > 128, *np.uint8([[250, 250, 0], [0, 0, 90]]))),
    ):
        image = Image.fromarray(indices.astype(np.uint8))
        image.putpalette(list(map(int, palette)))
        image.save(path)
        assert same(only(path).pixels, expected)


def test_a_transparent_palette_entry_becomes_alpha(here, printed):
    printed().convert("P").save(here / "a.png", transparency=235)
    assert np.array_equal(only(here / "a.png").alpha == 0, np.asarray(printed()) == 235)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_transparent_colour_becomes_alpha(here, printed, mode):
    printed().convert(mode).save(here / "a.png", transparency=235 if mode == "L" else (235,) * 3)
    assert np.array_equal(only(here / "a.png").alpha == 0, np.asarray(printed()) == 235)


def test_thumbnails_and_previews_are_not_pages(here, printed, coloured):
    with tifffile.TiffWriter(here / "a.tif") as tiff:
        tiff.write(np.zeros((8, 8), np.uint8), subfiletype=1)
        tiff.write(np.asarray(printed()))
    coloured.save(here / "a.jpg", "MPO", save_all=True, append_images=[coloured.reduce(4)])
    assert only(here / "a.tif").size == only(here / "a.jpg").size == (64, 48)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "jp2", "bmp", "pgm", "webp", "gif", "avif", "pdf"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_file_cut_short_is_an_error_with_its_name(here, printed, suffix, share):
    path = here / f"cut.{suffix}"
    printed(200, 200).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(DocsrError, match=rf"cut\.{suffix}: .*; "):
        pages(path)


def test_a_tiff_that_has_lost_its_later_pages_is_an_error(here, printed):
    printed().save(here / "a.tif", save_all=True, append_images=[printed()])
    with tifffile.TiffFile(here / "a.tif") as tiff:
        second = tiff.pages[1].offset
    (here / "a.tif").write_bytes((here / "a.tif").read_bytes()[:second])
    with pytest.raises(DocsrError, match="image 2 is missing"):
        read_headers(here / "a.tif")


@pytest.mark.parametrize("junk", [bytes(50), np.random.default_rng(1).bytes(50)], ids=["zeros", "noise"])
def test_damaged_group_4_is_an_error(here, printed, junk):
    Image.fromarray(np.asarray(printed(400, 400)) > 128).save(here / "a.tif", compression="group4")
    data = (here / "a.tif").read_bytes()
    (here / "a.tif").write_bytes(data[:500] + junk + data[550:])
    with pytest.raises(DocsrError, match="Group 4"):
        pages(here / "a.tif")


@pytest.mark.parametrize("ending", ["padded", "early"])
def test_group_4_may_end_without_its_mark_or_before_the_last_row(here, printed, ending):
    white = np.asarray(printed()) > 128
    white[40:] = True
    code = group4.encode(white[:40])
    code = code if ending == "early" else group4.encode(white)[:-3] + bytes(40)
    (here / "a.tif").write_bytes(raw_tiff(code, {256: 64, 257: 48, 258: 1, 259: 4, 262: 0}))
    assert same(only(here / "a.tif").pixels, white)


LOSSES = {
    "cut, with its end mark": lambda data: data[: len(data) // 2] + data[-2:],
    "4 KB missing": lambda data: data[:3000] + data[7096:],
    "zeroed tail": lambda data: data[:6000] + bytes(len(data) - 6002) + data[-2:],
    "zeroed middle": lambda data: data[:3000] + bytes(4096) + data[7096:],
}


def test_a_jpeg_of_unusual_sampling_is_checked_too(here):
    """A grey-coded stream serves any layout whose channels all use the first tables: here 3 x 1 blocks of luma."""
    pixels = np.random.default_rng(0).integers(0, 256, (64, 40), np.uint8)
    grey = as_jpeg(Image.fromarray(pixels))
    frame, scan = grey.index(b"\xff\xc0"), grey.index(b"\xff\xda")
    header = b"\xff\xc0\0\x11\x08" + struct.pack(">2H", 64, 24) + b"\3\1\x31\0\2\x11\0\3\x11\0"
    whole = (
        grey[:frame] + header + grey[frame + 13 : scan] + b"\xff\xda\0\x0c\3\1\0\2\0\3\0\0\x3f\0" + grey[scan + 10 :]
    )
    (here / "a.jpg").write_bytes(whole)
    assert only(here / "a.jpg").size == (24, 64)
    for damaged in (whole[:-600], whole[:-600] + whole[-2:], whole[:-900] + whole[-300:]):
        (here / "a.jpg").write_bytes(damaged)
        with pytest.raises(DocsrError, match="lost pixels"):
            pages(here / "a.jpg")


@pytest.mark.parametrize(
    ("plugin", "image_class"), [("GIF", GifImageFile), ("PNG", PngImageFile), ("WEBP", WebPImageFile)]
)
def test_an_animation_is_gone_through_once_for_all_its_frames(here, printed, monkeypatch, plugin, image_class):
    first, *others = frames = [printed(seed=seed).convert("RGB") for seed in range(12)]
    first.save("a", plugin, save_all=True, append_images=others, lossless=True)
    headers, openings, usual = read_headers(here / "a"), [], image_class._open
    monkeypatch.setattr(image_class, "_open", lambda image: openings.append(image) or usual(image))
    for header, frame in zip(headers, frames, strict=True):
        assert np.array_equal(np.atleast_3d(read_page(header).pixels)[..., 0], np.asarray(frame)[..., 0])
    assert len(openings) <= 2
