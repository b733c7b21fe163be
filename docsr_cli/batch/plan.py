"""Which outputs a command makes from which inputs. Nothing is written until the whole plan is known to be safe."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from docsr_cli.batch.references import References
from docsr_cli.batch.selection import PageRanges
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import FileError
from docsr_cli.files.finding import find_scans, natural_key
from docsr_cli.files.formats import FORMATS, format_by_content, format_by_suffix
from docsr_cli.files.paths import Identity, identity, is_file, is_folder, suffix_of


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

    @property
    def name(self) -> Path:
        return self.sources[0]

    @property
    def members(self) -> tuple[Document, ...]:
        return self.joined or (self,)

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
    stdin: Path | None = None  # the files that stand for pipes
    stdout: Path | None = None
    prints_to_stderr: bool = False


@dataclass(frozen=True)
class _Item:
    sources: tuple[Path, ...]
    inputs: tuple[Path, ...]
    name: Path  # below an output folder
    in_batch: bool  # one of the contents of a folder, so that -o has to be a folder


def plan_files(paths: Sequence[Path], target: Target, reference: Path | None = None, frames: int = 0) -> Plan:
    """An output for each file, and folders mirrored. `degrade` asks for one or more `frames` of each."""
    plan, items = Plan(), []
    for path in dict.fromkeys(paths):
        if path.is_dir():
            _refuse_same_folder(path, target)
            items += [_Item((scan,), (scan,), scan.relative_to(path), True) for scan in _scans(path, target, plan)]
        else:
            items.append(_Item((path,), (path,), Path(path.name), len(paths) > 1))
    for item, document in _documents(items, target, reference, plan):
        plan.documents += _rescans(document, item, frames, document.output == target.path) if frames else [document]
    return _joined(plan, paths, target) if target.join else plan


def plan_frames(paths: Sequence[Path], target: Target, reference: Path | None = None) -> Plan:
    """One output for the files given, or one for each folder that holds frames."""
    plan, items = Plan(), []
    if not any(path.is_dir() for path in paths):
        items.append(_Item(tuple(paths), tuple(paths), Path(paths[0].name), False))
    elif any(path.is_file() for path in paths):
        raise UsageError("the inputs mix files and folders; give the frames of one page, or only folders")
    else:
        for path in dict.fromkeys(paths):
            _refuse_same_folder(path, target)
            items += _frame_folders(path, _scans(path, target, plan), len(paths) > 1)
    plan.documents = [document for _, document in _documents(items, target, reference, plan)]
    return _joined(plan, paths, target) if target.join else plan


def plan_database(paths: Sequence[Path], output: Path) -> Plan:
    """One database from all the files."""
    plan, target = Plan(), Target(str(output))
    if is_folder(output) or str(output) == "-":
        raise UsageError(f"{output} is a folder or a pipe; name the database's file, such as -o book.npz")
    scans = [scan for path in paths for scan in (_scans(path, target, plan) if path.is_dir() else [path])]
    if not plan.failures:
        plan.documents.append(Document(tuple(paths), tuple(dict.fromkeys(scans)), output, "npz"))
    return plan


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


def check_writes(plan: Plan, *, also_written: Iterable[Path] = ()) -> None:
    """Refuse a plan that writes one file twice, or writes to a file that it reads."""
    read = [
        *plan.also_read,
        *(path for document in plan.documents for path in (*document.inputs, *document.references.values()) if path),
    ]
    protected = {key: path for path in read if (key := _identity_if_known(path))}
    real_folder = cache(os.path.realpath)
    makers: dict[tuple[str, str], Path] = {}
    for output, source in [(document.output, document.name) for document in plan.documents] + [
        (path, path) for path in also_written
    ]:
        if (key := _identity_if_known(output)) in protected:
            raise UsageError(f"{output} would be written, but it is the input {protected[key]}; choose another name")
        place = real_folder(output.parent), output.name
        if place in makers:
            raise UsageError(
                f"{makers[place]} and {source} would both be written to {output}; "
                "rename one of them, or give them different output folders"
            )
        makers[place] = source


def _identity_if_known(path: Path) -> Identity | None:
    """A file that cannot be looked at cannot be read or replaced either, and fails alone when that is tried."""
    with suppress(FileError):
        return identity(path)
    return None


def _joined(plan: Plan, paths: Sequence[Path], target: Target) -> Plan:
    """One document for all, unless an input has failed already: it would be missing from it."""

    def in_order(path: Path) -> list[object]:
        return [natural_key(name) for name in path.parts]

    if plan.failures:
        return replace(plan, documents=[])
    members = tuple(sorted(plan.documents, key=lambda member: in_order(member.name)))
    inputs = tuple(path for member in members for path in member.inputs)
    whole = Document(tuple(sorted(paths, key=in_order)), inputs, target.path, members[0].format, pages=target.pages)
    return replace(plan, documents=[replace(whole, joined=members)])


def _scans(folder: Path, target: Target, plan: Plan) -> list[Path]:
    found = find_scans(folder, without=target.path)
    plan.failures += found.unreadable
    plan.passed_over += found.passed_over
    if not found.scans and not found.unreadable:
        plan.failures.append(FileError(folder, "the folder holds no images or PDFs; check the path"))
    return found.scans


def _refuse_same_folder(folder: Path, target: Target) -> None:
    if _identity_if_known(folder) == (identity(target.path) or ()):
        raise UsageError(f"{folder} is both the input and the output; give -o another folder")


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
            yield item, Document(item.sources, item.inputs, output, kind, (), references.find(item.name), target.pages)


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
