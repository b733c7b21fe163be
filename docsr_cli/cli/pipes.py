"""Standard input and output, by way of temporary files: readers and writers need to seek."""

import os
import re
import shutil
import stat
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from docsr_cli.batch.jobs import DatabaseJob, Job, UpscaleJob
from docsr_cli.batch.plan import Plan
from docsr_cli.batch.records import Record
from docsr_cli.errors import UsageError
from docsr_cli.files.paths import exists

PIPE = Path("-")


class Pipes:
    """Stands a temporary file in for each `-` of a job, until it is closed."""

    def __init__(self, job: Job) -> None:
        takes_pipes = not isinstance(job, DatabaseJob)
        self._job, self._reads_stdin = job, takes_pipes and PIPE in job.inputs
        self.writes_stdout = takes_pipes and job.target.output == str(PIPE)
        self._folder: Path | None = None
        self._output: Path | None = None  # its format, and so its name, is known once it is made

    def plan(self) -> tuple[Job, Plan]:
        job = self._job
        if not (self._reads_stdin or self.writes_stdout):
            return job, job.plan()
        self._check_usable()
        from tempfile import mkdtemp

        self._folder = Path(mkdtemp(prefix="docsr-"))
        if self._reads_stdin:
            with (spool := self._folder / "stdin").open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
                _take_mode_of_stdin(spool)
            job = replace(job, inputs=tuple(spool if path == PIPE else path for path in job.inputs))
        if self.writes_stdout:
            name = f"stdout.{job.target.format or 'pdf'}" if job.target.join else ""
            job = replace(job, target=replace(job.target, output=f"{self._folder}/out/{name}"))
        plan = job.plan()
        plan.documents = [replace(document, is_piped=True) for document in plan.documents]
        if self.writes_stdout and (job.target.split or len(plan.documents) > 1):
            raise UsageError("there would be several files, but -o - takes one; use --join, or give -o a folder")
        return job, plan

    def deliver(self) -> None:
        """Copy the output, if it was made, to standard output."""
        if self._output and exists(self._output):
            with self._output.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()

    def rename(self, record: Record) -> Record:
        """The record, with - for each temporary file."""
        if not self._folder:
            return record
        if self.writes_stdout and record.output:
            self._output = record.output
        pipes = "|".join(re.escape(str(path)) for path in (self._folder / "stdin", self._output) if path)

        def renamed(text: object) -> str:
            return re.sub(pipes, str(PIPE), str(text))

        return replace(
            record,
            input=Path(renamed(record.input)),
            output=record.output and Path(renamed(record.output)),
            error=record.error and renamed(record.error),
            notes=tuple(map(renamed, record.notes)),
            frames=tuple(replace(frame, input=renamed(frame.input)) for frame in record.frames),
        )

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _check_usable(self) -> None:
        if self._job.running.scheduler:
            raise UsageError("a cluster cannot read or write a pipe; name files, or leave --scheduler out")
        if self.writes_stdout and isinstance(self._job, UpscaleJob) and self._job.finishing.text:
            raise UsageError("--text writes a second file, but -o - takes one; name a file or a folder")
        if self._job.inputs.count(PIPE) > 1:
            raise UsageError("standard input can be read only once; give - once")
        if self.writes_stdout and sys.stdout.isatty():
            raise UsageError("-o - would write the file to the terminal; redirect it, or name a file")
        if self._reads_stdin and sys.stdin.isatty():
            raise UsageError("the input - would be read from the terminal; pipe a file in, or name one")


def _take_mode_of_stdin(spool: Path) -> None:
    """So that a private file which is redirected in gives a private output."""
    with suppress(OSError):  # it has no descriptor
        status = os.fstat(sys.stdin.fileno())
        if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IROTH:
            spool.chmod(0o600)
