"""The entry point: signals and limits, then the command."""

import gc
import signal
import sys
from contextlib import suppress

OPEN_FILES = 8192  # a worker takes about ten, so the usual 1024 would not do for a hundred cores


def main() -> None:
    for number in (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    _allow_more_open_files()
    gc.set_threshold(100_000)  # by default, collecting takes a good part of the time that imports do
    from docsr_cli.cli.group import docsr

    gc.freeze()  # nor are the modules searched at the exit
    docsr(prog_name="docsr")


def _allow_more_open_files() -> None:
    with suppress(ImportError, ValueError):  # not POSIX, or the system has a lower limit of its own
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, OPEN_FILES) if hard >= 0 else OPEN_FILES, hard))


def _stop(number: int, frame: object) -> None:
    """Unwind, which removes the temporary files. A second Ctrl-C must not cut that short."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)
