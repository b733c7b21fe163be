"""PDF/A: making a file conform, and holding a file that claims to conform to its claim. pikepdf does the checking."""

import re
from typing import Any

import pikepdf
from pikepdf import Name, ObjectStreamMode

from docsr_cli.errors import DocsrError
from docsr_cli.files.pdf.catalog import correct_xmp, read_xmp
from docsr_cli.files.pdf.document import entries_of, items_of

FLAVOUR = "2b"
TIME_OF_WRITING = re.compile(rb'<xmp:MetadataDate>.*?</xmp:MetadataDate>|xmp:MetadataDate="[^"]*"')
type SaveOptions = dict[str, Any]


def claims_pdfa(pdf: pikepdf.Pdf) -> bool:
    return bool(read_xmp(pdf)[0][0])


def make_pdfa(pdf: pikepdf.Pdf) -> tuple[SaveOptions, list[str]]:
    """Returns how the file has to be saved, and notes on what it has lost."""
    from pikepdf import pdfa

    for page in pdf.pages:
        if "/Thumb" in page.obj:  # the checker does not know thumbnails, and viewers draw their own
            del page.obj["/Thumb"]
    intents = map(entries_of, items_of(pdf.Root.get("/OutputIntents")))
    has_intent = any(intent.get("/S") == Name.GTS_PDFA1 for intent in intents)
    changes = pdfa.prepare(pdf, FLAVOUR, output_intent=None if has_intent else "sRGB")
    pdf.Root.Metadata.write(TIME_OF_WRITING.sub(b"", pdf.Root.Metadata.read_bytes()))  # so that reruns are alike
    report, options = _check(pdf, FLAVOUR)
    if not report.passed:
        verb = "be made" if report.violations else "be shown to be"
        cause = (report.violations or report.findings)[0].message
        raise DocsrError(f"it cannot {verb} PDF/A-{FLAVOUR} ({cause}); run again without --pdfa")
    return options, [f"for PDF/A: {text}" for level, text in changes.messages() if level != "debug"]


def keep_claim(pdf: pikepdf.Pdf, *, has_new_text: bool) -> tuple[SaveOptions, list[str]]:
    """Returns how the file has to be saved, and a note if its claim is lowered or taken away."""
    (part, level), _ = read_xmp(pdf)
    claim, cause = f"PDF/A-{part}{(level or '').lower()}", "docsr keeps only parts 1 to 3"
    if part in ("1", "2", "3"):
        report, options = _check(pdf, f"{part}b")
        if not report.violations and level == "A" and has_new_text:  # level A needs tags
            correct_xmp(pdf, True, "B", is_whole=True)
            return options, [f"it is {claim}, and the output has level b, since its new text has no tags"]
        if not report.violations:
            return options, []
        cause = report.violations[0].message
    correct_xmp(pdf, False, "B", is_whole=True)
    return {}, [f"it claims to be {claim}, and the output does not ({cause})"]


def _check(pdf: pikepdf.Pdf, flavour: str) -> tuple[Any, SaveOptions]:
    from pikepdf import pdfa

    if "/Docsr" in pdf.trailer:  # PDF/A allows the key, but the checker would stop at it. Saving puts it back
        del pdf.trailer["/Docsr"]
    options: SaveOptions = {"object_stream_mode": ObjectStreamMode.disable}
    options["force_version"] = "1.4" if flavour[0] == "1" else "1.7"
    return pdfa.check(pdf, flavour, **options), options
