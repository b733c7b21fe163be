"""`upscale_files`: the command's own options and batch, for a Python program.

The batch runs in a process of its own, so that its signals, environment and workers are not the caller's. That
process sends pickles down its standard output: lists of records, and then their order or an exception.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from docsr_cli.batch.batch import run_batch
from docsr_cli.batch.jobs import Job
from docsr_cli.batch.process import prepare_process
from docsr_cli.batch.records import Record
from docsr_cli.batch.run import Progress
from docsr_cli.cli.upscale import upscale_single
from docsr_cli.errors import DocsrError, UsageError

type AnyPath = str | os.PathLike[str]


def upscale_files(inputs: AnyPath | Iterable[AnyPath], output: AnyPath, **options: Any) -> list[Record]:
    """Run `docsr upscale-single` on files or folders, with its options as keywords, such as `pages="1-3"`.

    Returns a record for each page, in the order of the inputs. A file that fails has one whose `status` is "failed".
    """
    is_one = isinstance(inputs, str | bytes) or not isinstance(inputs, Iterable)
    paths = [_spell_path(path, "an input") for path in ([inputs] if is_one else inputs)]  # type: ignore[union-attr]
    if not paths:
        raise UsageError("there are no inputs; give a path, or a list of paths")
    arguments = [f"--output={_spell_path(output, 'the output')}", *_spell_options(options), "--", *paths]
    try:
        with upscale_single.make_context("upscale_files", arguments) as context:
            job = upscale_single.make_job(context)
    except click.ClickException as error:
        raise UsageError(error.format_message()) from None
    return _run_apart(job)


def serve() -> None:
    """The other end of `_run_apart`."""
    prepare_process()
    job: Job = pickle.load(sys.stdin.buffer)
    try:
        plan = job.plan()
        with closing(run_batch(job, plan, _Heartbeat())) as outcomes:
            for document, records in outcomes:
                _send([(document and document.output, replace(record, pictures={})) for record in records])
        _send({document.output: position for position, document in enumerate(plan.documents)})
    except (DocsrError, OSError) as error:
        _send(error)


class _Heartbeat(Progress):
    def under_way(self, pages: float, cores: int) -> None:
        """It raises, and so ends the batch, once the caller has stopped listening."""
        _send([])


def _send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _run_apart(job: Job) -> list[Record]:
    search_path = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[1])])
    with subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("DOCSR_DEBUG") else subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": search_path},
    ) as process:
        assert process.stdin and process.stdout
        ended: list[tuple[Path | None, Record]] = []
        try:
            with process.stdin:
                pickle.dump(job, process.stdin)
            while isinstance(message := pickle.load(process.stdout), list):
                ended += message
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            raise DocsrError(f"docsr's process ended with code {process.wait()}; DOCSR_DEBUG=1 shows why") from None
        finally:
            process.stdout.close()
            process.wait()  # until it has removed its drafts
    if isinstance(message, Exception):
        raise message
    return [record for _, record in sorted(ended, key=lambda pair: message.get(pair[0], -1))]


def _spell_path(path: object, role: str) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"{role} is of the type {type(path).__name__}; give a path, or use upscale_single for pixels")
    return "./-" if (text := os.fsdecode(path)) == "-" else text


def _spell_options(options: dict[str, Any]) -> Iterator[str]:
    """The keywords as the command's arguments. None is an option's default."""
    known = {name: option for option in upscale_single.params for name in option.opts if name.startswith("--")}
    for keyword, value in options.items():
        name = f"--{keyword.replace('_', '-')}"
        if not isinstance(option := known.get(name), click.Option):
            keywords = ", ".join(name[2:].replace("-", "_") for name in known if name != "--output")
            raise UsageError(f"upscale_files has no option {keyword!r}; it has {keywords}")
        if value is None:
            continue
        if option.is_flag != isinstance(value, bool):
            raise UsageError(f"{keyword} is {value!r}; give {'True or False' if option.is_flag else 'it a value'}")
        if option.is_flag:
            yield from [name] * value
        elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
            yield f"{name}={','.join(map(str, value))}"
        else:
            yield f"{name}={os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else value}"
