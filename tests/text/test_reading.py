"""The built-in engine, on small pages of known text."""

import re

import numpy as np
import pypdfium2
import pytest
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from docsr_cli.image.tiling import Workers
from docsr_cli.image.transform import Transform
from docsr_cli.text import models
from docsr_cli.text.detection import Band
from docsr_cli.text.order import order_bands
from docsr_cli.text.reading import read_text
from docsr_cli.text.recognition import LineReader, Reading
from docsr_cli.text.spelling import choose_spelling, load_frequencies, search_spellings
from docsr_cli.text.views import Source

LINES = ["L'été dernier, la forêt a brûlé", "et coûté 4,180.25 au village"]


def draw(lines, size=(330, 110), type_px=20, at=(14, 20)):
    image, face = Image.new("L", size, 235), ImageFont.truetype(font_manager.findfont("DejaVu Serif"), type_px)
    ImageDraw.Draw(image).multiline_text(at, "\n".join(lines), 25, face, spacing=0.6 * type_px)
    return image


def read(image, language="fra"):
    pixels = np.asarray(image)
    return read_text([Source(pixels)], pixels.shape[1::-1], [language], Workers(1))


@pytest.mark.parametrize("degrees", [0, 25, 90, 183])
def test_a_page_is_read_as_it_should_be_held_with_its_words_on_their_letters(degrees):
    page = draw(LINES).rotate(degrees, Image.BICUBIC, True, fillcolor=235)
    text = read(page)
    assert str(text).splitlines() == LINES
    assert text.confidence > 0.9
    covered = Image.new("1", page.size)
    for word in text.words:
        ImageDraw.Draw(covered).polygon([tuple(np.multiply(place, page.size)) for place in word.corners], 1)
    assert np.asarray(covered)[np.asarray(page) < 128].mean() > 0.95
    assert np.sum(covered) < 2 * 300 * 22


def test_a_curled_line_is_followed():
    page = np.asarray(
        draw(["The harbour office opens at seven and closes when the last boat is in"], (600, 90), 16, (10, 10))
    )
    rises = np.rint(40 * np.sin(np.linspace(0, np.pi, 600))).astype(int)
    curled = np.transpose([np.roll(column, rise) for column, rise in zip(page.T, rises, strict=True)])
    assert str(read(curled, "eng")) == "The harbour office opens at seven and closes when the last boat is in\n"


def test_small_print_on_a_large_page_is_found():
    page = Image.new("L", (3600, 2400), 235)
    page.paste(draw(["small print stays"] * 3, (200, 100), 9), (900, 700))
    assert str(read(page, "eng")) == "small print stays\n" * 3


def test_a_number_stamped_on_its_side_is_read():
    page = draw(["Please return the form", "to the harbour office"], (330, 240))
    page.paste(draw(["\u200a".join("83635935")], (190, 36), 28, (4, 0)).rotate(-90, expand=True), (280, 40))
    assert str(read(page, "eng")).replace(" ", "").split()[-1] == "83635935"


@pytest.mark.parametrize("mode", ["1", "I;16", "CMYK", "LA"])
def test_every_kind_of_page_is_read_with_pixels_that_are_not_square(fast, here, mode):
    grey = draw(["Total 4,180.25"], (400, 120), 40).resize((400, 60))
    page = Image.fromarray(np.asarray(grey) * np.uint16(257)) if mode == "I;16" else grey.convert(mode, dither=0)
    page.save("a.tif", dpi=(200, 100))
    fast("a.tif -o b.tif --dpi 100 --ocr eng --text txt")
    assert (here / "b.txt").read_text() == "Total 4,180.25\n"


@pytest.mark.parametrize("suffix", ["png", "pdf"])
def test_words_lie_on_a_straightened_page(fast, here, suffix):
    prose = [
        "The harbour office opens at seven",
        "and closes when the last boat is in.",
        "Tickets for the island cost twelve",
    ]
    draw(prose * 2, (340, 190), 16).rotate(95, Image.BICUBIC, True, fillcolor=235).save(f"a.{suffix}", dpi=(100, 100))
    fast(f"a.{suffix} -o b.pdf --scale 2 --straighten --ocr eng")
    page = pypdfium2.PdfDocument("b.pdf")[0]
    text, ink = page.get_textpage(), np.asarray(page.render(2).to_pil().convert("L")) < 128
    assert text.get_text_range().split() == " ".join(prose * 2).split()
    covered, to_pixels = np.zeros_like(ink), page.render(2).get_posconv(page).to_bitmap
    for left, bottom, right, top in map(text.get_charbox, range(text.count_chars())):
        (x, far_x), (y, far_y) = np.sort([to_pixels(left, bottom), to_pixels(right, top)], 0).T
        covered[y : far_y + 1, x : far_x + 1] = True
    assert covered[ink].mean() > 0.95
    assert covered.mean() < 0.5


@pytest.mark.parametrize("size", [(1, 1), (900, 2), (80, 80)])
def test_a_blank_page_has_no_text(size):
    text = read(Image.new("L", size, 240))
    assert (text.count, text.confidence) == (0, None)


def test_chinese_is_read_when_it_is_asked_for():
    image = Image.new("L", (200, 70), 235)
    strokes = [(20, 15, 58, 18), (20, 50, 58, 53), (37, 15, 41, 53)]  # 工
    strokes += [(70, 50, 108, 53), (85, 13, 89, 53), (85, 29, 104, 32)]  # 上
    strokes += [(120, 15, 158, 18), (124, 32, 154, 35), (119, 50, 159, 53), (137, 15, 141, 53)]  # 王
    for stroke in strokes:
        ImageDraw.Draw(image).rectangle(stroke, 25)
    text = read(image, "chi_sim")
    assert (str(text), text.count) == ("工上王\n", 3)
    assert "王" not in str(read(image, "eng"))


def test_the_scan_settles_what_the_restored_page_leaves_in_doubt():
    class Mirror:
        forward = backward = staticmethod(lambda places: places * (-1, 1) + (1, 0))

    sharp = draw(["No 4180 of 396"], (240, 40), at=(14, 8))
    spoiled = Source(np.asarray(sharp.filter(ImageFilter.GaussianBlur(4.2))))
    band = Band(np.array([(4.0, 20), (185, 20)]), 30)

    def spell(*sources):
        reader = LineReader(models.load_recogniser(False), sources, sharp.size)
        return " ".join(word.text for word in reader.read_words(band, reader.recognise(band)))

    assert spell(spoiled) != "No 4180 of 396"
    assert spell(spoiled, Source(np.asarray(sharp)[:, ::-1], Transform((Mirror,)))) == "No 4180 of 396"


def test_the_integer_recogniser_agrees_with_the_published_one():
    strip = np.asarray(draw(LINES[:1], (480, 48), 28, (8, 6)), np.float32)
    published, recogniser = (
        models.run(models.open_session(models._model_file("rec")), strip),
        models.load_recogniser(True),
    )
    own, theirs = (
        Reading(scores, recogniser.characters) for scores in (models.run(recogniser.session, strip), published)
    )
    assert own.text == theirs.text
    assert own.confidence == pytest.approx(theirs.confidence, abs=0.05)


@pytest.mark.parametrize(
    "pattern, spelled",
    [
        ("[oc]ourse", "course"),
        ("4[.]96", "4.96"),
        ("[83]50", "850"),
        ("[Xa]7", "X7"),
        ("Zorb[aq]", "Zorba"),
        ("oourse", "oourse"),
    ],
)
def test_frequencies_choose_only_among_possible_letters_and_leave_numbers_alone(pattern, spelled):
    """In brackets, the second character or none has one chance in five."""
    characters, steps = ["", *sorted(set(pattern) - set("[]"))], []
    for sure, first, second in re.findall(r"([^[])|\[(.)(.?)]", pattern):
        steps += [{sure: 1} if sure else {first: 0.8, second: 0.2}, {"": 1}]
    scores = np.array([[step.get(character, 0) for character in characters] for step in steps], np.float32)
    assert choose_spelling(search_spellings(scores, characters), [load_frequencies("eng")])[0] == spelled


@pytest.mark.parametrize("degrees", [0, 4, 90, 200])
def test_prose_is_read_by_columns_and_a_table_by_rows(degrees):
    lines = [(150, 450, 0)]  # a title
    lines += [(left, left + 180, 30 + 14 * row) for left in (0, 200, 400) for row in range(5)]
    lines += [(0, 580, 120)]
    lines += [(left, right, 150 + 14 * row) for row in range(4) for left, right in ((0, 250), (300, 330), (500, 560))]
    turn = np.exp(1j * np.radians(degrees))
    ends = [np.array([left + 1j * y, right + 1j * y]) * turn for left, right, y in lines]
    shuffled = np.random.default_rng(0).permutation(len(lines))
    bands = [Band(np.stack([ends[index].real, ends[index].imag], 1), 13) for index in shuffled]
    rows = [shuffled[row].tolist() for block in order_bands(bands, np.array([turn.real, turn.imag])) for row in block]
    assert sum(rows, []) == list(range(len(lines)))
    assert list(map(len, rows)) == [1] * 17 + [3] * 4


def test_columns_flow_around_a_caption():
    lines = [(0, 150 if row in (4, 5) else 190, 14 * row) for row in range(10)]
    lines += [(250 if row in (4, 5) else 210, 400, 14 * row) for row in range(10)] + [(170, 230, 56), (170, 230, 70)]
    bands = [Band(np.array([(left, y), (right, y)], float), 13) for left, right, y in lines]
    assert sum(sum(order_bands(bands, np.array([1, 0])), []), []) == list(range(22))


def test_a_page_of_another_script_is_a_page_to_check(fast, here):
    draw(["Съешь же ещё этих мягких булок,", "да выпей чаю, и идём домой пешком"] * 2, (330, 110), 15, (8, 6)).save(
        "a.png"
    )
    before = set(here.iterdir())
    run = fast("a.png -o b.pdf --scale 2 --ocr eng --quiet")
    assert run.records[0]["cause"] == "text read badly"
    assert set(here.iterdir()) - before == {here / "b.pdf"}
