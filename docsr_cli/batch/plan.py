"""Which outputs a command makes from which inputs. Nothing is written until the whole plan is known to be safe."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from docsr_cli.batch.selection import PageRanges
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import FileError
from docsr_cli.files.finding import Found, References, find_own_outputs, find_scans, natural_key
from docsr_cli.files.formats import FORMATS, format_by_content, format_by_suffix
from docsr_cli.files.paths import Identity, identity, is_file, is_folder, suffix_of

ROOMY_FORMATS = ("png", "tiff")  # the second holds everything


@dataclass(frozen=True)
class Target:
    """Where the outputs go. Each field is the option of that name."""

    output: str  # as it was typed
    format: str | None = None
    pages: PageRanges | None = None
    join: bool = False
    split: bool = False

    def __post_init__(self) -> None:
        if self.join and self.split:
            raise UsageError("--join and --split contradict each other; give one of them")

    @property
    def path(self) -> Path:
        return Path(self.output)

    @cached_property
    def is_folder(self) -> bool:
        return self.output.endswith(("/", os.sep)) or is_folder(self.path)


@dataclass(frozen=True)
class Document:
    """One file to write, and the files that it is made from."""

    sources: tuple[Path, ...]  # as the user knows them: the files, or the folder that they were found in
    inputs: tuple[Path, ...]
    output: Path
    format: str
    rescans: tuple[int, ...] = ()  # which simulated scans `degrade` puts in this file
    reference: Path | None = None
    pages: PageRanges | None = None  # of each input
    joined: tuple[Document, ...] = ()  # under --join, what would otherwise have been files of their own
    other_formats: tuple[str, ...] = ()  # to try in turn if `format`, which nobody asked for, cannot hold the result
    text: str | None = None  # the kind of text file that goes beside the output
    is_piped: bool = False  # an input or the output is a temporary file, whose place means nothing

    @property
    def name(self) -> Path:
        return self.sources[0]

    @property
    def members(self) -> tuple[Document, ...]:
        return self.joined or (self,)

    @property
    def text_output(self) -> Path | None:
        return text_beside(self.output, self.text) if self.text else None

    def in_format(self, kind: str) -> Document:
        return replace(self, format=kind, output=self.output.with_suffix(FORMATS[kind].suffixes[0]))

    @cached_property
    def references(self) -> dict[Path, Path | None]:
        """By the name of each member."""
        return {member.name: member.reference for member in self.members}


@dataclass
class Plan:
    documents: list[Document] = field(default_factory=list)
    failures: list[FileError] = field(default_factory=list)  # inputs that failed before they became documents
    passed_over: Counter[str] = field(default_factory=Counter)  # the folders' other files, by suffix
    also_read: list[Path] = field(default_factory=list)
    own_outputs: int = 0  # found in the folders, and passed over


@dataclass(frozen=True)
class _Item:
    sources: tuple[Path, ...]
    inputs: tuple[Path, ...]
    name: Path  # below an output folder
    in_batch: bool  # one of the contents of a folder, so that -o has to be a folder


def plan_files(paths: Sequence[Path], target: Target, reference: Path | None = None, frames: int = 0) -> Plan:
    """An output for each file, and folders mirrored. `degrade` asks for one or more `frames` of each."""
    plan, items = Plan(), []
    folders = _find_scans(paths, target, plan)
    for path in dict.fromkeys(paths):
        if path in folders:
            items += [_Item((scan,), (scan,), scan.relative_to(path), True) for scan in folders[path]]
        else:
            items.append(_Item((path,), (path,), Path(path.name), len(paths) > 1))
    for item, document in _documents(items, target, reference, plan):
        plan.documents += _rescans(document, item, frames, document.output == target.path) if frames else [document]
    return _joined(plan, paths, target) if target.join else plan


def plan_frames(paths: Sequence[Path], target: Target, reference: Path | None = None) -> Plan:
    """One output for the files given, or one for each folder that holds frames."""
    plan, items = Plan(), []
    folders = _find_scans(paths, target, plan, of_frames=True)
    if not folders:
        items.append(_Item(tuple(paths), tuple(paths), Path(paths[0].name), False))
    elif any(path.is_file() for path in paths):
        raise UsageError("the inputs mix files and folders; give the frames of one page, or only folders")
    else:
        missing = (path for path in paths if path not in folders)
        plan.failures += [FileError(path, "no folder can be found there; check the path") for path in missing]
        for path, scans in folders.items():
            items += _frame_folders(path, scans, len(paths) > 1)
    plan.documents = [document for _, document in _documents(items, target, reference, plan)]
    return _joined(plan, paths, target) if target.join else plan


def plan_database(paths: Sequence[Path], output: Path) -> Plan:
    """One database from all the files."""
    plan, target = Plan(), Target(str(output))
    if is_folder(output) or str(output) == "-":
        raise UsageError(f"{output} is a folder or a pipe; name the database's file, such as -o book.npz")
    folders = _find_scans(paths, target, plan)
    scans = [scan for path in paths for scan in folders.get(path, [path])]
    if not plan.failures:
        plan.documents.append(Document(tuple(paths), tuple(dict.fromkeys(scans)), output, "npz"))
    return plan


def text_beside(output: Path, kind: str) -> Path:
    """Where the text file of an output, or of its draft, goes."""
    return output.with_suffix(f".{kind}")


def split_pages(document: Document, numbers: Sequence[int]) -> list[Document]:
    """--split: a file for each of these pages of the document."""
    output = document.output
    return [
        replace(
            document,
            output=output.with_stem(f"{output.stem}-{number:04}"),
            pages=PageRanges(((number, number),)) if len(numbers) > 1 else document.pages,
        )
        for number in numbers
    ]


class OutputNames:
    """Refuses to write one file twice, or to write to a file that the plan reads."""

    def __init__(self, plan: Plan) -> None:
        read = (path for one in plan.documents for path in (*one.inputs, *one.references.values()) if path)
        self._read = {key: path for path in (*plan.also_read, *read) if (key := _identity_if_known(path))}
        self._real_folder = cache(os.path.realpath)
        self._makers: dict[str, list[Path]] = {}
        for document in plan.documents:
            for output in filter(None, (document.output, document.text_output)):
                self.reserve(output, document.name)

    def reserve(self, output: Path, source: Path) -> None:
        if (key := _identity_if_known(output)) in self._read:
            raise UsageError(f"{output} would be written, but it is the input {self._read[key]}; choose another name")
        place, own = os.path.normcase(Path(self._real_folder(output.parent), output.name)), [source]
        if (first := self._makers.setdefault(place, own)) is not own:
            raise UsageError(
                f"{first[0]} and {source} would both be written to {output}; "
                "rename one of them, or give them different output folders"
            )


def _identity_if_known(path: Path) -> Identity | None:
    """A file that cannot be looked at cannot be read or replaced either, and fails alone when that is tried."""
    with suppress(FileError):
        return identity(path)
    return None


def _joined(plan: Plan, paths: Sequence[Path], target: Target) -> Plan:
    """One document for all, unless an input has failed already: it would be missing from it."""

    def in_order(path: Path) -> list[object]:
        return [natural_key(name) for name in path.parts]

    if plan.failures or not plan.documents:
        return replace(plan, documents=[])
    members = tuple(sorted(plan.documents, key=lambda member: in_order(member.name)))
    inputs = tuple(path for member in members for path in member.inputs)
    whole = Document(tuple(sorted(paths, key=in_order)), inputs, target.path, members[0].format, pages=target.pages)
    return replace(plan, documents=[replace(whole, joined=members)])


def _find_scans(
    paths: Sequence[Path], target: Target, plan: Plan, *, of_frames: bool = False
) -> dict[Path, list[Path]]:
    """The scans in each input that is a folder. One that cannot be looked at fails when it is read as a file."""
    folders = {}
    for folder in filter(Path.is_dir, dict.fromkeys(paths)):
        if identity(folder) == identity(target.path):
            raise UsageError(f"{folder} is both the input and the output; give -o another folder")
        found = find_scans(folder, without=target.path)
        plan.failures += found.unreadable
        plan.passed_over += found.passed_over
        if not found.scans and not found.unreadable:
            plan.failures.append(FileError(folder, "the folder holds no images or PDFs; check the path"))
        if of_frames:
            cause = "this page's folder holds no frames; add them, or remove the folder"
            plan.failures += [FileError(page, cause) for page in _empty_pages(folder, found)]
        folders[folder] = found.scans
    own = find_own_outputs([scan for scans in folders.values() for scan in scans], paths)
    plan.own_outputs = len(own - set(paths))
    return {folder: [scan for scan in scans if scan not in own] for folder, scans in folders.items()}


def _empty_pages(root: Path, found: Found) -> list[Path]:
    """The folders without a scan that stand beside folders with some. Each is a missing page."""
    pages, holding = {scan.parent for scan in found.scans}, {above for scan in found.scans for above in scan.parents}
    return [path for path in found.folders if path != root and path not in holding and path.parent in holding - pages]


def _frame_folders(root: Path, scans: list[Path], in_batch: bool) -> list[_Item]:
    pages: dict[Path, list[Path]] = {}
    for scan in scans:
        pages.setdefault(scan.parent, []).append(scan)
    if root in pages and len(pages) > 1:
        raise UsageError(
            f"{root} holds both frames ({pages[root][0].name}) and subfolders of frames; "
            "move each page's frames into a subfolder, and outputs elsewhere"
        )
    items = []
    for folder, frames in pages.items():
        name = root.resolve().name if folder == root else folder.relative_to(root)
        items.append(_Item((folder,), tuple(frames), Path(f"{name}.png"), in_batch or len(pages) > 1))
    return items


def _documents(
    items: list[_Item], target: Target, reference: Path | None, plan: Plan
) -> Iterator[tuple[_Item, Document]]:
    references = References(reference, len(items))
    for item in items:
        try:
            output, kind = _output(item, target)
        except FileError as error:
            plan.failures.append(error)
        else:
            is_asked_for = target.format or output == target.path
            others = () if is_asked_for else tuple(other for other in ROOMY_FORMATS if other != kind)
            document = Document(item.sources, item.inputs, output, kind, (), references.find(item.name), target.pages)
            yield item, replace(document, other_formats=others)


def _output(item: _Item, target: Target) -> tuple[Path, str]:
    named = None if target.is_folder else format_by_suffix(target.path)
    if target.join and not (named and FORMATS[named].many_pages):
        raise UsageError(
            f"--join writes one PDF or TIFF; give -o a name that ends in .pdf or .tif, not {target.output}"
        )
    is_one_file = target.join or not item.in_batch
    if not is_one_file and not target.is_folder and (named or is_file(target.path)):
        raise UsageError(
            f"there are several inputs or a folder, but -o {target.path} names a file; give -o a folder, or add --join"
        )
    if is_one_file and not target.is_folder and (suffix_of(target.path) or is_file(target.path)):
        kind = named or target.format
        if kind is None or not FORMATS[kind].writable:
            suffixes = ", ".join(known.suffixes[0] for known in FORMATS.values() if known.writable)
            raise UsageError(f"docsr cannot write {target.path}; end the name in {suffixes}, or in / for a folder")
        if target.format not in (None, kind):
            raise UsageError(f"--format {target.format} contradicts -o {target.path}; leave --format out")
        return target.path, kind
    own = format_by_suffix(item.name)
    found = target.format or own or format_by_content(item.inputs[0])
    kind = FORMATS[found].written_as or found
    if kind == own:
        return target.path / item.name, kind
    stem = item.name.with_suffix("") if own else item.name
    return target.path / f"{stem}{FORMATS[kind].suffixes[0]}", kind


def _rescans(document: Document, item: _Item, frames: int, is_named: bool) -> list[Document]:
    """Lay the frames out as upscale-multi reads them: pages of one file, numbered files, or a subfolder a page."""
    if frames == 1 or (is_named and FORMATS[document.format].many_pages):
        return [replace(document, rescans=tuple(range(frames)))]
    stem = document.output.with_suffix("")
    prefix = stem / stem.name if item.in_batch else stem
    names = (Path(f"{prefix}-{frame + 1:0{len(str(frames))}}{document.output.suffix}") for frame in range(frames))
    return [replace(document, output=name, rescans=(frame,)) for frame, name in enumerate(names)]
