"""What is done with the words of a document's pages, in a worker: the text layer, the text file, and then PDF/A."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pikepdf

from docsr_cli.batch.checkpoint import PageResult
from docsr_cli.batch.ocr import judge_text, load_text
from docsr_cli.batch.pagination import Contents, SourcePage, identify_image
from docsr_cli.batch.pipeline import Finishing
from docsr_cli.batch.plan import text_beside
from docsr_cli.batch.records import Record
from docsr_cli.errors import DocsrError
from docsr_cli.files.pdf.archival import claims_pdfa, keep_claim, make_pdfa
from docsr_cli.files.pdf.document import opened
from docsr_cli.files.pdf.font import BlankFont
from docsr_cli.files.pdf.own_text import extract_text
from docsr_cli.files.pdf.reading import Layout
from docsr_cli.files.pdf.text_layer import ScanText, add_text_layer
from docsr_cli.files.pdf.writing import save
from docsr_cli.files.stamp import Stamp, seal
from docsr_cli.files.transcript import open_transcript
from docsr_cli.text.words import PageText

OLD_TEXT = "it has invisible text already, which stays; --redo-ocr replaces it"


def transcribe_images(results: Sequence[PageResult], kind: str, draft: Path) -> None:
    """Draft the text file of an output that is no PDF."""
    with open_transcript(text_beside(draft, kind), kind) as transcript:
        for result in results:
            assert result.text and result.encoded
            transcript.add_page(load_text(result.text), result.encoded.size)


def complete_pdf(
    draft: Path,
    contents: Contents,
    results: Sequence[PageResult],
    records: list[Record],
    finishing: Finishing,
    stamp_for: Callable[[list[Record]], Stamp],
) -> list[Record]:
    """Write the draft again if it gains text, or is to be PDF/A or claims to be. Returns the records, updated."""
    with opened(draft) as pdf:
        is_archival = claims_pdfa(pdf)
        if not (finishing.ocr or finishing.pdfa or is_archival):
            return records
        if finishing.ocr:
            records = list(_add_text(pdf, contents, results, records, finishing, draft))
        options: dict[str, object] = {}
        notes: list[str] = []
        if finishing.pdfa:
            options, notes = make_pdfa(pdf)
        elif is_archival:
            options, notes = keep_claim(pdf, has_new_text=any(record.words for record in records))
        records = [replace(records[0], notes=(*records[0].notes, *notes)), *records[1:]]
        save(pdf, stamp_for(records).unsealed, draft.with_name("complete"), encryption=pdf.is_encrypted, **options)
    seal(draft.with_name("complete").replace(draft))
    return records


def _add_text(
    pdf: pikepdf.Pdf,
    contents: Contents,
    results: Sequence[PageResult],
    records: list[Record],
    finishing: Finishing,
    draft: Path,
) -> Iterator[Record]:
    pairs = zip(contents.tasks, results, strict=True)
    read = {identify_image(task.header): (task.header, result.text) for task, result in pairs if result.text}

    def load_scans(page: SourcePage) -> Iterator[ScanText]:
        for header in page.scans:
            first, path = read[identify_image(header)]
            yield ScanText(header.index * page.in_place, load_text(path), first.orientation, header.orientation)

    font, kind = BlankFont(pdf), finishing.text
    with open_transcript(text_beside(draft, kind), kind) if kind else nullcontext() as transcript:
        for page, sheet, record in zip(contents.pages, pdf.pages, records, strict=True):
            keeps_old = page.header.has_old_text and not finishing.redo_ocr
            layout = Layout(pdf, sheet)
            if keeps_old or not page.scans:
                text = extract_text(pdf, sheet) if transcript else PageText()
                yield replace(record, notes=(*record.notes, OLD_TEXT)) if keeps_old else record
            else:
                scans = [scan for scan in load_scans(page) if scan.text.confidence is not None]
                if any(scan.index >= len(layout.scans) for scan in scans):
                    raise DocsrError(f"the words of page {page.number} have no place on it; run again without --ocr")
                new, visible = add_text_layer(layout, scans, font, replaces_old=finishing.redo_ocr)
                text, shares = PageText(new.blocks + visible.blocks), [scan.text.confidence or 0 for scan in scans]
                weights = [1 + scan.text.count for scan in scans]
                yield judge_text(record, new.count, fmean(shares, weights) if scans else None, visible.count)
            if transcript:
                transcript.add_page(text, layout.shown_grid().size)
    font.complete()
