"""What people wrote about a page is carried over, as an independent reader sees it; where it was taken is not."""

import pikepdf
import pytest
from PIL import Image, IptcImagePlugin, PngImagePlugin

from docsr_cli.files.reading import read_headers

CAPTION, DATE, AUTHOR, SOFTWARE, COPYRIGHT, EXIF, TAKEN, GPS = 270, 306, 315, 305, 33432, 0x8769, 36867, 0x8825
REMARK, UNICODE = 37510, b"UNICODE\0" + "Ж 12".encode("utf-16-be")
TEXTS = {CAPTION: "MS 12/3, f. 4", DATE: "1999:01:02 03:04:05", SOFTWARE: "Scan 2", COPYRIGHT: "Parish archive"}
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:tiff="http://ns.adobe.com/tiff/1.0/" e:GPSLatitude="51,30N" tiff:Orientation="1" xmp:Label="Ledger">
<xmp:Thumbnails>AAAA</xmp:Thumbnails><xmp:CreatorTool>Scan 2</xmp:CreatorTool>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def tagged(here, coloured):
    exif = Image.Exif()
    exif.update(
        TEXTS
        | {AUTHOR: "Zoë".encode(), EXIF: {TAKEN: "1998:07:06 05:04:03", REMARK: UNICODE}, GPS: {1: "N", 2: (51, 30, 0)}}
    )
    coloured.save("in.jpg", exif=exif, xmp=XMP, comment="A remark", dpi=(300, 300))


@pytest.mark.parametrize(
    ("suffix", "options"), [("jpg", ""), ("jpg", "--dpi 200"), ("png", ""), ("tif", ""), ("webp", ""), ("jp2", "")]
)
def test_metadata_survives_each_format(tagged, fast, suffix, options):
    fast(f"in.jpg -o between.{suffix} {options}")
    assert fast(f"in.jpg -o between.{suffix} {options}").records[0]["status"] == "skipped"
    fast(f"between.{suffix} -o out.jpg")
    for name in {"out.jpg", f"between.{suffix}"} - {"between.jp2"}:
        with Image.open(name) as out:
            exif, xmp = out.getexif(), out.info["xmp"]
            assert {tag: exif[tag] for tag in TEXTS} == TEXTS and exif[AUTHOR].encode("latin-1").decode() == "Zoë"
            assert exif.get_ifd(EXIF) == {TAKEN: "1998:07:06 05:04:03", REMARK: UNICODE} and GPS not in exif
            assert b"Ledger" in xmp and b">Scan 2<" in xmp
            assert not any(word in xmp for word in (b"GPS", b"Thumbnails", b"Orientation"))


def test_metadata_goes_into_a_pdf_and_out_again(tagged, here, fast):
    fast("in.jpg -o out.pdf")
    with pikepdf.open("out.pdf") as pdf:
        assert (pdf.docinfo.Author, pdf.docinfo.Subject) == ("Zoë", TEXTS[CAPTION])
        assert pdf.docinfo.CreationDate == "D:19980706050403" and pdf.open_metadata()["xmp:Label"] == "Ledger"
    assert read_headers(here / "out.pdf")[0].metadata.texts["Author"] == "Zoë"


def test_comments_and_png_texts_stay(tagged, fast, coloured):
    info = PngImagePlugin.PngInfo()
    texts = {"Software": "Scan 2", "Shelfmark": "Ж 12", "Comment": "A remark"}
    for keyword, text in texts.items():
        info.add_text(keyword, text)
    coloured.save("in.png", pnginfo=info)
    fast("in.jpg in.png -o out")
    assert Image.open("out/in.jpg").info["comment"] == b"A remark"
    assert Image.open("out/in.png").text.items() >= texts.items()


def test_each_tiff_page_keeps_its_own_description(here, fast, printed):
    second = printed()
    second.encoderinfo = {"description": "verso"}
    printed().save("in.tif", save_all=True, append_images=[second], description="recto")
    fast("in.tif -o out.tif")
    assert [header.metadata.texts["Description"] for header in read_headers(here / "out.tif")] == ["recto", "verso"]


def test_iptc_keeps_its_caption_and_not_its_city(here, fast, coloured):
    iptc = b"\x1c\2\x78\0\6Ledger\x1c\2\x5a\0\4York"
    body = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + len(iptc).to_bytes(4) + iptc
    coloured.save("in.jpg", extra=b"\xff\xed" + (len(body) + 2).to_bytes(2) + body)
    fast("in.jpg -o out.jpg")
    assert IptcImagePlugin.getiptcinfo(Image.open("out.jpg")) == {(2, 120): b"Ledger"}


@pytest.mark.parametrize(
    ("options", "what"),
    [
        ({"exif": b"Exif\0\0" + bytes(40)}, "EXIF"),
        ({"exif": b"Exif\0\0II*\0\x08\0\0\0\x09\0"}, "EXIF"),
        ({"xmp": b"<a"}, "XMP"),
    ],
)
def test_damaged_metadata_is_a_note(fast, coloured, options, what):
    coloured.save("in.jpg", **options)
    (record,) = fast("in.jpg -o out.jpg").records
    assert record["status"] == "done" and f"its {what} is damaged" in record["notes"][0]


def test_a_png_text_that_fails_its_checksum_is_a_note(here, fast, coloured):
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "Ledger")
    coloured.save("in.png", pnginfo=info)
    (here / "in.png").write_bytes((here / "in.png").read_bytes().replace(b"Ledger", b"Lodger"))
    assert "metadata is damaged" in fast("in.png -o out.png").records[0]["notes"][0]
