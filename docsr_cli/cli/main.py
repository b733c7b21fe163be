"""The entry point: signals, and a head start for the first worker."""

import signal
import sys

from docsr_cli.batch.pool import start_spare_worker


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    if len(sys.argv) > 2 and not {"-h", "--help", "--scheduler"} & set(sys.argv):
        start_spare_worker()
    from docsr_cli.cli.group import docsr

    docsr(prog_name="docsr")


def _stop(number: int, frame: object) -> None:
    """Unwind, which removes the temporary files. A second Ctrl-C must not cut that short."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)
