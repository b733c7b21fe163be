"""--help, with the options in groups."""

from dataclasses import fields

import click

from docsr_cli.batch.checks import Checks
from docsr_cli.batch.jobs import Running
from docsr_cli.batch.pipeline import Finishing
from docsr_cli.batch.plan import Target

# An option stands under the heading of the value that it is a field of.
HEADINGS = {Target: "Output", None: "The scan", Finishing: "Finishing", Checks: "Checking", Running: "Running"}


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        heading_of = {field.name: text for kind, text in HEADINGS.items() if kind for field in fields(kind)}
        options = [
            option for option in self.get_params(ctx) if isinstance(option, click.Option) and option.expose_value
        ]
        for heading in HEADINGS.values():
            own = (option for option in options if heading_of.get(option.name or "", HEADINGS[None]) == heading)
            if rows := [row for option in own if (row := option.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=22)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """As it is written, since examples must not be wrapped."""
        formatter.write(f"\n{self.epilog}" if self.epilog else "")
