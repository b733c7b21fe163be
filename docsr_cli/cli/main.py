"""The entry point: signals and limits, then the command."""

import gc
import io
import sys

from docsr_cli.batch.process import prepare_process


def main() -> None:
    prepare_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack the letters of a file's name
        sys.stdout.reconfigure(errors="backslashreplace")
    from docsr_cli.cli.group import docsr

    gc.freeze()  # so that the modules are not searched at the exit
    docsr(prog_name="docsr")
