"""`docsr upscale-single` and `docsr upscale-multi`, which differ in their methods and in how inputs are grouped."""

from dataclasses import fields, replace
from typing import Any

import click

from docsr_cli.batch.jobs import UpscaleJob
from docsr_cli.batch.operations import UpscaleMulti, UpscaleSingle
from docsr_cli.batch.plan import Target
from docsr_cli.cli import options
from docsr_cli.cli.execute import JobCommand
from docsr_cli.cli.spelling import Number, Word
from docsr_cli.errors import UsageError
from docsr_cli.files.formats import format_by_suffix
from docsr_cli.settings import MULTI_METHODS, PATCH_SIZE, SINGLE_METHODS

SINGLE_EPILOG = """\
Methods:
  guided    The best result: a neural network, improved by the page's own repeated letters and by --db.
  fast      For large batches: the network alone, made to agree with the scan.
  pruned    For comparison: Datsenko and Elad (2007) as published. No network, and slow.
  map       For study: their method without pruning.
  mmse      For study: the mean of their examples at each pixel.
  mode      For study: the commonest of their examples at each pixel.
  nearest   For study: their closest example at each pixel.

Examples:
  docsr upscale-single scans/ -o sharp/ --report report.html
  docsr upscale-single book.pdf -o try.pdf --pages 12,40-42
  docsr upscale-single book.pdf -o sharp.pdf --dpi 300 --compact --ocr eng
  docsr upscale-single photos/ -o scan.pdf --join --straighten --clean --paper a4 --compact
  docsr upscale-single archive/ -o sharp/ --scale auto --clean
"""
MULTI_EPILOG = """\
Methods:
  joint          The best result: all the frames weighed and restored together, with a neural network.
  lms-dtv        Without a network: Omer (2010), with learned frame weights and directional smoothing.
  median-btv     For comparison: the frames' median, deblurred with bilateral total variation.
  mean-tikhonov  For comparison: the frames' mean, deblurred with a plain smoothness prior.

Examples:
  docsr upscale-multi a.png b.png c.png -o page.png --scale 3
  docsr upscale-multi IMG_1.heic IMG_2.heic IMG_3.heic -o page.png
  docsr upscale-multi rescans/ -o book.pdf --join --report frames.html
"""


def _resolution(name: str, what: str) -> options.Command:
    return click.option(name, type=Number(2, 100_000, unit="dpi"), metavar="D", help=what)


def _upscale_options(methods: tuple[str, ...]) -> options.Command:
    return options.together(
        options.inputs,
        options.target,
        options.paging,
        options.finishing,
        click.option("--db", type=options.PATH, help="A database from build-db.  [default: the built-in examples]"),
        _resolution("--dpi", "Instead of --scale: the resolution to reach. Finer pages pass through."),
        click.option(
            "--method",
            type=Word(methods),
            default=methods[0],
            metavar="NAME",
            help=f"See Methods, below.  [default: {methods[0]}]",
        ),
        _resolution("--assume-dpi", "The resolution of pages that state none, or only a placeholder (72, 96)."),
        options.scale_or_auto,
        options.optics,
        options.checks,
        options.dry_run,
        options.running,
    )


@click.command(
    UpscaleSingle.name, JobCommand, epilog=SINGLE_EPILOG, short_help="Upscale each page from one scan of it."
)
@_upscale_options(SINGLE_METHODS)
def upscale_single(**values: Any) -> UpscaleJob:
    """Upscale each page from one scan of it.

    INPUTS are images, scanned PDFs, folders (which are mirrored under -o), or - for standard input. Blur and noise that
    nobody gives are estimated from each page. Run again, it skips what is up to date.
    """
    return _make_job(UpscaleSingle, values)


@click.command(UpscaleMulti.name, JobCommand, epilog=MULTI_EPILOG, short_help="Join several scans of one page.")
@_upscale_options(MULTI_METHODS)
@click.option(
    "--patch-size",
    type=click.IntRange(0),
    metavar="N",
    default=PATCH_SIZE,
    show_default=True,
    help="For lms-dtv: the fine pixels over which one set of weights is learned; 0 is the whole page.",
)
def upscale_multi(**values: Any) -> UpscaleJob:
    """Join several scans or photographs of one page, in the geometry of the first.

    The others sharpen what the first shows, and never change what it says.

    INPUTS are the frames of one page: files, one multi-page file, or a folder. A folder of
    subfolders is a batch. Several multi-page files are passes over one document.
    """
    return _make_job(UpscaleMulti, values)


def _make_job(kind: type[UpscaleSingle], values: dict[str, Any]) -> UpscaleJob:
    """An option that is no field of the job, or of one of its values, is a field of the operation."""
    own = {field.name: values.pop(field.name) for field in fields(UpscaleJob) if field.name in values}
    job = UpscaleJob(kind=kind, operation_fields=values, **own)
    if job.dpi and job.asked_scale:
        raise UsageError("--dpi and --scale both set the output's size; give one of them")
    if isinstance(job.asked_scale, int):
        job = replace(job, scanner=replace(job.scanner, scale=job.asked_scale))
    return replace(job, target=_as_pdf(job.target, job.finishing.pdf_option)) if job.finishing.pdf_option else job


def _as_pdf(target: Target, option: str) -> Target:
    """The files in an output folder become PDFs, whatever the inputs are."""
    if target.format not in (None, "pdf"):
        raise UsageError(f"{option} makes a PDF, which contradicts --format {target.format}; leave one of them out")
    if not target.is_folder and format_by_suffix(target.path) not in (None, "pdf"):
        raise UsageError(f"{option} makes a PDF, which contradicts -o {target.output}; end the name in .pdf")
    return replace(target, format="pdf")
