"""In a PDF the scans are replaced and all else stays, as an independent renderer sees it."""

import io
import zlib

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from docsr_cli.files import group4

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


def saved(image, plugin, **options):
    file = io.BytesIO()
    image.save(file, plugin, **options)
    return file.getvalue()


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
        for before, after in zip(shown("in.pdf"), shown("out.pdf"), strict=True):
            assert before[:2] == after[:2] and looks_like(before[2], after[2])
        return result

    return run


def test_every_coding_is_replaced(pdf, upscale, printed, coloured):
    grey, white = np.asarray(printed()), np.asarray(printed()) > 128
    rgb, fax = {"ColorSpace": Name.DeviceRGB}, {"Filter": Name.CCITTFaxDecode, "BitsPerComponent": 1}
    jpeg = {"Filter": Name.DCTDecode}
    palette = [Name.Indexed, Name.DeviceRGB, 1, pikepdf.String(b"\0\0\x80\xff\xff\0")]
    cases = [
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
        images = [page.Resources.XObject.Scan for page in out.pages]
        assert [(one.Width, one.Filter) for one in images] == [(128, Name(coding)) for _, _, coding in cases]


def test_group_3_is_replaced(pdf, upscale, printed):
    tiff = saved(Image.fromarray(np.asarray(printed()) <= 128), "TIFF", compression="group3")
    (length,) = Image.open(io.BytesIO(tiff)).tag_v2[279]
    coding = {"Filter": Name.CCITTFaxDecode, "DecodeParms": Dictionary(Columns=64, EndOfLine=True)}
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, tiff[8 : 8 + length], BitsPerComponent=1, **coding))
    upscale()
    assert widths("out.pdf") == [128]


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


def test_a_layered_scan_has_its_mask_upscaled(pdf, upscale, printed):
    letters = add_image(pdf, np.packbits(np.asarray(printed()) > 128, 1).tobytes(), ImageMask=True)
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, bytes(16 * 12), (16, 12), Mask=letters))
    upscale("--mode gray")
    with pikepdf.open("out.pdf") as out:
        mask = out.pages[0].Resources.XObject.Scan.Mask
        assert (mask.Width, mask.BitsPerComponent) == (128, 1)


def test_what_cannot_be_replaced_stays_and_is_reported(pdf, upscale, printed):
    add_page(pdf, FULL_PAGE, Scan=add_image(pdf, printed().tobytes(), Mask=[235, 235]))
    add_page(pdf, b"64 0 0 48 0 0 cm BI /W 2 /H 2 /CS /G /BPC 8 ID abcd EI")
    messages = upscale().stderr
    assert "exact colours" in messages and "inline" in messages and widths("out.pdf") == [64]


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


def test_a_text_layer_is_not_dropped_for_an_image_format(pdf, fast, printed):
    add_page(pdf, FULL_PAGE + HIDDEN_TEXT, Scan=add_image(pdf, printed().tobytes()))
    pdf.save("in.pdf")
    assert "write a PDF" in fast("in.pdf -o out.tif", code=1).stderr


def test_images_become_pages_of_their_own_size(here, fast, printed, coloured, looks_like):
    pages = [printed().point(lambda level: 255 * (level > 128)).convert("1"), coloured]
    pages[0].save('fax "é".tif', save_all=True, append_images=pages[1:], dpi=(72, 36))
    fast("--format pdf", 'fax "é".tif', "-o", 'to "é"')
    for page, (size, _, picture) in zip(pages, shown('to "é"/fax "é".pdf'), strict=True):
        assert size == (64, 96) and looks_like(picture, page)
