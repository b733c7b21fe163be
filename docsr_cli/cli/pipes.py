"""Standard input and output, by way of temporary files: readers and writers need to seek."""

import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import click

from docsr_cli.batch.plan import Plan, Target
from docsr_cli.batch.records import Record
from docsr_cli.errors import UsageError
from docsr_cli.files.paths import exists

PIPE = Path("-")


def plan_with_pipes(
    planner: Callable[[Sequence[Path], Target], Plan], inputs: Sequence[Path], target: Target, scheduler: str | None
) -> Plan:
    """The plan, with a temporary file in the place of each `-`. They last as long as the command."""
    to_pipe = target.output == str(PIPE)
    if not to_pipe and PIPE not in inputs:
        return planner(inputs, target)
    if scheduler:
        raise UsageError("a cluster cannot read or write a pipe; name files, or leave --scheduler out")
    if inputs.count(PIPE) > 1:
        raise UsageError("standard input can be read only once; give - once")
    if to_pipe and sys.stdout.isatty():
        raise UsageError("-o - would write the file to the terminal; redirect it, or name a file")
    if PIPE in inputs and sys.stdin.isatty():
        raise UsageError("the input - would be read from the terminal; pipe a file in, or name one")
    from tempfile import TemporaryDirectory

    folder = Path(click.get_current_context().with_resource(TemporaryDirectory(prefix="docsr-")))
    spool = folder / "stdin"
    if PIPE in inputs:
        with spool.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
    if to_pipe:
        name = f"stdout.{target.format or 'pdf'}" if target.join else ""
        target = replace(target, output=f"{folder}/out/{name}")
    plan = planner([spool if path == PIPE else path for path in inputs], target)
    if to_pipe and (target.split or len(plan.documents) > 1):
        raise UsageError("there would be several files, but -o - takes one; use --join, or give -o a folder")
    plan.stdin = spool if PIPE in inputs else None
    plan.stdout = plan.documents[0].output if to_pipe and plan.documents else None
    plan.prints_to_stderr = to_pipe
    return plan


def deliver(plan: Plan) -> None:
    """Copy the output, if it was made, to standard output."""
    if plan.stdout and exists(plan.stdout):
        with plan.stdout.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def with_pipes_named(record: Record, plan: Plan) -> Record:
    """The record, with - for each temporary file."""
    if not (plan.stdin or plan.stdout):
        return record

    def renamed(text: object) -> str:
        pipes = (re.escape(str(path)) for path in (plan.stdin, plan.stdout) if path)
        return re.sub("|".join(pipes), str(PIPE), str(text))

    return replace(
        record,
        input=Path(renamed(record.input)),
        output=record.output and Path(renamed(record.output)),
        error=record.error and renamed(record.error),
        notes=tuple(map(renamed, record.notes)),
        frames=tuple(replace(frame, input=renamed(frame.input)) for frame in record.frames),
    )
