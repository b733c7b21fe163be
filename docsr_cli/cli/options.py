"""The options that several subcommands share. Each group reaches the command as one value."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from docsr_cli.batch.checks import Checks
from docsr_cli.batch.jobs import Running
from docsr_cli.batch.pipeline import MAX_PIXELS, Finishing
from docsr_cli.batch.plan import Target
from docsr_cli.batch.selection import PageRanges
from docsr_cli.cli.spelling import QUOTES, Count, Number, Word, plain
from docsr_cli.image.paper import PAPER_MM, PAPERS, Paper
from docsr_cli.settings import AUTO, DEFAULT_SCALE, SCALES, Scanner
from docsr_cli.text.languages import ENGINES, split_languages

type Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)


def _bundle(name: str, kind: Any, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """A decorator that adds the options, and passes their values as the dataclass `kind` under `name`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            bundle = kind(**{field.name: values.pop(field.name) for field in fields(kind) if field.name in values})
            return command(**values, **{name: bundle})

        return together(*options)(bundled)

    return decorate


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several, which --help lists in this order."""
    return lambda command: functools.reduce(lambda inner, option: option(inner), reversed(options), command)


def _taps(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, plain(text).split(",")))
    except ValueError:
        raise click.BadParameter("give numbers with commas between them, such as 0.25,0.5,0.25") from None


def _scale_or_auto(ctx: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    try:
        word = text and re.sub(r"^[x×]|[x×]$|[.,]0+$", "", plain(text))
        return word if word is None or word == AUTO else int(word)
    except ValueError:
        raise click.BadParameter(f"give a whole number, or {AUTO}") from None


def _languages(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    if not re.fullmatch(r"[\w/+-]+", text := "+".join(split_languages(plain(text))), re.ASCII):
        raise click.BadParameter("give Tesseract's names for the languages, such as eng or fra+deu")
    return text


def _paper(ctx: click.Context, param: click.Parameter, text: str | None) -> Paper | None:
    if text is None or plain(text) in PAPERS:
        return None if text is None else PAPERS[plain(text)]
    sides = re.fullmatch(r"(\d+(?:[.,]\d+)?)(?:mm)?\s*[x×]\s*(\d+(?:[.,]\d+)?)\s*(?:mm)?", plain(text))
    lengths = sorted(float(side.replace(",", ".")) for side in sides.groups()) if sides else [0]
    if not PAPER_MM[0] <= lengths[0] <= lengths[-1] <= PAPER_MM[1]:
        raise click.BadParameter(
            "give a4, letter, or two sides of {} to {} millimetres, as in 148x210".format(*PAPER_MM)
        )
    return Paper(*lengths)


def _named(ctx: click.Context, param: click.Parameter, text: str) -> str:
    if not text:
        raise click.BadParameter("the name is empty")
    if text.startswith(tuple(QUOTES)) and not Path(text).exists():
        raise click.BadParameter("a shell does not know curly quotes; type plain ones, or ./ before such a name")
    return os.path.expanduser(text)  # noqa: PTH111  (a shell leaves ~ alone after =, and `Path` drops a last /)


def _paths(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[Path, ...]:
    """A file that is called - is given as ./-, which `Path` would shorten to the name of the pipe."""
    return tuple(Path(text).absolute() if text != "-" == str(Path(text)) else Path(text) for text in texts)


def output(what: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", required=True, metavar="PATH", callback=_named, help=what)


inputs = click.argument("inputs", nargs=-1, required=True, callback=_paths)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON Lines, one a page.")
max_pixels = click.option(
    "--max-pixels",
    type=Count(1),
    metavar="N",
    default=MAX_PIXELS,
    help=f"Refuse a page that would have more pixels.  [default: {MAX_PIXELS // 10**6} million]",
)
target = _bundle(
    "target",
    Target,
    output("A folder, or for one result a file, whose suffix picks the format. - is standard output."),
    click.option(
        "--format",
        type=Word(["png", "tiff", "jpeg", "pdf"]),
        help="The format of the files in an output folder.  [default: each input's own]",
    ),
)
paging = together(  # further fields of the target
    click.option(
        "--pages",
        callback=lambda ctx, param, text: None if text is None else PageRanges.parse(plain(text)),
        metavar="3,10-12",
        help="Only these pages of each file; only they are written.",
    ),
    click.option("--join", is_flag=True, help="Put all the pages in one PDF or TIFF, in natural name order."),
    click.option("--split", is_flag=True, help="Write a file for each page: book-0001.png."),
)
dry_run = click.option("--dry-run", is_flag=True, help="Write nothing: list the pages, and estimate the time.")
_mode = click.option("--mode", type=Word(["gray", "bilevel"]), help="Convert to grey, or to black and white.")
conversion = _bundle("finishing", Finishing, _mode)
finishing = _bundle(
    "finishing",
    Finishing,
    _mode,
    click.option("--straighten", is_flag=True, help="Turn upright and deskew; cut out and flatten a photograph."),
    click.option(
        "--paper",
        callback=_paper,
        metavar="a4|letter|WxH",
        help="The size of PDF pages that have no true resolution. WxH is in millimetres.",
    ),
    click.option("--clean", is_flag=True, help="Strong print on white: no shadows, show-through, specks or borders."),
    click.option("--quality", type=Count(1, 100, unit="%"), metavar="Q", help="JPEG quality, wherever it is written."),
    click.option("--compact", is_flag=True, help="A small PDF: sharp 1-bit letters over coarse paper and ink colour."),
    click.option(
        "--ocr",
        metavar="LANG",
        callback=_languages,
        help="Read the pages, and make a searchable PDF. LANG is such as eng or fra+deu.",
    ),
    click.option(
        "--ocr-engine",
        type=Word(ENGINES),
        help="Which reads them.  [default: builtin for Latin script, Chinese and Japanese]",
    ),
    click.option("--redo-ocr", is_flag=True, help="Replace the invisible text that a scan has already."),
    click.option("--text", type=Word(["txt", "hocr"]), help="With --ocr: also write the text beside each output."),
    click.option("--pdfa", is_flag=True, help="A PDF/A-2b file, for archives."),
)
_SCALE_DEFAULT = f"[default: the database's, else {DEFAULT_SCALE}]"
scale_or_auto = click.option(
    "--scale",
    "asked_scale",
    callback=_scale_or_auto,
    metavar="N|auto",
    help=f"1 to {SCALES[-1]}, or {AUTO}: what each page's letters need for OCR.  {_SCALE_DEFAULT}",
)
_optics = together(
    click.option(
        "--blur", type=Number(), metavar="S", help="The scanner's Gaussian blur, as a sigma in coarse pixels."
    ),
    click.option("--kernel", callback=_taps, metavar="A,B,C", help="Instead of --blur: the kernel on the fine grid."),
    click.option("--noise", type=Number(), metavar="S", help="The scanner's noise, as a sigma in grey levels of 255."),
)
optics = _bundle("scanner", Scanner, _optics)
scanner = _bundle(
    "scanner", Scanner, click.option("--scale", type=int, metavar="N", help=f"2, 3 or 4.  {_SCALE_DEFAULT}"), _optics
)
checks = _bundle(
    "checks",
    Checks,
    click.option(
        "--reference",
        type=click.Path(exists=True, path_type=Path),
        help="The sharp page, or a folder of them matched by name, to measure against.",
    ),
    click.option(
        "--max-rmse",
        type=Number(0),
        metavar="X",
        help="Fail when a page is further than this from its reference.",
    ),
    click.option(
        "--min-legibility",
        type=Number(0, 1),
        metavar="X",
        help="Fail a page of which a smaller share of the words can be read. Its output is kept.",
    ),
    click.option(
        "--report",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE.html",
        help="Write one offline page with a verdict, the pages to check, and before and after.",
    ),
)
running = _bundle(
    "running",
    Running,
    click.option("--overwrite", is_flag=True, help="Redo everything, and replace whatever file is in the way."),
    click.option("-j", "--jobs", type=Count(1), metavar="N", help="Cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Send the work to a Dask cluster with shared storage."),
    max_pixels,
    as_json,
    click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
)
