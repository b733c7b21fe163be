"""Every way of storing a page gives the same page, and every damaged file a clear error."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from docsr_cli.errors import DocsrError
from docsr_cli.files import group4, jpeg
from docsr_cli.files.boxes import box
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


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1, "optimize": True}], ids=str)
@pytest.mark.parametrize("loss", LOSSES)
def test_a_jpeg_that_has_lost_pixels_is_an_error(here, printed, loss, options):
    data = LOSSES[loss](as_jpeg(printed(300, 300), **options))
    (here / "a.jpg").write_bytes(data.replace(b"\xff\xdb", b"stray\xff\xdb", 1))
    (here / "a.tif").write_bytes(raw_tiff(data, {256: 300, 257: 300, 258: 8, 259: 7, 262: 1}))
    for name in ("a.jpg", "a.tif"):
        with pytest.raises(DocsrError, match="lost pixels"):
            pages(here / name)


@pytest.mark.parametrize("loss", ["cut", "zeroed"])
def test_a_sheet_feeders_jpeg_can_lose_pixels_too(here, printed, loss):
    data = with_height(as_jpeg(printed(304, 304), optimize=True), 65535)[:-2] + b"\xff\xdc\0\4\1\x30\xff\xd9"
    (here / "a.jpg").write_bytes(data[:9000] if loss == "cut" else LOSSES["zeroed middle"](data))
    with pytest.raises(DocsrError, match="damaged"):
        pages(here / "a.jpg")


def test_a_hole_of_any_length_is_found_and_a_blank_area_is_not_one(here, printed):
    data = as_jpeg(printed(300, 300).convert("RGB"), quality=90)
    for length in range(300, 2000, 100):
        with pytest.raises(ValueError, match="lost pixels"):
            jpeg.decode(data[:3000] + bytes(length) + data[3000 + length :])
    page = Image.new("L", (1200, 1200), 255)
    page.paste(printed(), (1100, 1100))
    assert bytes(1000) in (data := as_jpeg(page, optimize=True)) and jpeg.decode(data).size == page.size


QUIRKS = {
    "stray bytes between markers": lambda data: data.replace(b"\xff\xdb", b"stray\xff\xdb", 1),
    "padding before the end": lambda data: data[:-2] + bytes(500) + data[-2:],
    "data after the end": lambda data: data + data[:900],
    "no end mark": lambda data: data[:-2],
    "height 0, then DNL": lambda data: with_height(data, 0)[:-2] + b"\xff\xdc\0\4\0\x30\xff\xd9",
    "height too large, then DNL": lambda data: with_height(data, 4000)[:-2] + b"\xff\xdc\0\4\0\x30\xff\xd9",
    "height never stated": lambda data: with_height(data, 65535),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_jpeg_with_all_its_pixels_is_read(here, coloured, quirk):
    data = as_jpeg(coloured)
    (here / "a.jpg").write_bytes(QUIRKS[quirk](data))
    assert same(only(here / "a.jpg").pixels, np.asarray(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize("cut", [lambda values: values[:3], lambda values: values[:3] + (0,) * 3], ids=["few", "zeros"])
def test_a_tiff_that_lacks_strips_is_an_error(here, printed, cut):
    tifffile.imwrite(here / "a.tif", np.asarray(printed()), rowsperstrip=8, compression="lzw")
    with tifffile.TiffFile(here / "a.tif", mode="r+b") as tiff:
        for name in ("StripOffsets", "StripByteCounts"):
            tiff.pages[0].tags[name].overwrite(cut(tiff.pages[0].tags[name].value))
    with pytest.raises(DocsrError, match="only 3 of its 6 strips"):
        pages(here / "a.tif")


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_a_png_that_lacks_rows_is_an_error(here, printed, mode):
    printed().convert(mode).save("a.png")
    data = (here / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 64, 96) + data[24:29]
    (here / "a.png").write_bytes(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])
    with pytest.raises(DocsrError, match="damaged"):
        pages(here / "a.png")


def test_old_style_jpeg_and_subsampled_ycbcr_tiff(here, coloured, looks_like):
    data, usual = as_jpeg(coloured), {256: 64, 257: 48, 258: 8, 262: 6, 277: 3, 278: 48, 530: (2, 2)}
    start = data.index(b"\xff\xda") + 14
    tags = {259: 6, 273: 8 + start, 279: len(data) - start, 512: 1, 513: 8, 514: start}
    (here / "old.tif").write_bytes(raw_tiff(data, usual | tags))
    blocks = np.asarray(coloured.convert("YCbCr")).reshape(24, 2, 32, 2, 3).swapaxes(1, 2).reshape(24, 32, 4, 3)
    packed = np.dstack([blocks[..., 0], blocks[..., 1:].mean(2).astype(np.uint8)]).tobytes()
    (here / "ycbcr.tif").write_bytes(raw_tiff(zlib.compress(packed), usual | {259: 8}))
    (here / "raw.tif").write_bytes(raw_tiff(packed, usual | {259: 1}))
    for name in ("old.tif", "ycbcr.tif", "raw.tif"):
        assert looks_like(Image.fromarray(only(here / name).pixels), coloured, 4)
    (here / "ycbcr.tif").write_bytes(raw_tiff(zlib.compress(packed[:2000]), usual | {259: 8}))
    with pytest.raises(DocsrError, match="incomplete"):
        pages(here / "ycbcr.tif")


def test_odd_but_readable_tiff_tags(here, coloured):
    """The resolution is an integer, and nothing says what the samples mean."""
    (here / "a.tif").write_bytes(raw_tiff(coloured.tobytes(), {256: 64, 257: 48, 258: 8, 277: 3, 282: 100, 283: 50}))
    assert same(only(here / "a.tif").pixels, np.asarray(coloured)) and only(here / "a.tif").dpi == (100, 50)


def test_a_tiff_palette_keeps_its_alpha(here, coloured, printed):
    image = coloured.quantize(16).convert("PA")
    image.putalpha(printed())
    image.save("a.tif")
    assert same(only(here / "a.tif").alpha, np.asarray(printed()))


def test_jpeg_2000_of_any_depth_and_sign(here, printed):
    grey = np.asarray(printed())
    for samples, bits, expected in (
        ((grey > 128).astype(np.uint8), 1, grey > 128),
        (grey >> 4, 4, (grey >> 4) * 17),
        ((grey.astype(np.int16) - 128).astype(np.int8), 8, grey),
        ((grey.astype(np.int32) * 257 - 32768).astype(np.int16), 16, grey * np.uint16(257)),
    ):
        (here / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(samples, bitspersample=bits, reversible=True))
        assert same(only(here / "a.jp2").pixels, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_jpeg_2000_in_sycc(here, coloured, dtype):
    factor = np.iinfo(dtype).max // 255
    samples = np.asarray(coloured.convert("YCbCr")).astype(dtype) * dtype(factor)
    data = imagecodecs.jpeg2k_encode(samples, reversible=True, mct=False, codecformat="jp2", colorspace="SYCC")
    (here / "a.jp2").write_bytes(data)
    assert np.abs(only(here / "a.jp2").pixels / factor - np.asarray(coloured)).max() < 4


def test_jpeg_2000_with_only_a_display_resolution(here, printed):
    printed().save("a.jp2")
    data = (here / "a.jp2").read_bytes()
    start, end = data.index(b"jp2h") - 4, data.index(b"jp2c") - 4
    resolution = box(b"res ", box(b"resd", struct.pack(">4H2b", 3937, 1, 7874, 1, 0, 0)))
    (here / "a.jp2").write_bytes(data[:start] + box(b"jp2h", data[start + 8 : end] + resolution) + data[end:])
    assert only(here / "a.jp2").dpi == (200, 100)


def test_a_png_with_a_large_profile_and_xmp(here, coloured):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(2 << 20)
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", f"<a>{'history ' * 200_000}</a>", zip=True)
    coloured.save("a.png", icc_profile=icc, pnginfo=info)
    assert only(here / "a.png").icc == icc and len(read_headers(here / "a.png")[0].metadata.xmp) > 1 << 20


def test_phone_and_web_formats_are_found_and_turned_upright(here, fast, coloured, looks_like):
    (here / "in").mkdir()
    exif, lying = Image.Exif(), coloured.transpose(Image.Transpose.ROTATE_90)
    exif.update({274: 6, 270: "A caption"})
    lying.save("in/a.avif", exif=exif.tobytes(), speed=10)
    pillow_heif.from_bytes("RGB", lying.size, lying.tobytes()).save("in/b.heic", exif=exif.tobytes())
    coloured.save("in/c.gif")
    (here / "in/d.jxl").write_bytes(imagecodecs.jpegxl_encode(np.asarray(coloured)))
    (here / "in/e.jxl").write_bytes(imagecodecs.jpegxl_encode_jpeg(as_jpeg(lying, exif=exif)))
    fast("in -o out")
    assert sorted(path.name for path in (here / "out").iterdir()) == ["a.png", "b.jpg", "c.png", "d.png", "e.png"]
    for path in (here / "out").iterdir():
        with Image.open(path) as out:
            assert out.size == (128, 96) and looks_like(out, coloured)
            assert dict(out.getexif()) == ({270: "A caption"} if path.stem in "abe" else {})


@pytest.mark.parametrize("shape", [(20, 36, 4), (8, 16), (300, 700), (9, 1030, 3)])
def test_jpeg_xl_keeps_16_bits(here, shape):
    samples = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
    (here / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(samples, lossless=True, effort=1))
    assert same(only(here / "a.jxl").pixels, samples if len(shape) == 2 else samples[..., :3])


def test_joined_pnm_files_are_not_cut_to_one_page(here):
    (here / "a.pgm").write_bytes(2 * (b"P5\n30 20\n255\n" + bytes(600)))
    with pytest.raises(DocsrError, match="several images"):
        pages(here / "a.pgm")


def test_a_sound_file_of_an_unread_kind_is_not_called_damaged(here, coloured):
    coloured.save("a.bmp")
    data = (here / "a.bmp").read_bytes()
    (here / "a.bmp").write_bytes(data[:30] + b"\5" + data[31:])
    (here / "a.tif").write_bytes(raw_tiff(bytes(64), {256: 8, 257: 8, 258: 1, 259: 34661, 262: 0}))
    for name in ("a.bmp", "a.tif"):
        with pytest.raises(DocsrError, match="docsr does not read"):
            pages(here / name)


def test_floating_point_tiff_is_refused(here):
    tifffile.imwrite(here / "a.tif", np.ones((8, 8), np.float32))
    with pytest.raises(DocsrError, match="floating-point"):
        pages(here / "a.tif")


def test_the_pixel_limit_is_checked_from_the_header(here, fast, printed):
    printed().save("huge.png")
    data = (here / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + data[24:29]
    (here / "huge.png").write_bytes(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])
    assert "10,000,000,000 pixels, over the limit" in fast("huge.png -o out.png", code=1).stderr


@pytest.mark.parametrize("layout", [{"rowsperstrip": 32}, {"tile": (32, 32)}])
@pytest.mark.parametrize("dtype", ["u1", "u2", "?"])
@pytest.mark.parametrize(("compression", "encode"), [("zlib", zlib.compress), ("lzw", imagecodecs.lzw_encode)])
def test_a_tiff_strip_or_tile_that_is_too_short_is_an_error(here, layout, dtype, compression, encode):
    short = iter([encode(bytes(range(100)))])
    tifffile.imwrite("a.tif", short, shape=(32, 32), dtype=dtype, compression=compression, metadata=None, **layout)
    with pytest.raises(DocsrError, match="damaged"):
        pages(here / "a.tif")


@pytest.mark.parametrize("end", [b"", bytes(40)])
def test_a_png_that_lacks_only_its_end_is_read(here, coloured, end):
    coloured.save("a.png")
    (here / "a.png").write_bytes((here / "a.png").read_bytes()[:-12] + end)
    assert same(only(here / "a.png").pixels, np.asarray(coloured))


@pytest.mark.parametrize("colours", [1, 3])
@pytest.mark.parametrize("extra", ["UNSPECIFIED", "UNASSALPHA"])
def test_only_an_alpha_channel_makes_a_jpeg_xl_transparent(here, deep, colours, extra):
    samples = deep[..., : colours + 1].copy()
    (here / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(samples, lossless=True, effort=1, extrasample=extra))
    page = only(here / "a.jxl")
    assert same(np.atleast_3d(page.pixels), samples[..., :colours])
    assert page.alpha is None if extra == "UNSPECIFIED" else same(page.alpha, samples[..., -1])


def in_srgb(page):
    """The colour of the page's last pixel, as a viewer shows it."""
    pixels = np.dstack([page.pixels] * 3) if page.channels == 1 else page.pixels
    image = Image.fromarray(pixels if page.bits == 8 else (pixels >> 8).astype(np.uint8))
    if page.icc:
        image = ImageCms.profileToProfile(image, io.BytesIO(page.icc), ImageCms.createProfile("sRGB"))
    return np.asarray(image, int)[-1, -1]


PAPER = np.full((64, 64, 3), (215, 180, 120), np.uint8)


@pytest.mark.parametrize("lossless", [True, False])
def test_a_jpeg_xl_with_a_profile_keeps_its_colours(here, lossless):
    icc = imagecodecs.cms_profile("adobergb")
    stored = imagecodecs.cms_transform(PAPER, imagecodecs.cms_profile("srgb"), icc)
    (here / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(stored, lossless=lossless, iccprofile=icc, effort=1))
    assert np.abs(in_srgb(only(here / "a.jxl")) - PAPER[0, 0]).max() < 4


@pytest.mark.parametrize("suffix", ["heic", "avif", "jxl", "png"])
@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (11, 13, (209, 182, 128), (215, 180, 120)),  # Display P3
        (9, 16, (148, 148, 148), (255, 255, 255)),  # white in PQ, at 203 cd/m2
        (9, 16, (108, 108, 108), (124, 124, 124)),  # a fifth of that
        (9, 18, (191, 191, 191), (255, 255, 255)),  # white in HLG
        (1, 8, (55, 55, 55), (128, 128, 128)),  # linear light
    ],
)
def test_colours_that_are_stated_by_code_points(here, suffix, primaries, transfer, stored, shown):
    path, pixels = here / f"a.{suffix}", np.full((64, 64, 3), stored, np.uint8)
    if suffix == "heic":
        stated = {"color_primaries": primaries, "transfer_characteristics": transfer}
        pillow_heif.from_bytes("RGB", (64, 64), pixels.tobytes()).save(path, quality=95, **stated)
    else:
        options = {"avif": {"level": 95, "speed": 10}, "jxl": {"lossless": True, "effort": 1}, "png": {}}[suffix]
        encode = getattr(imagecodecs, f"{suffix.replace('jxl', 'jpegxl')}_encode")
        path.write_bytes(encode(pixels, primaries=primaries, transfer=transfer, **options))
    assert np.abs(in_srgb(only(path)) - shown).max() < 5


def test_a_heic_starts_with_its_primary_image(here, printed):
    images = pillow_heif.HeifFile()
    for width in (64, 72, 80):
        images.add_from_pillow(printed(width, 64).convert("RGB"))
    images.save("a.heic", primary_index=1)
    assert [page.size[0] for page in pages(here / "a.heic")] == [72, 64, 80]
