"""--compact and --quality, judged by what two renderers show."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from PIL import Image
from scipy import ndimage

from docsr_cli.finish.layering import composite, split_layers

RED, BLUE, PAPER = (190, 30, 30), (30, 40, 160), (238, 230, 205)


@pytest.fixture(params=["PDFium", "Poppler"])
def shown(request, drawn):
    if request.param == "PDFium":
        return drawn
    if not shutil.which("pdftoppm"):
        pytest.skip("Poppler's pdftoppm is not installed")

    def draw(path, width):
        subprocess.run(["pdftoppm", "-r", "300", "-singlefile", path, "poppler"], check=True)
        return np.asarray(Image.open("poppler.ppm"))[:, :width]

    return draw


def compacted(fast, image, options=""):
    """The page passes through, so that only the layering acts on it."""
    image.save("a.tif", dpi=(300, 300))
    fast(f"a.tif -o b.pdf --dpi 300 --compact {options}")
    return "b.pdf"


def images(path):
    with pikepdf.open(path) as pdf:
        found = [one for one in pdf.objects if isinstance(one, pikepdf.Stream) and one.get("/Subtype") == "/Image"]
        return [(str(one.Filter), int(one.Width), bool(one.get("/ImageMask"))) for one in found]


def test_inks_pencil_and_a_photograph_survive(fast, shown, typeset, on_paper, photograph):
    black, red, blue = (typeset("ledger 4.1, page 7", at=(3, 4 + 3 * row)) for row in range(3))
    pencil, window = typeset("see the note", at=(3, 13)), np.s_[230:380, 200:500]
    page = on_paper(black + 0.2 * pencil, PAPER, (30, 30, 30)).astype(float)
    page += red[..., None] * np.subtract(RED, PAPER) + blue[..., None] * np.subtract(BLUE, PAPER)
    page[window] = photograph[..., None] * (0.8, 0.9, 1)
    seen = shown(compacted(fast, Image.fromarray(page.clip(0, 255).astype(np.uint8))), 700)[:420].astype(float)
    for coverage in (black, red, blue, pencil):
        core = coverage > 0.9
        assert np.linalg.norm(seen[core].mean(0) - page[core].mean(0)) < 0.3 * np.linalg.norm(
            PAPER - page[core].mean(0)
        )
    assert np.abs(seen[window] - page[window]).mean() < 4
    assert np.abs(seen[390:] - PAPER).max() < 8


def test_a_coarse_jpeg_pdf_at_three_times_its_resolution_is_no_larger(fast, typeset, on_paper, drawn):
    coverage = np.tile(typeset(letter_px=6)[12:84, :260], (5, 2))
    Image.fromarray(on_paper(coverage, PAPER, (40, 35, 30))).save("a.pdf", resolution=100, quality=75)
    fast("a.pdf -o full.pdf --dpi 300")
    fast("a.pdf -o small.pdf --dpi 300 --compact")
    assert Path("small.pdf").stat().st_size < Path("a.pdf").stat().st_size
    assert [(codec, width) for codec, width, is_mask in images("small.pdf") if is_mask] == [("/CCITTFaxDecode", 1560)]
    full, small = (drawn(name, 1560)[..., 1] < 140 for name in ("full.pdf", "small.pdf"))
    assert (full & small).sum() / (full | small).sum() > 0.8


@pytest.mark.parametrize("saved", ["light on dark", "CMYK", "16-bit", "transparent"])
def test_every_kind_of_page_is_layered(fast, drawn, typeset, on_paper, saved):
    coverage = typeset()
    grey = on_paper(coverage)
    image = {
        "light on dark": Image.fromarray(~grey),
        "CMYK": Image.fromarray(grey).convert("CMYK"),
        "16-bit": Image.fromarray(grey.astype(np.uint16) * 257),
        "transparent": Image.fromarray(np.dstack([0 * grey, ~grey])),
    }[saved]
    seen = drawn(compacted(fast, image), 700)[..., 1]
    assert any(is_mask for *_, is_mask in images("b.pdf"))
    seen = ~seen if saved == "light on dark" else seen
    assert seen[coverage > 0.9].mean() < 100
    assert seen[~ndimage.binary_dilation(coverage > 0, iterations=2)].min() > 200


def test_print_that_the_mask_cannot_hold_is_patched(fast, shown, tinted, likeness):
    page, lines = tinted
    seen = shown(compacted(fast, Image.fromarray(page)), 700)[: len(page)]
    assert {name: round(score, 2) for name, line in lines.items() if (score := likeness(seen, *line)) < 0.8} == {}


def test_plain_print_needs_no_patch(typeset, on_paper):
    assert len(split_layers(on_paper(typeset(), PAPER, BLUE)).value) == 2


def test_a_dithered_picture_keeps_its_tones(fast, drawn):
    dots = (np.random.default_rng(0).random((240, 240, 3)) < np.linspace(0.2, 0.8, 240)[:, None]) * np.uint8(255)
    seen = drawn(compacted(fast, Image.fromarray(dots), "--quality 94"), 240)
    assert np.abs(ndimage.gaussian_filter(seen - dots.astype(float), (3, 3, 0))).mean() < 5


def test_a_page_that_the_layers_mostly_fail_is_one_picture(typeset, on_paper, likeness):
    coverage = np.tile(typeset(letter_px=9)[20:128, 30:300], (2, 1))
    (layer,) = split_layers(on_paper(coverage, (60, 160, 60), (235, 65, 95)), scale=1.5).value
    assert likeness(composite([layer], coverage.shape), np.s_[:], coverage) > 0.9


@pytest.mark.parametrize("side", [1, 12])
def test_a_coarse_stencil_over_a_scan_does_not_make_it_layered(fast, illustrated, side):
    Image.fromarray(illustrated[0]).reduce(2).save("a.pdf", resolution=100)
    with pikepdf.open("a.pdf", allow_overwriting_input=True) as pdf:
        stencil = b"BI /W %d /H %d /IM true /F /AHx ID %s> EI" % (side, side, b"ff" * side * (side // 8 + 1))
        pdf.pages[0].contents_add(b"q 200 0 0 120 10 10 cm %s Q" % stencil)
        pdf.save()
    fast("a.pdf -o b.pdf")
    assert images("b.pdf") == [("/DCTDecode", 700, False)]


def test_a_blank_page_is_one_small_image(fast, drawn):
    assert np.ptp(drawn(compacted(fast, Image.new("L", (400, 300), 230)), 400)) == 0
    assert [width for _, width, _ in images("b.pdf")] == [1]


def test_a_folder_s_files_become_pdfs(fast, printed, here):
    printed().save("a.png")
    fast("a.png -o out/ --compact")
    assert [path.name for path in (here / "out").iterdir()] == ["a.pdf"]


@pytest.mark.parametrize("options", ["-o b.png --compact", "-o out/ --format tiff --compact", "-o b.tif --ocr eng"])
def test_another_format_is_a_usage_error(fast, printed, here, options):
    printed().save("a.png")
    assert "makes a PDF" in fast(f"a.png {options}", code=2).output
    assert [path.name for path in here.iterdir()] == ["a.png"]


@pytest.mark.parametrize("output", ["b.jpg", "b.pdf", "b.pdf --compact"])
def test_a_lower_quality_gives_a_smaller_file(fast, illustrated, output):
    Image.fromarray(illustrated[0]).save("a.jpg", dpi=(300, 300), quality=90)
    sizes = []
    for quality in (90, 20):
        fast(f"a.jpg --dpi 300 --quality {quality} -o {output}")
        sizes.append(Path(output.split()[0]).stat().st_size)
    assert sizes[1] < 0.7 * sizes[0]


def test_a_pale_hairline_between_dark_stems_is_in_the_mask(typeset, on_paper):
    coverage = typeset()
    coverage[300:314, 100:103] = coverage[300:314, 107:110] = 1
    coverage[306, 103:107] = 0.3
    _, ink = split_layers(on_paper(coverage)).value
    assert ink.mask[306, 103:107].all()
    assert not ink.mask[301:304, 104:106].any()


def test_a_faint_speck_above_a_letter_does_not_become_an_accent(fast, drawn, typeset, on_paper):
    coverage = typeset()
    coverage[300:314, 100:110], coverage[293:296, 103:107] = 1, 0.15
    assert drawn(compacted(fast, Image.fromarray(on_paper(coverage))), 700)[290:298, 100:110].min() > 180
