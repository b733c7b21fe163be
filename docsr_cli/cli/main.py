"""The entry point: signals, then the command."""

import gc
import signal
import sys


def main() -> None:
    for number in (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP")):
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    gc.set_threshold(100_000)  # by default, collecting takes a good part of the time that imports do
    from docsr_cli.cli.group import docsr

    gc.freeze()  # nor are the modules searched at the exit
    docsr(prog_name="docsr")


def _stop(number: int, frame: object) -> None:
    """Unwind, which removes the temporary files. A second Ctrl-C must not cut that short."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)
