"""Giving a PDF that is made of other PDFs' pages what those documents say: titles, labels, attachments and PDF/A."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, NameTree, NumberTree, Stream

from docsr_cli.files.pdf.copying import Part, append_pages, copy_foreign, cut_off_other_pages, unique_name
from docsr_cli.files.pdf.document import entries_of, items_of

# The first document that has one of these gives it to the whole.
SETTINGS = {"/Lang": "language", "/ViewerPreferences": "viewer preferences", "/PageLayout": "page layout"}
SETTINGS |= {"/PageMode": "page mode", "/URI": "base address", "/AA": "scripts", "/Collection": "portfolio view"}
UNKEPT = {"/StructTreeRoot": "tags", "/Threads": "article threads", "/PieceInfo": "editing data", "/DPartRoot": "parts"}
UNKEPT |= {"/SpiderInfo": "web capture data", "/Templates": "page templates", "/Renditions": "media"}
OF_THE_MAKING = {"/Producer", "/Creator", "/CreationDate", "/ModDate", "/Trapped", "/Docsr"}  # in the information
PDFA = ("pdfaid:part", "pdfaid:conformance", "pdfaid:rev", "pdfaid:amd", "pdfaid:corr")


def copy_pages(pdf: Any, parts: Sequence[Part]) -> None:
    """Fill an empty PDF with these pages. Each part is given its notes."""
    for part in parts:
        append_pages(pdf, part)
    if not all(part.is_whole for part in parts):
        cut_off_other_pages(pdf)
    for part in parts:
        _copy_destinations(pdf, part)
        _copy_attachments(pdf, part)
        _copy_settings(pdf, part)
    _copy_labels(pdf, parts)
    _copy_description(pdf, parts)


def _copy_destinations(pdf: Any, part: Part) -> None:
    """Links have brought theirs along; other files may lead to the rest."""

    def copied(target: Any) -> Array | None:
        place = items_of(target.get("/D") if isinstance(target, Dictionary) else target)
        page = part.copies.get(place[0].objgen) if place and isinstance(place[0], Dictionary) else None
        return None if page is None else Array([page, *place[1:]])

    for name, target in _read_names(part.pdf, "/Dests").items():
        if (place := copied(target)) is not None and name not in (tree := _name_tree(pdf, "/Dests")):
            tree[name] = place
    old_style = {name: copied(target) for name, target in entries_of(part.pdf.Root.get("/Dests")).items()}
    if kept := {name: place for name, place in old_style.items() if place is not None}:
        pdf.Root.Dests = Dictionary(kept | entries_of(pdf.Root.get("/Dests")))
    start = part.pdf.Root.get("/OpenAction")
    if (
        start is not None
        and "/OpenAction" not in pdf.Root
        and pdf.pages[0].obj.objgen in _numbers(part.copies.values())
    ):
        is_script = entries_of(start).get("/S", Name.GoTo) != Name.GoTo
        if (action := copy_foreign(pdf, part.pdf, start) if is_script else copied(start)) is not None:
            pdf.Root.OpenAction = action


def _copy_attachments(pdf: Any, part: Part) -> None:
    """And the document's scripts. A file that is pinned to another page is that page's."""
    attached = _read_names(part.pdf, "/EmbeddedFiles")
    associated = items_of(part.pdf.Root.get("/AF"))
    others = set()
    for page in part.pdf.pages if (attached or associated) and not part.is_whole else ():
        others |= set() if page.obj.objgen in part.copies else _pinned_files(page.obj)
    others -= {key for page in part.pages for key in _pinned_files(page)}
    attached = {name: file for name, file in attached.items() if not _numbers([file]) & others}
    for kind, entries in (("/EmbeddedFiles", attached), ("/JavaScript", _read_names(part.pdf, "/JavaScript"))):
        for name, value in entries.items():
            tree = _name_tree(pdf, kind)
            tree[unique_name(name, tree)] = copy_foreign(pdf, part.pdf, value)
    if files := [copy_foreign(pdf, part.pdf, file) for file in associated if not _numbers([file]) & others]:
        pdf.Root.AF = [*items_of(pdf.Root.get("/AF")), *files]


def _pinned_files(page: Any) -> set[tuple[int, int]]:
    annotations = (entries_of(one).get("/FS") for one in items_of(page.get("/Annots")))
    return _numbers([*annotations, *items_of(page.get("/AF"))])


def _copy_settings(pdf: Any, part: Part) -> None:
    root, lost = part.pdf.Root, []
    for key, what in SETTINGS.items():
        if key in root and key not in pdf.Root:
            pdf.Root[key] = copy_foreign(pdf, part.pdf, root[key])
        elif key in root and root[key] != pdf.Root[key]:
            lost.append(what)
    present = root.keys() | entries_of(root.get("/Names")).keys()
    if lost := lost + [what for key, what in UNKEPT.items() if key in present]:
        part.notes.append(f"the output does not keep its {', '.join(lost)}")


def _copy_labels(pdf: Any, parts: Sequence[Part]) -> None:
    """A page without a label among pages with one shows its place in the output."""
    if not any("/PageLabels" in part.pdf.Root for part in parts):
        return
    ranges: list[Any] = []
    position, follows = 0, None
    for number, part in enumerate(parts):
        labels = _read_tree(NumberTree, part.pdf, part.pdf.Root.get("/PageLabels"))
        starts = sorted(labels)
        for index in part.indices:
            start = starts[at - 1] if (at := bisect_right(starts, index)) else None
            if (number, start, index) != follows:
                style = {"/S": Name.D} if start is None else entries_of(labels[start])
                first = position + 1 if start is None else int(style.get("/St", 1)) + index - start
                own = {key: copy_foreign(pdf, part.pdf, style[key]) for key in ("/S", "/P") if key in style}
                ranges += [position, Dictionary(own | {"/St": first})]
            position, follows = position + 1, (number, start, index + 1)
    pdf.Root.PageLabels = Dictionary(Nums=ranges)


def _copy_description(pdf: Any, parts: Sequence[Part]) -> None:
    """The information and XMP of the first document that has a title, and a claim to PDF/A if it holds for all."""
    infos = [entries_of(part.pdf.trailer.get("/Info")) for part in parts]
    claims, titles = zip(*(read_xmp(part.pdf) for part in parts), strict=True)
    titles = tuple(title or str(info.get("/Title", "")) for info, title in zip(infos, titles, strict=True))
    first = max(range(len(parts)), key=lambda at: (bool(titles[at]), bool(infos[at].keys() - OF_THE_MAKING)))
    leader, kept = parts[first].pdf, dict(infos[first])
    if isinstance(leader.Root.get("/Metadata"), Stream):
        pdf.Root.Metadata = pdf.make_stream(leader.Root.Metadata.read_bytes(), Type=Name.Metadata, Subtype=Name.XML)
    for part, info, title in zip(parts, infos, titles, strict=True):
        lost = {key: str(value) for key, value in info.items() if value and value != kept.get(key)}
        lost |= {"/Title": title} if title and title != titles[first] else {}
        if words := [f"{key[1:].lower()} {value!r}" for key, value in lost.items() if key not in OF_THE_MAKING]:
            part.notes.append(f"the output has another file's description, and not its {', '.join(words)}")
    pdf.docinfo = pdf.make_indirect(copy_foreign(pdf, leader, Dictionary(kept)))
    intents = [_describe_intents(part.pdf) for part in parts]
    has_one_intent = all(one == intents[0] for one in intents)
    if has_one_intent and intents[0]:
        pdf.Root.OutputIntents = copy_foreign(pdf, leader, leader.Root.OutputIntents)
    holds = has_one_intent and len({claim[0] for claim in claims}) == 1
    level = "U" if all(claim[1] in ("A", "U") for claim in claims) and claims[0][0] != "1" else "B"  # A needs tags
    for part, claim, intent in zip(parts, claims, intents, strict=True):
        if claim[0] and not holds:
            part.notes.append("it is PDF/A, and the output is not, since the joined files differ in that")
        elif claim[1] in ("A", "U") and claim[1] != level:
            part.notes.append(f"it is PDF/A-{claim[0]}{claim[1].lower()}, and the output has level {level.lower()}")
        elif intent and not has_one_intent:
            part.notes.append("its output intent is not kept, since the joined files differ in that")
    correct_xmp(pdf, holds, level, is_whole=parts[first].is_whole)


def correct_xmp(pdf: Any, is_pdfa: bool, level: str, *, is_whole: bool) -> None:
    """Take out the claims that no longer hold, and the pictures of pages that may be left out."""
    if "/Metadata" not in pdf.Root:
        return
    xmp = pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False)
    untrue = ["pdfuaid:part", *(() if is_pdfa else PDFA), *(() if is_whole else ("xmp:Thumbnails", "xmp:PageInfo"))]
    untrue = [key for key in untrue if key in xmp]
    is_too_high = is_pdfa and xmp.get(PDFA[1]) in ("A", "U") and xmp[PDFA[1]] != level
    if untrue or is_too_high:
        with xmp:
            for key in untrue:
                del xmp[key]
            if is_too_high:
                xmp[PDFA[1]] = level


def read_xmp(pdf: Any) -> tuple[tuple[str | None, str | None], str]:
    """The part and level of PDF/A that it claims, and its title."""
    if isinstance(pdf.Root.get("/Metadata"), Stream):
        with suppress(pikepdf.PdfError):
            xmp = pdf.open_metadata()
            return (xmp.get(PDFA[0]), xmp.get(PDFA[1])), str(xmp.get("dc:title") or "")
    return (None, None), ""


def _describe_intents(pdf: Any) -> list[tuple[str, bytes]]:
    intents = map(entries_of, items_of(pdf.Root.get("/OutputIntents")))
    profiles = ((one.get("/S"), one.get("/DestOutputProfile")) for one in intents)
    # Two makings of one profile differ only in their headers.
    return [(str(kind), one.read_bytes()[128:] if isinstance(one, Stream) else b"") for kind, one in profiles]


def _read_names(pdf: Any, kind: str) -> dict[str, Any]:
    return _read_tree(NameTree, pdf, entries_of(pdf.Root.get("/Names")).get(kind))


def _read_tree(kind: Any, pdf: Any, root: Any) -> dict[Any, Any]:
    if not isinstance(root, Dictionary):
        return {}
    return dict(kind(root if root.is_indirect else pdf.make_indirect(root)).items())


def _name_tree(pdf: Any, kind: str) -> NameTree:
    if "/Names" not in pdf.Root:
        pdf.Root.Names = Dictionary()
    if kind not in pdf.Root.Names:
        pdf.Root.Names[kind] = NameTree.new(pdf).obj
    return NameTree(pdf.Root.Names[kind])


def _numbers(objects: Any) -> set[tuple[int, int]]:
    """Of those that are indirect."""
    return {one.objgen for one in objects if isinstance(one, Dictionary) and one.is_indirect}
