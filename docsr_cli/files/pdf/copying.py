"""Copying pages into another PDF, for --pages, --split and --join.

What belongs to the pages and their documents goes along, or is named in a note. Nothing of other pages does.
pikepdf carries the pages with their bookmarks, link targets and layers; `catalog.py` has what documents say.
"""

import io
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream

from docsr_cli.files.paths import version_of
from docsr_cli.files.pdf.document import entries_of, items_of, opened

NAMED_RESOURCES = ("/XObject", "/Font", "/Pattern", "/Shading", "/ExtGState", "/Properties")
UNKEPT_PAGE_KEYS = ("/B", "/StructParents", "/DPart", "/SeparationInfo")  # links to what describes all the pages


@dataclass
class Part:
    """Some pages of one PDF, and what the user should know about their copy."""

    pdf: Any
    indices: Sequence[int]
    notes: list[str] = field(default_factory=list)
    copies: dict[tuple[int, int], Any] = field(default_factory=dict)  # of the pages, by the source's object numbers

    @cached_property
    def is_whole(self) -> bool:
        return len(self.indices) == len(self.pdf.pages)

    @cached_property
    def pages(self) -> list[Any]:
        return [self.pdf.pages[index].obj for index in self.indices]


def empty_like(source: Path | None) -> Any:
    """A PDF without pages, which has the encryption of `source`."""
    return pikepdf.open(io.BytesIO(_emptied(source, version_of(source)))) if source else pikepdf.new()


@lru_cache(maxsize=1)
def _emptied(source: Path, version: object) -> bytes:
    """Without its owner's password, only a document itself can be saved with its encryption."""
    with opened(source) as pdf, io.BytesIO() as file:
        del pdf.pages[:]
        for key in set(pdf.Root.keys()) - {"/Type", "/Pages"}:
            del pdf.Root[key]
        for key in set(pdf.Root.Pages.keys()) - {"/Type", "/Kids", "/Count"}:
            del pdf.Root.Pages[key]
        pdf.trailer.Info = pdf.make_indirect(Dictionary())
        pdf.save(file, encryption=True)
        return file.getvalue()


def copy_foreign(pdf: Any, source: Any, value: Any) -> Any:
    """pikepdf copies only indirect objects. Each is copied once, however often it is asked for."""
    return pdf.copy_foreign(source.make_indirect(Array([value])))[0]


def unique_name(name: str, taken: Container[str]) -> str:
    return next(one for one in chain([name], (f"{name} ({number})" for number in count(2))) if one not in taken)


def append_pages(pdf: Any, part: Part) -> None:
    """The source is changed, but only in ways that show nowhere."""
    for page in part.pages:
        if "/Annots" in page:
            page.Annots = _make_indirect(part.pdf, page.Annots)
        if not part.is_whole:
            _drop_unused_resources(page, set())
    start = len(pdf.pages)
    # Its own way with forms makes second copies of all annotations, which parts replies and pop-ups from theirs.
    result = pdf.add_pages_from(part.pdf, part.indices, forms="strip")
    for position, page in enumerate(part.pages, start):
        copy = part.copies[page.objgen] = pdf.pages[position].obj
        if "/Annots" in page:
            copy.Annots = [pdf.copy_foreign(annotation) for annotation in page.Annots]
        for key in UNKEPT_PAGE_KEYS:
            if key in copy:
                del copy[key]
    _drop_dead_links(part, set(result.dropped_dests))
    _copy_fields(pdf, part)
    if result.outline_items_dropped and (part.is_whole or any(map(_leads_elsewhere, _bookmarks(part.pdf)))):
        part.notes.append("its bookmarks that lead to no page are not kept")


def cut_off_other_pages(pdf: Any) -> None:
    """Empty the annotations and fields of other pages, which replies, buttons and signatures have drawn in."""
    shown = [annotation for page in pdf.pages for annotation in items_of(page.obj.get("/Annots"))]
    kept = {one.objgen for annotation in shown for one in _lineage(annotation)}
    for one in pdf.objects:
        if isinstance(one, Dictionary) and one.objgen not in kept and one.objgen != pdf.Root.objgen:
            is_annotation_or_field = (
                "/Rect" in one or "/FT" in one or ("/T" in one and {"/Kids", "/Parent"} & one.keys())
            )
            is_tag = "/S" in one and isinstance(one.get("/P"), Dictionary)
            if is_annotation_or_field or is_tag or one.get("/Type") == Name.Catalog:
                for key in entries_of(one):
                    del one[key]
    for annotation in shown:
        for key in ("/IRT", "/Popup", "/Parent"):
            if isinstance(annotation.get(key), Dictionary) and not annotation[key].keys():
                del annotation[key]


def _drop_unused_resources(holder: Any, seen: set[tuple[int, int]]) -> set[Any]:
    """Some writers give every page and form the images of all. One that has none returns the names that it uses."""
    if not isinstance(holder, Dictionary | Stream) or holder.objgen in seen:
        return set()
    is_font = "/CharProcs" in holder
    drawings = entries_of(holder.CharProcs).values() if is_font else [holder]
    instructions = (instruction for one in drawings for instruction in pikepdf.parse_content_stream(one))
    waiting = {operand for one in instructions for operand in one.operands if isinstance(operand, Name)}
    if not isinstance(resources := holder.get("/Resources"), Dictionary):
        return waiting
    seen |= {holder.objgen} if holder.is_indirect else set()
    for annotation in items_of(holder.get("/Annots")):
        for appearance in entries_of(annotation.get("/AP")).values():
            for state in [appearance] if isinstance(appearance, Stream) else entries_of(appearance).values():
                waiting |= _drop_unused_resources(state, seen)
    used = {kind: Dictionary() for kind in NAMED_RESOURCES if isinstance(resources.get(kind), Dictionary)}
    while waiting:
        name = waiting.pop()
        for kind, kept in used.items():
            if name in resources[kind] and name not in kept:
                kept[name] = resources[kind][name]
                waiting |= _drop_unused_resources(_drawing_in(kept[name]), seen)
    holder.Resources = Dictionary(entries_of(resources) | used)
    return set()


def _drawing_in(resource: Any) -> Any:
    """The form, pattern, soft mask or font of drawn letters that has resources in its turn."""
    if isinstance(resource, Stream):
        return None if resource.get("/Subtype") == Name.Image else resource
    entries = entries_of(resource)
    return resource if "/CharProcs" in entries else entries_of(entries.get("/SMask")).get("/G")


def _drop_dead_links(part: Part, dead_names: set[str]) -> None:
    def is_dead(annotation: Any) -> bool:
        action = entries_of(annotation.get("/A"))
        target = action.get("/D") if action.get("/S") == Name.GoTo else annotation.get("/Dest")
        is_gone = len(target) and target[0] is None if isinstance(target, Array) else str(target) in dead_names
        return annotation.get("/Subtype") == Name.Link and bool(is_gone)

    dropped = 0
    for page in part.copies.values():
        if dead := {one.objgen for one in items_of(page.get("/Annots")) if is_dead(one)}:
            page.Annots = [one for one in page.Annots if one.objgen not in dead]
            dropped += len(dead)
    if dropped:
        part.notes.append(f"its links to pages that are not in the output are not kept ({dropped})")


def _copy_fields(pdf: Any, part: Part) -> None:
    """The fields that have a widget on the pages, without the branches that have none."""
    form = entries_of(part.pdf.Root.get("/AcroForm"))
    annotations = (one for page in part.pages for one in items_of(page.get("/Annots")))
    lineages = [list(_lineage(one)) for one in annotations if one.get("/Subtype") == Name.Widget]
    roots = {lineage[-1].objgen: lineage[-1] for lineage in lineages}
    listed = _make_indirect(part.pdf, form.get("/Fields"))
    if part.is_whole:
        roots |= {one.objgen: one for one in listed}
    else:
        copies = [pdf.copy_foreign(one) for lineage in lineages for one in lineage]
        kept = {copy.objgen for copy in copies}
        for copy in {copy.objgen: copy for copy in copies if "/Kids" in copy}.values():
            copy.Kids = [kid for kid in items_of(copy.Kids) if isinstance(kid, Dictionary) and kid.objgen in kept]
        if any("/V" in one and not {"/Kids", "/Rect"} & one.keys() for one in listed):
            part.notes.append("its form fields that lie on no page are not kept")
    if "/XFA" in form:
        part.notes.append("its XFA form data is not kept; the fields on its pages are")
    if not roots:
        return
    fields = [pdf.copy_foreign(root) for root in roots.values()]
    for copy in fields:
        for key in {"/DA", "/Q"} & form.keys() - copy.keys():  # the document's defaults, which its fields inherit
            copy[key] = form[key]
    if "/AcroForm" not in pdf.Root:
        pdf.Root.AcroForm = Dictionary(Fields=[])
    joined = pdf.Root.AcroForm
    taken = {str(one.T) for one in joined.Fields if "/T" in one}
    if clashes := [copy for copy in fields if str(copy.get("/T")) in taken]:  # fields of one name share one value
        part.notes.append("its form fields are renamed where an earlier file has the same names")
    taken |= {str(copy.get("/T")) for copy in fields}
    for copy in clashes:
        copy.T = unique_name(str(copy.T), taken)
    joined.Fields.extend(fields)
    if form.get("/NeedAppearances"):
        joined.NeedAppearances = True
    if fonts := entries_of(entries_of(form.get("/DR")).get("/Font")):
        earlier = entries_of(entries_of(joined.get("/DR")).get("/Font"))
        joined.DR = Dictionary(Font={name: copy_foreign(pdf, part.pdf, one) for name, one in fonts.items()} | earlier)
    calculated = [one for one in items_of(form.get("/CO")) if isinstance(one, Dictionary) and one.is_indirect]
    on_pages = {one.objgen for lineage in lineages for one in lineage}
    if order := [pdf.copy_foreign(one) for one in calculated if part.is_whole or one.objgen in on_pages]:
        joined.CO = [*items_of(joined.get("/CO")), *order]


def _make_indirect(pdf: Any, array: Any) -> list[Any]:
    """Its dictionaries, each as an object of its own."""
    found = (one for one in items_of(array) if isinstance(one, Dictionary))
    return [one if one.is_indirect else pdf.make_indirect(one) for one in found]


def _lineage(annotation: Any) -> Iterator[Any]:
    """An annotation, and if it is a widget the fields above it."""
    one, seen = annotation, set()
    while isinstance(one, Dictionary) and one.is_indirect and one.objgen not in seen:
        yield one
        seen.add(one.objgen)
        one = one.get("/Parent") if annotation.get("/Subtype") == Name.Widget else None


def _bookmarks(pdf: Any) -> Iterator[Any]:
    waiting = list(pdf.open_outline().root)
    while waiting:
        yield (item := waiting.pop())
        waiting += item.children


def _leads_elsewhere(bookmark: Any) -> bool:
    return bookmark.action is not None and bookmark.action.get("/S") != Name.GoTo
