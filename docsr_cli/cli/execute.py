"""The commands that write files: each returns its job, which is then run and reported on."""

from contextlib import closing

import click

from docsr_cli.batch.batch import run_batch
from docsr_cli.batch.jobs import Job
from docsr_cli.cli.console import Console
from docsr_cli.cli.help import GroupedCommand
from docsr_cli.cli.pipes import Pipes
from docsr_cli.cli.spelling import check_dashes


class JobCommand(GroupedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        check_dashes(args, [name for option in self.params for name in option.opts])
        return super().parse_args(ctx, args)

    def make_job(self, ctx: click.Context) -> Job:
        return super().invoke(ctx)

    def invoke(self, ctx: click.Context) -> None:
        """Ends the command, with exit code 1 if any page failed."""
        pipes = ctx.with_resource(closing(Pipes(self.make_job(ctx))))
        job, plan = pipes.plan()
        console = Console(job.running, prints_to_stderr=pipes.writes_stdout)
        with closing(console.progress), closing(run_batch(job, plan, console.progress, pipes.rename)) as outcomes:
            for document, records in outcomes:
                console.show(document, records)
        pipes.deliver()
        console.sum_up(plan)
        ctx.exit(1 if console.counts["failed"] else 0)
