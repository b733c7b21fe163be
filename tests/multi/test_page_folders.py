from pathlib import Path


def test_a_page_with_one_frame_or_none_is_named(docsr, printed):
    for folder in ("pages/013/notes", "pages/014"):
        Path(folder).mkdir(parents=True)
    printed(80, 60, 1).save("pages/013/1.png")
    said = docsr("upscale-multi pages -o out/", code=1).stderr
    assert "014: this page's folder holds no frames" in said and "notes" not in said
    assert "only one frame" in said and Path("out/013.png").exists()
    docsr("upscale-multi pages -o book.pdf --join", code=1)
    assert not Path("book.pdf").exists()
