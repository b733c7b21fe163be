"""Which outputs a command makes from which inputs. Nothing is written until the whole plan is known to be safe."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from docsr_cli.batch.job import Job
from docsr_cli.errors import UsageError
from docsr_cli.files.failures import FileError
from docsr_cli.files.finding import find_scans, identity
from docsr_cli.files.formats import FORMATS, format_by_content, format_by_suffix


@dataclass(frozen=True)
class Target:
    """Where the outputs go: `-o` and `--format`."""

    path: Path
    is_folder: bool  # it exists as one, or was typed with a closing slash
    format: str | None = None
    reference: Path | None = None


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    failures: list[FileError] = field(default_factory=list)  # inputs that failed before they became jobs


@dataclass(frozen=True)
class _Item:
    sources: tuple[Path, ...]
    inputs: tuple[Path, ...]
    name: Path  # below an output folder
    in_batch: bool  # one of the contents of a folder, so that -o has to be a folder


def plan_files(paths: Sequence[Path], target: Target, frames: int = 0) -> Plan:
    """An output for each file, and folders mirrored. `degrade` asks for one or more `frames` of each."""
    plan, items = Plan(), []
    for path in dict.fromkeys(paths):
        if path.is_dir():
            _refuse_same_folder(path, target)
            items += [_Item((scan,), (scan,), scan.relative_to(path), True) for scan in _scans(path, target, plan)]
        else:
            items.append(_Item((path,), (path,), Path(path.name), len(paths) > 1))
    for item, job in _jobs(items, target, plan):
        plan.jobs += _frame_jobs(job, item, frames, job.output == target.path) if frames else [job]
    return plan


def plan_frames(paths: Sequence[Path], target: Target) -> Plan:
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
    plan.jobs = [job for _, job in _jobs(items, target, plan)]
    return plan


def plan_database(paths: Sequence[Path], output: Path) -> Plan:
    """One database from all the files."""
    plan, target = Plan(), Target(output, False)
    if output.is_dir():
        raise UsageError(f"{output} is a folder; name the database's file, such as -o book.npz")
    scans = [scan for path in paths for scan in (_scans(path, target, plan) if path.is_dir() else [path])]
    if not plan.failures:
        plan.jobs.append(Job(tuple(paths), tuple(dict.fromkeys(scans)), output, "npz"))
    return plan


def check_writes(plan: Plan, *, also_read: Iterable[Path] = (), also_written: Iterable[Path] = ()) -> None:
    """Refuse a plan that writes one file twice, or writes to a file that it reads."""
    read = [*also_read, *(path for job in plan.jobs for path in (*job.inputs, job.reference) if path)]
    protected = {key: path for path in read if (key := identity(path))}
    real_folder = cache(os.path.realpath)
    makers: dict[tuple[str, str], Path] = {}
    for output, source in [(job.output, job.name) for job in plan.jobs] + [(path, path) for path in also_written]:
        if (key := identity(output)) in protected:
            raise UsageError(f"{output} would be written, but it is the input {protected[key]}; choose another name")
        place = real_folder(output.parent), output.name
        if place in makers:
            raise UsageError(
                f"{makers[place]} and {source} would both be written to {output}; "
                "rename one of them, or give them different output folders"
            )
        makers[place] = source


def _scans(folder: Path, target: Target, plan: Plan) -> list[Path]:
    found = find_scans(folder, without=target.path)
    plan.failures += found.unreadable
    if not found.scans and not found.unreadable:
        plan.failures.append(FileError(folder, "the folder holds no images or PDFs; check the path"))
    return found.scans


def _refuse_same_folder(folder: Path, target: Target) -> None:
    if folder.is_dir() and identity(folder) == identity(target.path):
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


def _jobs(items: list[_Item], target: Target, plan: Plan) -> Iterator[tuple[_Item, Job]]:
    references = _References(target.reference, len(items))
    for item in items:
        try:
            output, kind = _output(item, target)
        except FileError as error:
            plan.failures.append(error)
        else:
            yield item, Job(item.sources, item.inputs, output, kind, reference=references.find(item.name))


def _output(item: _Item, target: Target) -> tuple[Path, str]:
    named = None if target.is_folder else format_by_suffix(target.path)
    if item.in_batch and not target.is_folder and (named or target.path.is_file()):
        raise UsageError(f"there are several inputs or a folder, but -o {target.path} names a file; give -o a folder")
    if not item.in_batch and not target.is_folder and (target.path.suffix or target.path.is_file()):
        kind = named or target.format
        if kind is None or FORMATS[kind].written_as:
            suffixes = ", ".join(known.suffixes[0] for known in FORMATS.values() if not known.written_as)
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


def _frame_jobs(job: Job, item: _Item, frames: int, is_named: bool) -> list[Job]:
    """Lay the frames out as upscale-multi reads them: pages of one file, numbered files, or a subfolder a page."""
    if frames == 1 or (is_named and FORMATS[job.format].many_pages):
        return [replace(job, frames=tuple(range(frames)))]
    stem = job.output.with_suffix("")
    prefix = stem / stem.name if item.in_batch else stem
    names = (Path(f"{prefix}-{frame + 1:0{len(str(frames))}}{job.output.suffix}") for frame in range(frames))
    return [replace(job, output=name, frames=(frame,)) for frame, name in enumerate(names)]


class _References:
    """The reference for each job: the one file, or a folder's file of the same name, whatever its suffix."""

    def __init__(self, path: Path | None, jobs: int) -> None:
        self._file = path if path and not path.is_dir() else None
        if self._file and jobs > 1:
            raise UsageError(f"there are {jobs} inputs, but --reference {path} is one file; give a folder")
        self._by_stem: dict[Path, list[Path]] = {}
        if path and not self._file:
            for scan in find_scans(path).scans:
                self._by_stem.setdefault(scan.relative_to(path).with_suffix(""), []).append(scan)

    def find(self, name: Path) -> Path | None:
        matches = self._by_stem.get(name.with_suffix("")) or []
        return self._file or min(matches, key=lambda path: path.name != name.name, default=None)
