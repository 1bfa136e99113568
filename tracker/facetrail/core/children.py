"""Child processes that never outlive the process that started them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection, wait

from facetrail.core.threads import limit_threads

# Forking a process that has already run a network would copy its libraries' locks.
CONTEXT = multiprocessing.get_context("spawn")
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def heeded_stop_signals() -> list[signal.Signals]:
    """`STOP_SIGNALS`, without a SIGHUP that `nohup` has turned off."""
    return [s for s in STOP_SIGNALS if s.name != "SIGHUP" or signal.getsignal(s) != signal.SIG_IGN]


class Children:
    """Each ends when `close` is called or its parent dies, and leaves signals to the parent."""

    def __init__(self) -> None:
        self._lifeline, self._held_end = CONTEXT.Pipe(duplex=False)

    def start(self, set_up: Callable[[], None]) -> ProcessPoolExecutor:
        """A pool of one process, so that a crash fails nobody else's work."""
        return ProcessPoolExecutor(1, CONTEXT, _begin, (self._lifeline, set_up))

    def close(self) -> None:
        self._held_end.close()
        self._lifeline.close()


def _begin(lifeline: Connection, set_up: Callable[[], None]) -> None:
    # A terminal's Ctrl-C and systemd's SIGTERM reach every process of the group.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    limit_threads(1)

    def watch() -> None:
        wait([lifeline])
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    set_up()
