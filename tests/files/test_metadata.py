"""What people wrote about a page is carried over, as an independent reader sees it; where it was taken is not."""

import struct

import pikepdf
import pytest
import tifffile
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
            remark = b"UNICODE\0" + "Ж 12".encode("utf-16-le" if exif.endian == "<" else "utf-16-be")
            assert exif.get_ifd(EXIF) == {TAKEN: "1998:07:06 05:04:03", REMARK: remark} and GPS not in exif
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


def directory(*entries):
    return struct.pack("<H", len(entries)) + b"".join(struct.pack("<HHII", *entry) for entry in entries) + bytes(4)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
def test_exif_values_that_share_their_bytes_are_all_kept(here, fast, coloured, suffix):
    first = directory((DATE, 2, 20, 62), (AUTHOR, 2, 21, 82), (COPYRIGHT, 2, 21, 82), (EXIF, 4, 1, 104))
    values = b"2020:01:02 03:04:05\0County Record Office\0\0"
    coloured.save("in.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + first + values + directory((TAKEN, 2, 20, 62)))
    assert "notes" not in fast(f"in.jpg -o out.{suffix}").records[0]
    with Image.open(f"out.{suffix}") as out:
        exif = out.getexif()
        assert exif[AUTHOR] == exif[COPYRIGHT] == "County Record Office"
        assert exif[DATE] == exif.get_ifd(EXIF)[TAKEN] == "2020:01:02 03:04:05"


def test_exif_texts_keep_their_types_and_letters(here, fast, coloured):
    comment, owner = b"UNICODE\0" + "Grüße".encode("utf-16-le"), "José Müller\0".encode()
    details = directory((REMARK, 7, len(comment), 56), (0xA430, 2, len(owner), 56 + len(comment)))
    coloured.save("in.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + directory((EXIF, 4, 1, 26)) + details + comment + owner)
    fast("in.jpg -o out.tif")
    data = (here / "out.tif").read_bytes()
    assert struct.pack("<HHI", REMARK, 7, len(comment)) in data and comment in data
    assert tifffile.TiffFile("out.tif").pages[0].tags["ExifTag"].value["CameraOwnerName"] == "José Müller"


@pytest.mark.parametrize(
    ("written", "in_tiff", "in_pdf"),
    [
        ("Tue, 14 Mar 2023 09:26:53 +0100", "2023:03:14 09:26:53", "D:20230314092653+01'00"),
        ("2023-03-14T09:26:53", "2023:03:14 09:26:53", "D:20230314092653"),
        ("14 March 2023", "2023:03:14 00:00:00", "D:20230314000000"),
        ("Spring", None, ""),
    ],
)
def test_a_date_is_written_as_each_format_requires(fast, coloured, written, in_tiff, in_pdf):
    info = PngImagePlugin.PngInfo()
    info.add_text("Creation Time", written)
    coloured.save("in.png", pnginfo=info)
    assert ("its date, 'Spring'" in fast("in.png -o out.tif").stderr) == (in_tiff is None)
    fast("in.png -o out.pdf")
    with Image.open("out.tif") as tiff, pikepdf.open("out.pdf") as pdf:
        assert (tiff.tag_v2.get(DATE), str(pdf.docinfo.get("/CreationDate", "")).rstrip("'")) == (in_tiff, in_pdf)
