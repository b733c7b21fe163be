"""Giving a finished PDF a text layer, through OCRmyPDF."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pikepdf

from docsr_cli.errors import DocsrError, UsageError
from docsr_cli.files.pdf.document import opened
from docsr_cli.files.pdf.rendering import one_at_a_time
from docsr_cli.files.pdf.writing import save
from docsr_cli.files.stamp import Stamp, seal

NEVER = 1e9  # megabytes, as the size from which OCRmyPDF linearises a file


def check_installed(languages: str) -> None:
    """Name everything that OCR in these languages, joined by +, lacks."""
    missing = []
    if not find_spec("ocrmypdf"):
        missing.append("OCRmyPDF (pip install 'docsr[ocr]')")
    if not shutil.which("tesseract"):
        missing.append("Tesseract (apt install tesseract-ocr)")
    else:
        listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=False)
        known = [name for name in listing.stdout.splitlines()[1:] if name != "osd"]
        missing += [
            f"Tesseract's language {name} (apt install tesseract-ocr-{name.lower().replace('_', '-')}; "
            f"it has {', '.join(known) or 'none'})"
            for name in languages.split("+")
            if name not in known
        ]
    if missing:
        raise UsageError(f"--ocr needs {' and '.join(missing)}")


def add_text_layer(path: Path, languages: str, stamp: Stamp, *, least_dpi: float | None, jobs: int) -> None:
    """Rewrite the file with hidden text on each page that has none. Its images stay byte for byte.

    OCRmyPDF reads a page in layers at their mean resolution, unless `least_dpi` is higher.
    """
    import ocrmypdf

    with one_at_a_time, _temporary_files_in(path.parent) as folder:
        try:
            ocrmypdf.ocr(
                path,
                folder / "read.pdf",
                language=languages.split("+"),
                mode="skip",
                tagged_pdf_mode="ignore",
                output_type="pdf",
                optimize=0,
                fast_web_view=NEVER,
                oversample=round(least_dpi or 0),
                max_image_mpixels=0,
                tesseract_timeout=86_400,  # after it, a page would silently get no text
                jobs=jobs,
                use_threads=True,
                progress_bar=False,
            )
        except ocrmypdf.ExitCodeException as error:
            cause = " ".join(str(error).split()) or type(error).__name__
            raise DocsrError(f"OCRmyPDF failed ({cause}); run again without --ocr") from error
        with opened(path) as pdf, opened(folder / "read.pdf") as read:
            before = [set(page.resources.get("/XObject", {}).keys()) for page in pdf.pages]  # pages may share them
            for page, read_page, own in zip(pdf.pages, read.pages, before, strict=True):
                _take_text(pdf, page, read_page, own)
            save(pdf, stamp.unsealed, folder / "joined.pdf", encryption=pdf.is_encrypted)
        (folder / "joined.pdf").replace(path)
    seal(path)


def _take_text(pdf: pikepdf.Pdf, page: pikepdf.Page, read: pikepdf.Page, own: set[str]) -> None:
    """Only the text is taken, since OCRmyPDF's copy has lost the file's encryption and the name of its maker."""
    added = {name: form for name, form in read.resources.get("/XObject", {}).items() if name not in own}
    for name, form in added.items():
        page.add_resource(pdf.copy_foreign(form), pikepdf.Name.XObject, pikepdf.Name(name))
    if added:
        read.contents_coalesce()
        page.obj.Contents = pdf.make_stream(read.obj.Contents.read_bytes())


@contextmanager
def _temporary_files_in(parent: Path) -> Iterator[Path]:
    """OCRmyPDF's page images go beside the draft, where they are cleared away even if the run is killed."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        usual, tempfile.tempdir = tempfile.tempdir, str(Path(folder).resolve())
        try:
            yield Path(folder)
        finally:
            tempfile.tempdir = usual
