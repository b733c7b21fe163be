"""Running a job's documents side by side, and yielding their records: the one path by which files are written."""

import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice

from docsr_cli.batch.executor import MOST_SLOTS, LocalPool, Pool
from docsr_cli.batch.jobs import Job, Running, Step
from docsr_cli.batch.plan import Document, OutputNames, Plan
from docsr_cli.batch.records import Record, failure_record
from docsr_cli.batch.report import Report
from docsr_cli.batch.run import Progress, Run
from docsr_cli.batch.tasks import preload
from docsr_cli.errors import DocsrError
from docsr_cli.files.failures import FileError, UnfitFormat
from docsr_cli.files.staging import sweep

type Outcome = tuple[Document | None, list[Record]]  # an input that failed in planning has no document


def run_batch(
    job: Job, plan: Plan, progress: Progress, rename: Callable[[Record], Record] = lambda record: record
) -> Generator[Outcome]:
    """Each file's records, as it ends. `rename` gives paths as the user knows them."""
    running, report = job.running, None
    with closing(_open_pool(running)) as pool:
        step = job.prepare(plan, pool)
        names = OutputNames(plan)
        if job.checks.report:
            names.reserve(job.checks.report, job.checks.report)
        if job.checks.report and not running.dry_run:
            report = Report(job.checks.report, running.overwrite)
        for folder in {document.output.parent for document in plan.documents if not running.dry_run}:
            sweep(folder)
        progress.planned(len(plan.documents) + len(plan.failures))
        failed: list[Outcome] = [(None, [failure_record(failure)]) for failure in plan.failures]
        with closing(_run_documents(plan.documents, step, Run(pool, progress, running.overwrite), names)) as ended:
            for document, records in chain(failed, ended):
                records = list(map(rename, records))
                if report:
                    report.add(records, document.inputs if document else ())
                yield document, records
    if report:
        report.write()


def _open_pool(running: Running) -> Pool:
    if running.scheduler:
        from docsr_cli.batch.cluster import ClusterPool

        return ClusterPool(running.scheduler)
    return LocalPool(running.jobs, preload)


def _run_documents(documents: Iterable[Document], step: Step, run: Run, names: OutputNames) -> Generator[Outcome]:
    """A thread follows each of the few documents that are under way."""
    upcoming = iter(documents)
    running: dict[Future[list[Record]], Document] = {}
    with ThreadPoolExecutor(MOST_SLOTS) as threads:
        try:
            while True:
                for document in islice(upcoming, max(run.pool.slots - len(running), 0)):
                    running[threads.submit(_run_document, document, step, run, names)] = document
                if not running:
                    return
                for ended in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                    yield running.pop(ended), ended.result()
                run.progress.under_way(run.pool.poll(), run.pool.cores)
        except BaseException:
            run.pool.close()  # first, so that nothing writes into the folders that the threads now remove
            raise


def _run_document(document: Document, step: Step, run: Run, names: OutputNames) -> list[Record]:
    """A record for each page, in the first format that holds them; or one for the whole file, which fails alone."""
    started = time.monotonic()
    try:
        for other in document.other_formats:
            with suppress(UnfitFormat):
                return step(document, run)
            document = document.in_format(other)
            names.reserve(document.output, document.name)
        return step(document, run)
    except DocsrError as error:
        record = failure_record(error if isinstance(error, FileError) else FileError(document.name, str(error)))
        return [replace(record, input=document.name, output=document.output, seconds=time.monotonic() - started)]
