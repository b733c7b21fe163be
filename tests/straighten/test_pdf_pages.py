"""--straighten and --paper on PDFs."""

import io

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

WORD = b"BT /F 4 Tf %d Tr 8 6 Td (WORD) Tj ET"
SPOT = 7, 4, 23, 12  # a black patch under that word, in points


def save_pdf(pixels, path="in.pdf", *, text_mode=None, annotated=False, rotate=0, dpi=200):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PDF", resolution=dpi, quality=90)
    with pikepdf.open(file) as pdf:
        page = pdf.pages[0]
        page.Rotate = rotate
        if text_mode is not None:
            page.Resources.Font = Dictionary(F=Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica))
            page.contents_add(WORD % text_mode)
        if annotated:
            look = pdf.make_stream(b"1 0 0 rg 0 0 1 1 re f", Subtype=Name.Form, BBox=[0, 0, 1, 1])
            link, square = (Dictionary(Subtype=kind, Rect=list(SPOT)) for kind in (Name.Link, Name.Square))
            square.AP = Dictionary(N=look)
            page.Annots = [pdf.make_indirect(link), pdf.make_indirect(square)]
        pdf.save(path)


def render(path, **options):
    return np.asarray(pypdfium2.PdfDocument(path)[0].render(200 / 72, **options).to_pil().convert("RGB"))


def sharpest_rows(shown):
    return np.abs(np.diff(shown[..., 1].mean(1))).max()


@pytest.mark.parametrize(("degrees", "rotate", "more"), [(5, 0, ""), (86, 180, "--compact")])
def test_old_text_links_and_annotations_stay_on_their_words(fast, sheet, degrees, rotate, more):
    scan = np.array(Image.fromarray(sheet).rotate(degrees, Image.BICUBIC, True, fillcolor=255))
    left, bottom, right, top = (round(side * 200 / 72) for side in SPOT)
    scan[-top:-bottom, left:right] = 0
    save_pdf(scan, text_mode=3, annotated=True, rotate=rotate)
    (record,) = fast(f"in.pdf -o out.pdf --dpi 200 --straighten {more}").records
    assert (record["turn_degrees"] + degrees - rotate + 180) % 360 - 180 == pytest.approx(0, abs=0.1)
    bare, annotated = render("out.pdf", draw_annots=False), render("out.pdf")
    assert sharpest_rows(bare) > 2 * sharpest_rows(render("in.pdf", rotation=90 * round((degrees - rotate) / 90) % 360))
    is_red = (annotated[..., 0] > 200) & (annotated[..., 1] < 50)
    assert is_red.sum() == pytest.approx((right - left) * (top - bottom), rel=0.15) and bare[is_red].mean() < 25
    page = pypdfium2.PdfDocument("out.pdf")[0]
    with pikepdf.open("out.pdf") as pdf:
        link, square = (np.array(list(map(float, one.Rect))) for one in pdf.pages[0].Annots)
    text = page.get_textpage()
    word = np.array([text.get_charbox(k) for k in range(len("WORD"))])
    assert np.array_equal(link, square) and (link[:2] < word[:, :2]).all() and (word[:, 2:] < link[2:]).all()


def test_a_quarter_turn_keeps_the_scan_as_it_is_stored(fast, sheet):
    save_pdf(np.rot90(sheet))
    fast("in.pdf -o out.pdf --dpi 200 --straighten")
    with pikepdf.open("in.pdf") as old, pikepdf.open("out.pdf") as new:
        (before,), (after,) = (pdf.pages[0].Resources.XObject.values() for pdf in (old, new))
        assert after.read_raw_bytes() == before.read_raw_bytes() and new.pages[0].Rotate == 90


def test_a_photograph_in_a_pdf_is_flattened_unless_it_has_old_text(fast, photo):
    save_pdf(photo[0], "bare.pdf")
    save_pdf(photo[0], "read.pdf", text_mode=3)
    bare, read = fast("bare.pdf read.pdf -o out/ --dpi 50 --straighten --paper a4").records
    assert bare["flattened"] and not read["flattened"] and "old text" in read["notes"][-1]
    shown = render("out/bare.pdf")
    assert np.round(pypdfium2.PdfDocument("out/bare.pdf")[0].get_size()).tolist() == [595, 842]
    assert (
        min(np.percentile(shown[part, :, 2], 2) for part in (np.s_[5:25], np.s_[-25:-5])) > 100
    )  # a desk has less blue


def test_paper_is_for_pages_without_a_true_resolution(fast, printed):
    printed(90, 60).save("1.png")
    printed(100, 200).save("2.png", dpi=(100, 100))
    save_pdf(np.asarray(printed(60, 90)), "3.pdf", dpi=72)
    fast("1.png 2.png 3.pdf -o out.pdf --join --scale 1 --paper A4")
    sizes = [np.round(page.get_size()).tolist() for page in pypdfium2.PdfDocument("out.pdf")]
    assert sizes == [[842, 595], [72, 144], [595, 842]]


def test_paper_gives_dpi_its_start(fast, printed):
    printed(100, 200).save("a.png")
    fast("a.png -o a.pdf --paper 100x50.8mm --dpi 100")
    with pikepdf.open("a.pdf") as pdf:
        (image,) = pdf.pages[0].Resources.XObject.values()
        assert (image.Width, image.Height) == (197, 394)


@pytest.mark.parametrize("paper", ["a44", "8.5x11", "210x"])
def test_unknown_paper_is_refused(fast, printed, paper):
    printed().save("a.png")
    assert "millimetres" in fast(f"a.png -o a.pdf --paper {paper}", code=2).output
