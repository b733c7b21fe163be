"""In a PDF the scans are replaced and all else stays, as an independent renderer sees it."""

import io
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from docsr_cli.errors import DocsrError
from docsr_cli.files import group4
from docsr_cli.files.reading import read_headers, read_page

FULL_PAGE = b"q 64 0 0 48 0 0 cm /Scan Do Q "
HIDDEN_TEXT = b"BT 3 Tr /F 8 Tf 5 20 Td (hidden words) Tj ET "
SHOWN_TEXT = b"BT /F 8 Tf 5 20 Td (shown words) Tj ET "


def add_image(pdf, data, size=(64, 48), **entries):
    usual = {} if "ImageMask" in entries else {"ColorSpace": Name.DeviceGray, "BitsPerComponent": 8}
    return pdf.make_stream(
        data, Type=Name.XObject, Subtype=Name.Image, Width=size[0], Height=size[1], **usual | entries
    )


def add_page(pdf, drawing, rotate=0, **images):
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    resources = Dictionary(XObject=Dictionary(**images), Font=Dictionary(F=font))
    page = Dictionary(Type=Name.Page, MediaBox=[0, 0, 64, 48], Rotate=rotate, Resources=resources)
    page.Contents = pdf.make_stream(drawing)
    pdf.pages.append(pikepdf.Page(page))
    return pdf.pages[-1].obj


def add_strips(pdf, grey, rows=7):
    """The drawing and its images. Each strip has its own clip, and a place that is rounded."""
    drawing, strips = b"", {}
    for top in range(0, 48, rows):
        strip = grey[top : top + rows]
        strips[f"S{top}"] = add_image(pdf, strip.tobytes(), strip.shape[::-1])
        place = 48 - top - len(strip) + 0.004, len(strip)
        drawing += b"q 0 %.3f 64 %d re W n 64 0 0 %d 0 %.3f cm /S%d Do Q " % (*place, *place[::-1], top)
    return drawing, strips


def add_layers(pdf, white, kind):
    """The drawing and its images: blue letters through a mask, on yellow paper."""
    rgb, bits = {"ColorSpace": Name.DeviceRGB}, np.packbits(white, 1)
    paper = add_image(pdf, bytes([250, 240, 180]) * 16 * 12, (16, 12), **rgb)
    letters = add_image(pdf, bits.tobytes(), white.shape[::-1], ImageMask=True)
    soft = add_image(pdf, (~bits).tobytes(), white.shape[::-1], BitsPerComponent=1)
    masks = {"mask": {"Mask": letters}, "soft mask": {"SMask": soft}}
    ink = add_image(pdf, bytes([0, 0, 102]), (1, 1), **rgb | masks[kind]) if kind in masks else letters
    return FULL_PAGE + b"q 0 0 .4 rg 64 0 0 48 0 0 cm /Ink Do Q ", {"Scan": paper, "Ink": ink}


def jbig2(white):
    """A page with one generic region, in the variant that is coded as Group 4."""
    height, width = white.shape
    page = struct.pack(">4IBH", width, height, 0, 0, 0, 0)
    region = struct.pack(">4I2B", width, height, 0, 0, 0, 1) + group4.encode(white)
    segments = enumerate(((48, page), (38, region)))
    return b"".join(struct.pack(">I3BI", number, kind, 0, 1, len(body)) + body for number, (kind, body) in segments)


def as_shown(path):
    return [read_page(header) for header in read_headers(path)]


def saved(image, plugin, **options):
    file = io.BytesIO()
    image.save(file, plugin, **options)
    return file.getvalue()


def untransformed(image):
    """RGB samples in a JPEG whose markers suggest YCbCr."""
    return saved(Image.frombytes("YCbCr", image.size, image.tobytes()), "JPEG", subsampling=0).replace(b"JFIF", b"none")


def shown(path):
    """Each page's size, text and picture."""
    with pypdfium2.PdfDocument(path) as pdf:
        return [(one.get_size(), one.get_textpage().get_text_range(), one.render(4).to_pil().copy()) for one in pdf]


def widths(path):
    with pikepdf.open(path) as pdf:
        return [int(one.Width) for page in pdf.pages for one in page.get_images().values()]


@pytest.fixture
def pdf():
    with pikepdf.new() as new:
        yield new


@pytest.fixture
def upscale(pdf, fast, looks_like):
    """Upscales `pdf`, and checks that it still shows the same pages."""

    def run(options="", **saving):
        pdf.save("in.pdf", **saving)
        result = fast(f"in.pdf -o out.pdf {options}")
        for index, (before, after) in enumerate(zip(shown("in.pdf"), shown("out.pdf"), strict=True)):
            assert before[:2] == after[:2] and looks_like(before[2], after[2]), f"page {index + 1}"
        return result

    return run


def test_every_coding_is_replaced(pdf, upscale, printed, coloured):
    grey, white = np.asarray(printed()), np.asarray(printed()) > 128
    rgb, fax = {"ColorSpace": Name.DeviceRGB}, {"Filter": Name.CCITTFaxDecode, "BitsPerComponent": 1}
    jpeg = {"Filter": Name.DCTDecode}
    palette = [Name.Indexed, Name.DeviceRGB, 1, pikepdf.String(b"\0\0\x80\xff\xff\0")]
    tint = Dictionary(FunctionType=2, Domain=[0, 1], C0=[1], C1=[0], N=1)
    cases = [
        ((~grey).tobytes(), {"ColorSpace": [Name.Separation, Name.Black, Name.DeviceGray, tint]}, "/FlateDecode"),
        (grey.tobytes(), {"ColorSpace": [Name.ICCBased, pdf.make_stream(b"no profile", N=1)]}, "/FlateDecode"),
        ((grey[:, ::2] & 0xF0 | grey[:, 1::2] >> 4).tobytes(), {"BitsPerComponent": 4}, "/FlateDecode"),
        (grey.tobytes(), {"Decode": [0.3, 0.9]}, "/FlateDecode"),
        (grey.tobytes(), {"Mask": [235, 235]}, "/FlateDecode"),
        (untransformed(coloured), rgb | jpeg | {"DecodeParms": Dictionary(ColorTransform=0)}, "/DCTDecode"),
        (jbig2(white), {"Filter": Name.JBIG2Decode, "BitsPerComponent": 1}, "/CCITTFaxDecode"),
        (zlib.compress(grey.tobytes()), {"Filter": Name.FlateDecode}, "/FlateDecode"),
        ((~grey).tobytes(), {"Decode": [1, 0]}, "/FlateDecode"),
        (np.repeat(np.asarray(coloured), 2).tobytes(), rgb | {"BitsPerComponent": 16}, "/FlateDecode"),
        (white.astype(np.uint8).tobytes(), {"ColorSpace": palette}, "/FlateDecode"),
        (saved(coloured, "JPEG2000"), rgb | {"Filter": Name.JPXDecode}, "/FlateDecode"),
        (saved(coloured, "JPEG"), rgb | jpeg, "/DCTDecode"),
        (
            saved(coloured.convert("CMYK"), "JPEG"),
            jpeg | {"ColorSpace": Name.DeviceCMYK, "Decode": [1, 0] * 4},
            "/DCTDecode",
        ),
        (group4.encode(white), fax | {"DecodeParms": Dictionary(K=-1, Columns=64)}, "/CCITTFaxDecode"),
        (group4.encode(~white), fax | {"DecodeParms": Dictionary(K=-1, Columns=64, BlackIs1=True)}, "/CCITTFaxDecode"),
        (np.packbits(~white, 1).tobytes(), {"ImageMask": True, "Decode": [1, 0]}, "/CCITTFaxDecode"),
        (bytes(grey.size), {"SMask": add_image(pdf, (~grey).tobytes())}, "/FlateDecode"),
    ]
    for data, entries, _ in cases:
        add_page(pdf, FULL_PAGE + HIDDEN_TEXT, Scan=add_image(pdf, data, **entries))
    assert [record["status"] for record in upscale().records] == ["done"] * len(cases)
    with pikepdf.open("out.pdf") as out:
        images = [one for page in out.pages for one in page.Resources.XObject.values()]
        assert [(one.Width, one.Filter) for one in images] == [(128, Name(coding)) for _, _, coding in cases]


def test_a_sheet_feeders_jpeg_is_cut_to_the_stated_height(pdf, here, printed):
    data = saved(printed(64, 80), "JPEG")
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, data, Filter=Name.DCTDecode))
    add_page(pdf, FULL_PAGE + b"1 g 0 0 1 1 re f", Scan=add_image(pdf, data, Filter=Name.DCTDecode))
    pdf.save("in.pdf", encryption=pikepdf.Encryption(owner="secret", user=""))
    for page in as_shown(here / "in.pdf"):
        assert np.array_equal(page.pixels[:47], np.asarray(Image.open(io.BytesIO(data)))[:47]) and page.size == (64, 48)


def test_group_3_is_replaced(pdf, upscale, printed):
    tiff = saved(Image.fromarray(np.asarray(printed()) <= 128), "TIFF", compression="group3")
    (length,) = Image.open(io.BytesIO(tiff)).tag_v2[279]
    coding = {"Filter": Name.CCITTFaxDecode, "DecodeParms": Dictionary(Columns=64, EndOfLine=True)}
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, tiff[8 : 8 + length], BitsPerComponent=1, **coding))
    upscale()
    assert widths("out.pdf") == [128]


@pytest.mark.parametrize("aligned", [False, True])
def test_fax_rows_without_end_of_line_codes(pdf, here, printed, aligned):
    white = np.asarray(printed()) > 128
    tiff = saved(Image.fromarray(~white), "TIFF", compression="tiff_ccitt" if aligned else "group3")
    code = tiff[8 : 8 + Image.open(io.BytesIO(tiff)).tag_v2[279][0]]
    bits = "".join(f"{byte:08b}" for byte in code).replace("" if aligned else "000000000001", "")
    coding = {"Filter": Name.CCITTFaxDecode, "DecodeParms": Dictionary(Columns=64, EncodedByteAlign=aligned)}
    add_page(
        pdf, FULL_PAGE, Scan=add_image(pdf, np.packbits(list(map(int, bits))).tobytes(), BitsPerComponent=1, **coding)
    )
    pdf.save("in.pdf")
    assert np.array_equal(as_shown(here / "in.pdf")[0].pixels, white)


def test_all_but_the_scans_stays(pdf, upscale, printed):
    scan = add_image(pdf, printed().tobytes())
    form = pdf.make_stream(b"/Scan Do", Subtype=Name.Form, BBox=[0, 0, 1, 1], Matrix=[64, 0, 0, 48, 0, 0])
    form.Resources = Dictionary(XObject=Dictionary(Scan=scan))
    add_page(pdf, b"/Form Do " + HIDDEN_TEXT, rotate=90, Form=form)
    add_page(pdf, SHOWN_TEXT + b"16 0 0 12 0 0 cm /Logo Do", Logo=add_image(pdf, printed().tobytes()))
    add_page(pdf, FULL_PAGE, Scan=scan)
    pdf.docinfo.Title = "Minutes"
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    locked = pikepdf.Encryption(owner="secret", user="", allow=pikepdf.Permissions(extract=False))
    records = upscale(encryption=locked, object_stream_mode=pikepdf.ObjectStreamMode.generate).records
    assert widths("out.pdf") == [128, 64, 128]
    assert "not a scanned page" in records[1]["notes"][0]
    with pikepdf.open("out.pdf", password="secret") as out:
        assert out.is_encrypted and not out.allow.extract and out.docinfo.Title == "Minutes"
        assert out.open_outline().root[0].title == "Second" and not out.check_pdf_syntax()


def test_an_encrypted_copy_is_skipped_next_time(pdf, upscale, fast, printed):
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed().tobytes()))
    upscale(encryption=pikepdf.Encryption(owner="secret", user=""))
    assert fast("in.pdf -o out.pdf").records[0]["status"] == "skipped"


@pytest.mark.parametrize("kind", ["mask", "soft mask", "stencil"])
def test_layers_are_restored_as_one_page(pdf, upscale, fast, printed, kind):
    white = np.asarray(printed(128, 96, type_size=24)) > 128
    drawing, layers = add_layers(pdf, white, kind)
    add_page(pdf, drawing + HIDDEN_TEXT, **layers)
    upscale()
    assert read_headers(Path("out.pdf"))[0].size == (256, 192)
    for name in ("bilevel.pdf", "bilevel.tif"):
        fast(f"in.pdf -o {name} --mode bilevel")
        (page,) = as_shown(Path(name))
        paper = page.pixels.reshape(96, 2, 128, 2).mean((1, 3))
        assert page.bits == 1 and np.mean(np.abs(paper - white) > 0.5) < 0.005 and np.mean(~white) > 0.1


@pytest.mark.parametrize("suffix", ["pdf", "png"])
def test_layered_letters_are_as_smooth_as_those_of_a_1_bit_page(pdf, docsr, printed, suffix):
    white = np.asarray(printed(128, 96, type_size=24)) > 128
    white[:14] = True
    drawing, layers = add_layers(pdf, white, "mask")
    add_page(pdf, drawing, **layers)
    pdf.save("in.pdf")
    Image.fromarray(white).save("alone.png")
    docsr(f"upscale-single in.pdf -o out.{suffix}")
    docsr("upscale-single alone.png -o letters.png")
    letters, (page,) = np.asarray(Image.open("letters.png")), as_shown(Path(f"out.{suffix}"))
    steps = white.repeat(2, 0).repeat(2, 1)
    assert np.mean((page.pixels[..., 0] > 125) != letters) < 0.4 * np.mean(steps != letters)


@pytest.mark.parametrize("in_form", [False, True])
def test_strips_give_the_same_pixels_as_the_uncut_page(pdf, upscale, printed, in_form):
    drawing, strips = add_strips(pdf, np.asarray(printed()))
    drawing = b"1 g 0 0 64 48 re f 0 g " + drawing
    if in_form:
        form = pdf.make_stream(drawing, Subtype=Name.Form, BBox=[0, 0, 64, 48], Matrix=[2, 0, 0, 2, 0, 0])
        form.Resources = Dictionary(XObject=Dictionary(**strips))
        drawing, strips = b"q .5 0 0 .5 0 0 cm /Form Do Q ", {"Form": form}
    add_page(pdf, drawing + SHOWN_TEXT, **strips)
    add_page(pdf, FULL_PAGE + SHOWN_TEXT, Scan=add_image(pdf, printed().tobytes()))
    upscale()
    joined, uncut = (read_page(header).pixels for header in read_headers(Path("out.pdf"), in_place=True))
    assert np.array_equal(joined, uncut) and widths("out.pdf") == [128, 128]


def test_an_inline_scan_is_replaced(pdf, upscale, printed):
    add_page(
        pdf, b"64 0 0 48 0 0 cm BI /W 64 /H 48 /CS /G /BPC 8 /F /AHx ID %s> EI" % printed().tobytes().hex().encode()
    )
    upscale()
    assert widths("out.pdf") == [128]


def test_scans_beside_a_caption_are_replaced_and_illustrations_stay(pdf, upscale, printed):
    two = b"q 24 0 0 18 0 30 cm /A Do Q q 24 0 0 18 30 30 cm /B Do Q q 4 0 0 3 60 0 cm /Logo Do Q "
    for text in (SHOWN_TEXT, SHOWN_TEXT * 30):
        add_page(pdf, two + text, **{name: add_image(pdf, printed().tobytes()) for name in ("A", "B", "Logo")})
    upscale()
    assert sorted(widths("out.pdf")[:3]) == [64, 128, 128] and widths("out.pdf")[3:] == [64] * 3


def test_stamps_on_a_scan_do_not_make_it_a_layered_page(pdf, upscale, printed):
    bits = np.packbits(np.asarray(printed()) > 128, 1).tobytes()
    stamps = b"q 16 0 0 12 48 36 cm /A Do Q q 16 0 0 12 0 0 cm /B Do Q"
    images = {name: add_image(pdf, bits, ImageMask=True) for name in "AB"}
    add_page(pdf, FULL_PAGE + stamps, Scan=add_image(pdf, printed().tobytes()), **images)
    upscale()
    assert [header.size for header in read_headers(Path("out.pdf"), in_place=True)] == [(128, 96)] * 3
    assert read_headers(Path("in.pdf"))[0].dpi == (288, 288)


def test_a_picture_among_the_layers_is_part_of_the_page(pdf, fast, printed, coloured):
    drawing, layers = add_layers(pdf, np.asarray(printed(256, 192)) > 128, "stencil")
    picture = add_image(pdf, coloured.reduce(2).tobytes(), (32, 24), ColorSpace=Name.DeviceRGB)
    add_page(pdf, drawing + b"16 0 0 12 40 30 cm /Picture Do", Picture=picture, **layers)
    pdf.save("in.pdf")
    fast("in.pdf -o out.pdf --mode bilevel")
    assert widths("out.pdf") == [512] and as_shown(Path("out.pdf"))[0].bits == 1


def test_text_under_a_see_through_image_stays_text(pdf, upscale, printed):
    add_page(pdf, SHOWN_TEXT + FULL_PAGE, Scan=add_image(pdf, printed().tobytes(), Mask=[235, 235]))
    assert "lies over text" in upscale().stderr and widths("out.pdf") == [64]


def test_a_layer_that_is_switched_off_stays_off(pdf, upscale, printed):
    layer = pdf.make_indirect(Dictionary(Type=Name.OCG, Name="Old"))
    pdf.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(OFF=[layer]))
    drawing, strips = add_strips(pdf, np.asarray(printed()))
    add_page(pdf, drawing + FULL_PAGE, Scan=add_image(pdf, bytes(64 * 48), OC=layer), **strips)
    upscale()
    assert (
        sorted(widths("out.pdf")) == [64, 128] and as_shown(Path("in.pdf"))[0].pixels.tobytes() == printed().tobytes()
    )


@pytest.mark.parametrize("kind", ["JPEG", "Flate", "JPEG 2000", "JBIG2", "Group 4"])
@pytest.mark.parametrize("layered", [False, True])
def test_an_image_that_has_lost_pixels_is_an_error(pdf, printed, here, kind, layered):
    scan = printed(200, 200)
    data, entries = {
        "JPEG": (saved(scan, "JPEG"), {"Filter": Name.DCTDecode}),
        "Flate": (zlib.compress(scan.tobytes()), {"Filter": Name.FlateDecode}),
        "JPEG 2000": (saved(scan, "JPEG2000"), {"Filter": Name.JPXDecode}),
        "JBIG2": (jbig2(np.asarray(scan) > 128), {"Filter": Name.JBIG2Decode, "BitsPerComponent": 1}),
        "Group 4": (
            group4.encode(np.asarray(scan) > 128),
            {"Filter": Name.CCITTFaxDecode, "BitsPerComponent": 1, "DecodeParms": Dictionary(K=-1, Columns=200)},
        ),
    }[kind]
    cut = add_image(pdf, data[: len(data) // 2] + data[-2:], (200, 200), **entries)
    drawing, layers = add_layers(pdf, np.asarray(scan) > 128, "stencil") if layered else (FULL_PAGE, {})
    add_page(pdf, drawing, **layers | {"Scan": cut})
    pdf.save("in.pdf")
    with pytest.raises(DocsrError, match="damaged"):
        as_shown(here / "in.pdf")


@pytest.mark.parametrize("loss", ["image", "content", "inline"])
def test_a_page_that_has_lost_its_scan_is_not_taken_for_blank(pdf, fast, printed, loss):
    data = saved(printed(), "JPEG")
    inline = b"64 0 0 48 0 0 cm BI /W 64 /H 48 /CS /G /BPC 8 /F [/AHx /DCT] ID %s> EI" % data[:-300].hex().encode()
    page = add_page(pdf, inline if loss == "inline" else FULL_PAGE)
    if loss == "content":
        page.Contents.write(bytes(40), filter=Name.FlateDecode)
    pdf.save("in.pdf", compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
    for name in ("out.pdf", "out.png"):
        assert "damaged" in fast(f"in.pdf -o {name}", code=1).stderr


def test_trailing_zeros_and_a_name_that_is_not_utf_8(pdf, fast, printed):
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed().tobytes()))
    file, name = io.BytesIO(), "caf\udce9" if os.name == "posix" else "café"
    pdf.save(file)
    Path(f"{name}.pdf").write_bytes(file.getvalue() + bytes(200_000))
    fast(f"{name}.pdf -o {name}/")
    assert read_headers(Path(name, f"{name}.pdf"))[0].size == (128, 96)


@pytest.mark.parametrize("encryption", [None, pikepdf.Encryption(owner="secret", user="")])
@pytest.mark.parametrize(("pages", "count"), [("2", 1), ("3", 1), ("2-3", 2)])
def test_chosen_pages_leave_the_others_images_behind(pdf, fast, printed, pages, count, encryption):
    drawing, strips = add_strips(pdf, np.asarray(printed()))
    images = strips | {name: add_image(pdf, printed().tobytes()) for name in ("Secret", "Scan")}
    for content in (FULL_PAGE.replace(b"Scan", b"Secret"), FULL_PAGE, drawing):
        add_page(pdf, content + HIDDEN_TEXT, **images)
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("First", 0))
    pdf.docinfo.Title = "Minutes"
    pdf.save("in.pdf", encryption=encryption)
    fast(f"in.pdf -o out.pdf --pages {pages}")
    with pikepdf.open("out.pdf") as out:
        assert [one.Width for one in out.objects if isinstance(one, pikepdf.Stream) and "/Width" in one] == [
            128
        ] * count
        assert (out.docinfo.Title, out.is_encrypted) == ("Minutes", bool(encryption))
    assert [text for _, text, _ in shown("out.pdf")] == ["hidden words"] * count


@pytest.mark.posix  # it replaces a file that is open
def test_a_file_is_opened_once_for_all_its_pages(pdf, here, printed, monkeypatch):
    for seed in range(5):
        add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed(seed=seed).tobytes()))
    pdf.save("in.pdf")
    calls, real = [], pikepdf.open
    monkeypatch.setattr(pikepdf, "open", lambda file: calls.append(file) or real(file))
    assert len(as_shown(here / "in.pdf")) == 5 and len(calls) == 1
    del pdf.pages[0]
    pdf.save("in.pdf")
    assert as_shown(here / "in.pdf")[0].pixels.tobytes() == printed(seed=1).tobytes()


def test_dpi_is_measured_on_the_page(pdf, upscale, printed):
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed().tobytes()))
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, saved(printed(256, 192), "JPEG"), (256, 192), Filter=Name.DCTDecode))
    upscale("--dpi 180")
    with pikepdf.open("in.pdf") as before, pikepdf.open("out.pdf") as after:
        assert after.pages[0].Resources.XObject.Scan.Width == 160
        assert len({one.pages[1].Resources.XObject.Scan.read_raw_bytes() for one in (before, after)}) == 1


def test_a_jpeg_grows_no_faster_than_its_pixels(pdf, upscale, here, printed):
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, saved(printed(256, 192), "JPEG"), (256, 192), Filter=Name.DCTDecode))
    upscale()
    assert (here / "out.pdf").stat().st_size <= 4 * (here / "in.pdf").stat().st_size


def test_a_signed_pdf_gives_an_unsigned_copy(pdf, upscale, printed):
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed().tobytes()))
    field = Dictionary(FT=Name.Sig, T="signer", V=Dictionary(ByteRange=[0, 1, 2, 3], Contents="00"))
    pdf.Root.AcroForm = Dictionary(Fields=[pdf.make_indirect(field)], SigFlags=3)
    assert "unsigned" in upscale().stderr
    with pikepdf.open("out.pdf") as out:
        assert "/V" not in out.Root.AcroForm.Fields[0]


def test_a_password_is_asked_for_by_name(pdf, fast):
    add_page(pdf, SHOWN_TEXT)
    pdf.save("in.pdf", encryption=pikepdf.Encryption(owner="a", user="b"))
    assert "in.pdf: the PDF needs a password" in fast("in.pdf -o out.pdf", code=1).stderr


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", [b"64 0 0 48 0 0", b"0 48 64 0 0 0"])
def test_a_plain_scan_comes_out_as_the_page_is_shown(pdf, fast, printed, looks_like, rotate, matrix):
    add_page(pdf, matrix + b" cm /Scan Do", rotate, Scan=add_image(pdf, printed().tobytes()))
    pdf.save("in.pdf")
    fast("in.pdf -o out.png")
    with Image.open("out.png") as out:
        assert looks_like(out, shown("in.pdf")[0][2])


@pytest.mark.parametrize("rotate", [0, 90])
@pytest.mark.parametrize(
    ("before", "entries"),
    [
        (b"", {"/CropBox": [8, 10, 48, 48]}),
        (b"", {"/MediaBox": [80, 60, -8, -12]}),
        (b"0 20 30 28 re W n ", {}),
        (b"0 0 m 64 48 l 0 48 l W n ", {}),
        (b"1 0 0 rg 0 0 64 48 re f .5 0 0 .5 4 4 cm ", {}),
        (b".98 .2 -.2 .98 4 -4 cm ", {}),
        (b"/Faint gs ", {}),
        (b"", {"/Annots": [Dictionary(Subtype=Name.Square, Rect=[30, 5, 60, 40], IC=[0, 0, 1], F=4)]}),
    ],
    ids=["crop", "margins", "clip", "triangle", "fill", "skew", "faint", "annotation"],
)
def test_an_image_output_is_what_a_viewer_shows(pdf, here, printed, looks_like, rotate, before, entries):
    page = add_page(pdf, before + FULL_PAGE, rotate, Scan=add_image(pdf, printed().tobytes()))
    page.Resources.ExtGState = Dictionary(Faint=Dictionary(ca=0.3))
    for key, value in entries.items():
        page[key] = value
    pdf.save("in.pdf")
    (read,), ((size, _, picture),) = as_shown(here / "in.pdf"), shown("in.pdf")
    assert [72 * side / dpi for side, dpi in zip(read.size, read.dpi, strict=True)] == pytest.approx(size, abs=0.6)
    tolerance = 6 if before.startswith(b".98") else 2  # PDFium places a turned image only to the nearest pixel
    assert looks_like(Image.fromarray(read.pixels).resize(picture.size, Image.NEAREST), picture, tolerance)


def test_every_page_goes_to_a_tiff_with_a_note_for_lost_text(pdf, fast, printed):
    add_page(pdf, FULL_PAGE + HIDDEN_TEXT, Scan=add_image(pdf, printed(128, 96).tobytes(), (128, 96)))
    add_page(pdf, b"")
    add_page(pdf, SHOWN_TEXT)
    pdf.save("in.pdf")
    assert ["searched" in str(record) for record in fast("in.pdf -o out.tif").records] == [True, False, True]
    pages = as_shown(Path("out.tif"))
    assert [(page.size, page.dpi, page.pixels.min() > 250) for page in pages] == [
        ((256, 192), (288, 288), is_blank) for is_blank in (False, True, False)
    ]


@pytest.mark.posix
def test_images_become_pages_of_their_own_size(here, fast, printed, coloured, looks_like):
    pages = [printed().point(lambda level: 255 * (level > 128)).convert("1"), coloured]
    pages[0].save('fax "é".tif', save_all=True, append_images=pages[1:], dpi=(72, 36))
    fast("--format pdf", 'fax "é".tif', "-o", 'to "é"')
    for page, (size, _, picture) in zip(pages, shown('to "é"/fax "é".pdf'), strict=True):
        assert size == (64, 96) and looks_like(picture, page)


@pytest.mark.parametrize("asks", [True, False])
@pytest.mark.parametrize("has_parent", [True, False])
def test_a_filled_in_field_shows_in_an_image(pdf, here, asks, has_parent):
    page = add_page(pdf, FULL_PAGE, Scan=add_image(pdf, bytes([240]) * 64 * 48))
    widget = pdf.make_indirect(Dictionary(Type=Name.Annot, Subtype=Name.Widget, Rect=[2, 2, 62, 22], F=4, P=page))
    field = pdf.make_indirect(Dictionary(Kids=[widget])) if has_parent else widget
    field.FT, field.T, field.V, page.Annots = Name.Tx, "amount", "91,500", [widget]
    if has_parent:
        widget.Parent = field
    defaults = {"DA": "/F 14 Tf 0 g", "DR": Dictionary(Font=page.Resources.Font)}
    pdf.Root.AcroForm = Dictionary(Fields=[field], NeedAppearances=asks, **defaults)
    pdf.save("in.pdf")
    pixels = as_shown(here / "in.pdf")[0].pixels
    assert (pixels[26:] < 128).sum() > 60 and (pixels[:24] == 240).all()


@pytest.mark.parametrize(
    ("policy", "states", "is_shown"),
    [
        ("AnyOn", "01", True),
        ("AnyOn", "00", False),
        ("AllOn", "01", False),
        ("AllOn", "11", True),
        ("AnyOff", "01", True),
        ("AnyOff", "11", False),
        ("AllOff", "00", True),
        ("AllOff", "01", False),
        ("first and not second", "10", True),
        ("first and not second", "11", False),
    ],
)
def test_optional_content_follows_its_policy(pdf, here, printed, policy, states, is_shown):
    groups = [pdf.make_indirect(Dictionary(Type=Name.OCG, Name=f"layer {state}")) for state in states]
    off = [group for group, state in zip(groups, states, strict=True) if state == "0"]
    pdf.Root.OCProperties = Dictionary(OCGs=groups, D=Dictionary(OFF=off))
    rule = {"VE": [Name.And, groups[0], [Name.Not, groups[1]]]} if " " in policy else {"P": Name(f"/{policy}")}
    membership = Dictionary(Type=Name.OCMD, OCGs=groups, **rule)
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed().tobytes(), OC=membership))
    pdf.save("in.pdf")
    assert (np.asarray(shown("in.pdf")[0][2]).min() < 128) == is_shown
    assert (read_headers(here / "in.pdf", in_place=True)[0].problem is None) == is_shown


@pytest.mark.parametrize(("state", "flags", "is_shown"), [("/Yes", 4, True), ("/Off", 4, False), ("/Yes", 2, False)])
def test_a_ticked_box_shows_in_an_image_unless_it_is_hidden(pdf, here, state, flags, is_shown):
    page = add_page(pdf, FULL_PAGE, Scan=add_image(pdf, bytes([240]) * 64 * 48))
    looks = {"/Yes": b"0 0 9 9 re f", "/Off": b""}
    drawn = {name: pdf.make_stream(one, Subtype=Name.Form, BBox=[0, 0, 9, 9]) for name, one in looks.items()}
    box = Dictionary(Subtype=Name.Widget, FT=Name.Btn, T="paid", Rect=[2, 2, 11, 11], F=flags, AP=Dictionary(N=drawn))
    box.V = box.AS = Name(state)
    page.Annots = [pdf.make_indirect(box)]
    pdf.Root.AcroForm = Dictionary(Fields=page.Annots)
    pdf.save("in.pdf")
    assert (as_shown(here / "in.pdf")[0].pixels < 128).sum() == 81 * is_shown


@pytest.mark.parametrize(("count", "has_large_one"), [(48, False), (6, True)])
def test_many_small_images_are_all_restored(pdf, upscale, printed, looks_like, count, has_large_one):
    word = printed().crop((0, 12, 16, 20))
    images = {f"W{number}": add_image(pdf, word.tobytes(), word.size) for number in range(count)}
    drawing = b"".join(b"q 7 0 0 3.5 %d %d cm /W%d Do Q " % (n % 8 * 8, n // 8 * 5, n) for n in range(count))
    if has_large_one:
        images["Large"], drawing = add_image(pdf, printed().tobytes()), drawing + b"32 0 0 24 8 20 cm /Large Do"
    add_page(pdf, drawing, **images)
    upscale()
    with pikepdf.open("out.pdf") as out:
        assert min(image.Width for image in out.pages[0].Resources.XObject.values()) >= 32
    assert looks_like(shown("out.pdf")[0][2], shown("in.pdf")[0][2])
