"""--ocr with either engine, and the OCRmyPDF plugin on the real OCRmyPDF."""

import shutil
from importlib.util import find_spec

import numpy as np
import pikepdf
import pypdfium2
import pytest
from PIL import Image

needs_ocr = pytest.mark.skipif(
    not (find_spec("ocrmypdf") and shutil.which("tesseract")), reason="OCRmyPDF or Tesseract is not installed"
)
WORDS = {"harbour": (3, 4), "ledgers": (25, 4), "vessels": (10, 14), "chandlery": (30, 24)}  # in letter heights
LETTER_PX, DPI = 6, 100


@pytest.fixture
def coarse(here, typeset, on_paper):
    """Writes a.pdf, and returns where its words are, in points from the bottom left."""
    inks = {word: typeset(word, LETTER_PX, at) for word, at in WORDS.items()}
    Image.fromarray(on_paper(sum(inks.values()))).save("a.pdf", resolution=DPI, quality=90)
    places = {}
    for word, ink in inks.items():
        rows, columns = np.nonzero(ink > 0.3)
        places[word] = np.array([columns.min(), len(ink) - rows.mean(), columns.max() + 1]) * 72 / DPI
    return places


def assert_words_lie_at(path, places):
    text = pypdfium2.PdfDocument(path)[0].get_textpage()
    for word, (left, middle, right) in places.items():
        start = text.get_text_range().index(word)
        first, last = (text.get_charbox(at, loose=True) for at in (start, start + len(word) - 1))
        assert (first[0], last[2]) == pytest.approx((left, right), abs=3)
        assert first[1] < middle < first[3]


def image_data(path):
    with pikepdf.open(path) as pdf:
        streams = [one for one in pdf.objects if isinstance(one, pikepdf.Stream)]
        return sorted(one.read_raw_bytes() for one in streams if one.get("/Subtype") == "/Image")


@pytest.mark.parametrize("options", ["", "--compact"])
def test_words_are_found_where_they_are_and_the_images_stay(fast, coarse, here, options):
    fast(f"a.pdf -o plain.pdf --dpi 300 {options}")
    fast(f"a.pdf -o b.pdf --dpi 300 --ocr eng {options}")
    assert_words_lie_at("b.pdf", coarse)
    assert image_data("b.pdf") == image_data("plain.pdf")
    assert fast(f"a.pdf -o b.pdf --dpi 300 --ocr eng {options}").records[0]["status"] == "skipped"
    assert sorted(path.name for path in here.iterdir()) == ["a.pdf", "b.pdf", "plain.pdf"]


@needs_ocr
def test_tesseract_lays_its_words_there_too(fast, coarse):
    fast("a.pdf -o b.pdf --dpi 300 --ocr eng --ocr-engine tesseract")
    assert_words_lie_at("b.pdf", coarse)


def test_a_page_that_has_text_keeps_it(fast, coarse):
    with pikepdf.open("a.pdf", allow_overwriting_input=True) as pdf:
        font = pikepdf.Dictionary(Type=pikepdf.Name.Font, Subtype=pikepdf.Name.Type1, BaseFont=pikepdf.Name.Helvetica)
        name = pdf.pages[0].add_resource(font, pikepdf.Name.Font)
        pdf.pages[0].contents_add(f"BT 3 Tr {name} 9 Tf 80 60 Td (corrected) Tj ET".encode())
        pdf.save("a.pdf")
    fast("a.pdf -o b.pdf --ocr eng")
    assert pypdfium2.PdfDocument("b.pdf")[0].get_textpage().get_text_range() == "corrected"


def test_every_page_is_read_and_the_metadata_and_encryption_stay(fast, coarse):
    with pikepdf.open("a.pdf") as pdf:
        pdf.docinfo["/Creator"] = "A scanner"
        pdf.pages.append(pdf.pages[0])
        pdf.save("locked.pdf", encryption=pikepdf.Encryption(owner="secret", user=""))
    fast("locked.pdf -o b.pdf --dpi 300 --ocr eng")
    assert [page.get_textpage().get_text_range().count("harbour") for page in pypdfium2.PdfDocument("b.pdf")] == [1, 1]
    with pikepdf.open("b.pdf") as pdf:
        assert pdf.is_encrypted
        assert pdf.docinfo["/Creator"] == "A scanner"


@needs_ocr
def test_a_missing_language_is_named_before_any_work(fast, coarse, here):
    assert "language qqq" in fast("a.pdf -o b.pdf --ocr eng+qqq", code=2).output
    assert not (here / "b.pdf").exists()


def test_only_other_scripts_need_tesseract(fast, coarse, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "tesseract-ocr" in fast("a.pdf -o b.pdf --ocr eng+rus", code=2).output
    assert "tesseract-ocr" in fast("a.pdf -o b.pdf --ocr eng --ocr-engine tesseract", code=2).output
    assert "does not read rus" in fast("a.pdf -o b.pdf --ocr rus --ocr-engine builtin", code=2).output
    assert fast("a.pdf -o b.pdf --ocr ENG,fra").records[0]["words"] == len(WORDS)
    assert fast("a.pdf -o b.pdf --ocr eng+fra").records[0]["status"] == "skipped"


@needs_ocr
def test_the_plugin_shows_tesseract_a_larger_page_and_leaves_the_images(coarse, here, monkeypatch):
    import ocrmypdf

    monkeypatch.setattr("tempfile.tempdir", str(here))
    options = {"output_type": "pdf", "optimize": 0, "keep_temporary_files": True, "progress_bar": False}
    ocrmypdf.ocr("a.pdf", "b.pdf", plugins=["docsr_cli.ocrmypdf"], **options)
    assert_words_lie_at("b.pdf", coarse)
    assert image_data("b.pdf") == image_data("a.pdf")
    assert Image.open(next(here.glob("ocrmypdf*/*_ocr.png"))).width >= 3 * 50 * LETTER_PX
