"""The text layer, as PDFium and Poppler find it. The words are given, so no engine runs."""

import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name, pdfa
from PIL import Image

from docsr_cli.text.words import WORD, PageText, Word

LINES = [
    "L'été où Ærø brûlait déjà, Žižka",
    "illimitably swam WOMMOW 12,50 €",
    "扫描的文件可以搜索𠮷",
    "<b>a&b</b> (c\\d)",
]
WIDTH, HEIGHT = 300, 200  # pixels and points


def lay_out(lines, degrees=0):
    """Letters of uneven width, turned anticlockwise about the page's middle."""
    turn = np.exp(-1j * np.radians(degrees))

    def word(found, line, row):
        left, right = (
            sum(3.5 if one in "il'" else 5 if one < "⺀" else 10 for one in line[:at]) for at in found.span()
        )
        corners = np.array([left, right, right + 10j, left + 10j]) - 80 + 1j * (16 * row - 30)
        return Word(found[0], 0.9, tuple((0.5 + z.real / WIDTH, 0.5 + z.imag / HEIGHT) for z in corners * turn))

    rows = (tuple(word(found, line, row) for found in WORD.finditer(line)) for row, line in enumerate(lines))
    return PageText((tuple(rows),), 0.9)


@pytest.fixture
def reads(monkeypatch, here):
    """Sets what the engine finds on every page."""
    return lambda text: monkeypatch.setattr("docsr_cli.batch.page.read_words", lambda *arguments: text)


@pytest.fixture
def ocr(fast, reads):
    reads(lay_out(LINES))
    return lambda line, code=0: fast(f"--dpi 50 --ocr eng {line}", code=code)


def write_scan(*pages, flavour=None):
    """a.pdf, with a page of one image for each dictionary: `cm`, `before`, `after`, and entries of the page."""
    with pikepdf.new() as pdf:
        grey = {"Subtype": Name.Image, "ColorSpace": Name.DeviceGray, "BitsPerComponent": 8}
        image = pdf.make_stream(
            (b"\xf0" * 95 + b"\x10" * 5) * (WIDTH * HEIGHT // 100),
            Type=Name.XObject,
            Width=WIDTH,
            Height=HEIGHT,
            **grey,
        )
        font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
        for entries in map(dict, pages or [{}]):
            page = pdf.add_blank_page(page_size=(WIDTH, HEIGHT))
            drawing = f"q {entries.pop('cm', '300 0 0 200 0 0')} cm /Im Do Q"
            page.Contents = pdf.make_stream(
                f"{entries.pop('before', '')} {drawing} {entries.pop('after', '')}".encode()
            )
            page.Resources = Dictionary(XObject=Dictionary(Im=image), **{} if flavour else {"Font": Dictionary(F=font)})
            page.obj.update({f"/{key}": value for key, value in entries.items()})
        pdfa.save(pdf, "a.pdf", flavour) if flavour else pdf.save("a.pdf")


def by_pdfium(number=0):
    return pypdfium2.PdfDocument("b.pdf")[number].get_textpage().get_text_range().splitlines()


def by_poppler(*options):
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed")
    return subprocess.check_output(["pdftotext", *options, "b.pdf", "-"], encoding="utf-8")


def verdict(flavour):
    with pikepdf.open("b.pdf") as pdf:
        del pdf.trailer["/Docsr"]
        return pdf.open_metadata().pdfa_status, pdfa.check(pdf, flavour).verdict


@pytest.mark.parametrize("degrees", [0, 2, -7, 30, 90, 92, 180, 177, 270])
def test_pdfium_finds_the_lines_however_they_lie_and_shows_nothing(ocr, reads, degrees):
    write_scan()
    reads(lay_out(LINES, degrees))
    ocr("a.pdf -o b.pdf")
    found = " ".join(by_pdfium())
    assert WORD.findall(found) == WORD.findall(" ".join(LINES))
    assert degrees in (-7, 92) or all(line in found for line in LINES)
    assert np.array_equal(*(pypdfium2.PdfDocument(name)[0].render().to_pil() for name in ("a.pdf", "b.pdf")))


@pytest.mark.parametrize("degrees", [0, 3, -3, -7, 90, 180, 268])
def test_poppler_finds_whole_words_and_lines(ocr, reads, degrees):
    write_scan()
    reads(lay_out(LINES, degrees))
    ocr("a.pdf -o b.pdf")
    assert sorted(WORD.findall(by_poppler())) == sorted(WORD.findall(" ".join(LINES)))
    assert degrees == -7 or set(LINES) <= set(by_poppler().splitlines())


@pytest.mark.parametrize(
    "page",
    [
        {},
        {"Rotate": 90, "MediaBox": [0, 0, 200, 300], "cm": "0 300 -200 0 200 0"},
        {"Rotate": 270, "MediaBox": [0, 0, 200, 300], "cm": "200 0 0 300 0 0"},
        {"cm": "300 0 0 -200 0 200"},
        {"MediaBox": [50, 70, 350, 270], "before": "2 0 0 2 50 70 cm", "cm": "150 0 0 100 0 0"},
    ],
)
def test_words_lie_where_they_were_read_on_the_page_as_it_is_shown(ocr, page):
    write_scan(page)
    ocr("a.pdf -o b.pdf")
    box = re.search(r'xMin="(.*)" yMin="(.*)" xMax="(.*)" yMax="(.*)">swam', by_poppler("-bbox")).groups()
    swam = next(word for word in lay_out(LINES).words if word.text == "swam")
    assert np.float64(box) == pytest.approx(np.multiply(swam.corners[::2], (WIDTH, HEIGHT)).ravel(), abs=0.1)


def test_right_to_left_text_is_found_in_its_order(ocr, reads):
    write_scan()
    (first, second), *_ = lay_out(["abcd efgh"]).blocks[0]
    reads(PageText((((Word("שלום", 1, second.corners), Word("עולם", 1, first.corners)),),), 1))
    ocr("a.pdf -o b.pdf")
    assert "שלום" in by_pdfium()[0]
    assert "שלום עולם" in by_poppler()


def test_each_half_of_a_spread_has_its_own_words(ocr, reads):
    write_scan({"CropBox": [0, 0, 120, 200]}, {"CropBox": [120, 0, 300, 200]})
    reads(lay_out(["left page right page too"]))
    records = ocr("a.pdf -o b.pdf --text txt").records
    assert [by_pdfium(0), by_pdfium(1)] == [["left page"], ["right page too"]]
    assert [record["words"] for record in records] == [2, 3]
    assert Path("b.txt").read_text() == "left page\n\fright page too\n"


def test_visible_text_stays_and_is_not_doubled(ocr, reads):
    write_scan({"after": "BT /F 9 Tf 70 122 Td (Total) Tj 30 0 Td (PAID) Tj 100 -100 Td (ACME-0123) Tj ET"})
    reads(lay_out(["Total owed"]))
    ocr("a.pdf -o b.pdf --text txt")
    for text in " ".join(by_pdfium()), Path("b.txt").read_text():
        assert sorted(text.split()) == ["ACME-0123", "PAID", "Total", "owed"]


def test_what_is_blacked_out_does_not_become_searchable(ocr, reads):
    square = Dictionary(Subtype=Name.Square, Rect=[90, 118, 122, 132], IC=[0, 0, 0])
    write_scan({"after": "90 118 32 14 re f"}, {"Annots": [square]}, {"after": "90 118 32 14 re S"})
    reads(lay_out(["Name secret here"]))
    ocr("a.pdf -o b.pdf")
    assert ["secret" in by_pdfium(page)[0] for page in range(3)] == [False, False, True]


@pytest.mark.parametrize(
    "old", [{"after": "BT 3 Tr /F 9 Tf 70 122 Td (0ld) Tj ET"}, {"before": "BT /F 9 Tf 9 9 Td (0ld) Tj ET"}]
)
def test_old_text_stays_with_a_note_unless_it_is_redone(ocr, reads, old):
    write_scan(old, {})
    reads(lay_out(["new"]))
    assert "--redo-ocr" in ocr("a.pdf -o b.pdf --text txt").records[0]["notes"][-1]
    assert (by_pdfium(0), by_pdfium(1), Path("b.txt").read_text()) == (["0ld"], ["new"], "0ld\n\fnew\n")
    ocr("a.pdf -o b.pdf --redo-ocr")
    assert by_pdfium(0) == by_pdfium(1) == ["new"]


def test_redone_text_takes_its_font_along_so_that_the_file_can_be_pdfa(ocr):
    write_scan({"after": "BT 3 Tr /F 9 Tf 70 122 Td (0ld) Tj ET"})
    ocr("a.pdf -o b.pdf --redo-ocr --pdfa")
    assert verdict("2b") == ("2B", "pass")


@pytest.mark.parametrize("options", ["", "--compact"])
def test_pdfa_is_valid_and_the_same_each_time(ocr, here, printed, options):
    printed(WIDTH, HEIGHT).convert("RGB").save("a.jpg", dpi=(100, 100))
    ocr(f"a.jpg -o b.pdf --pdfa {options}")
    first = (here / "b.pdf").read_bytes()
    assert verdict("2b") == ("2B", "pass")
    assert ocr(f"a.jpg -o b.pdf --pdfa {options}").records[0]["status"] == "skipped"
    ocr(f"a.jpg -o b.pdf --pdfa {options} --overwrite")
    assert (here / "b.pdf").read_bytes() == first


def test_a_file_that_cannot_be_pdfa_fails_with_the_cause(ocr, here):
    write_scan({"after": "BT /F 9 Tf 9 9 Td (ACME-0123) Tj ET"})
    assert "embedded" in ocr("a.pdf -o b.pdf --pdfa", code=1).records[0]["error"]
    with pikepdf.open("a.pdf") as pdf:
        pdf.save("locked.pdf", encryption=pikepdf.Encryption(owner="secret", user=""))
    assert "encrypted" in ocr("locked.pdf -o b.pdf --pdfa", code=1).records[0]["error"]
    assert not (here / "b.pdf").exists()


@pytest.mark.parametrize("options", ["", "--compact"])
def test_a_pdfa_input_stays_valid(ocr, here, options):
    write_scan(flavour="1b")
    ocr(f"a.pdf -o b.pdf {options}")
    assert verdict("1b") == ("1B", "pass")
    assert (here / "b.pdf").read_bytes().startswith(b"%PDF-1.4")


def test_a_claim_that_does_not_hold_is_taken_away_with_a_note(fast, here):
    Image.new("CMYK", (40, 40), (9, 0, 0, 0)).save("a.pdf")
    with pikepdf.open("a.pdf", allow_overwriting_input=True) as pdf:
        pdfa.prepare(pdf, "2b")
        pdf.save()
    assert "PDF/A-2b" in fast("a.pdf -o b.pdf").records[0]["notes"][-1]
    assert verdict("2b")[0] == ""


def test_text_files_hold_the_text_as_text(ocr, here, printed):
    printed(WIDTH, HEIGHT).save("a.png", dpi=(100, 100))
    ocr("a.png -o out/ --text txt")
    assert (here / "out/a.txt").read_text(encoding="utf-8").splitlines() == LINES
    ocr("a.png -o out/ --text hocr")
    page = ElementTree.parse("out/a.hocr")
    assert ["".join(line.itertext()) for line in page.iterfind(".//*[@class='ocr_line']")] == LINES
    assert page.find(".//*[@class='ocrx_word']").get("title") == "bbox 70 70 94 80; x_wconf 90"
    assert Image.open("out/a.png").size == (WIDTH, HEIGHT)


@pytest.mark.parametrize("output", ["b.png", "b.pdf"])
def test_a_text_file_is_as_safe_as_its_output(ocr, reads, here, printed, output):
    def status(more="", code=0):
        return ocr(f"a.png -o {output} --text txt {more}", code).records[0]["status"]

    printed().save("a.png", dpi=(100, 100))
    (here / "a.png").chmod(0o600)
    (text := here / "b.txt").write_text("my notes")
    assert (status(code=1), text.read_text(), (here / output).exists()) == ("failed", "my notes", False)
    text.unlink()
    assert [status(), status()] == ["done", "skipped"]
    assert text.stat().st_mode == (here / "a.png").stat().st_mode
    text.unlink()
    assert status() == "done"
    reads(lay_out(["other words"]))
    assert (status("--mode gray"), text.read_text()) == ("done", "other words\n")
    text.write_text("corrected")
    assert [status("--mode gray", 1), status(code=1), text.read_text()] == ["failed", "failed", "corrected"]
    assert status("--overwrite") == "done"


def test_options_that_cannot_be_honoured_are_refused(fast, printed):
    for name in "a.png", "a.jpg":
        printed().save(name)
    assert "a.txt" in fast("a.png a.jpg -o out/ --ocr eng --text txt", code=2).output
    assert "-o -" in fast("a.png -o - --ocr eng --text txt", code=2).output
    for option in "--text txt", "--redo-ocr", "--ocr-engine builtin":
        assert "needs --ocr" in fast(f"a.png -o b.pdf {option}", code=2).output


@pytest.mark.parametrize("output", ["b.png", "b.pdf"])
def test_the_figures_and_a_bad_reading_are_reported_for_skipped_pages_too(ocr, reads, here, printed, output):
    Image.new("L", (WIDTH, HEIGHT), 240).save("a.png", dpi=(100, 100))
    reads(PageText(lay_out(["one two three four five"]).blocks, 0.31))
    for status in "done", "skipped":
        (record,) = ocr(f"a.png -o {output} --text txt --report r.html").records
        assert [record[key] for key in ("status", "words", "confidence", "cause")] == [
            status,
            5,
            0.31,
            "text read badly",
        ]
        assert "<td>5<td>0.31" in (here / "r.html").read_text(encoding="utf-8")
    reads(PageText())
    (record,) = ocr(f"a.png -o {output} --text txt --overwrite").records
    assert (record["words"], record.get("cause")) == (0, None)
