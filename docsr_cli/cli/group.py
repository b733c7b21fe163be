"""The `docsr` command: its subcommands, and the message and exit code for each failure."""

from typing import Any

import click

from docsr_cli.batch.records import printable
from docsr_cli.cli.build_db import build_db
from docsr_cli.cli.degrade import degrade
from docsr_cli.cli.info import info
from docsr_cli.cli.upscale import upscale_multi, upscale_single
from docsr_cli.errors import DocsrError
from docsr_cli.version import __version__

INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DocsrError as error:
            click.echo(f"error: {printable(error)}", err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            click.echo("interrupted; run the same command again to go on", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            click.echo(f"error: {printable(error)}; put that right and run the same command again", err=True)
            ctx.exit(1)


@click.group(
    cls=_Commands,
    commands=[upscale_single, upscale_multi, build_db, degrade, info],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="docsr", message="%(prog)s %(version)s")
def docsr() -> None:
    """Make low-resolution scans sharp, readable and fit for OCR.

    \b
      docsr upscale-single scans/ -o sharp/
      docsr upscale-single letter.pdf -o letter-300.pdf --dpi 300
      docsr upscale-multi a.png b.png c.png -o page.png --scale 3

    Exit codes: 0 all done, 1 some input failed, 2 bad usage, 130 interrupted.
    """
