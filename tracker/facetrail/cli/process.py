"""What holds for the process of every command: how it starts and prints, and how it ends."""

import atexit
import contextlib
import gc
import io
import json
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from facetrail.media.address import without_login
from facetrail_models import skip_model_converter


def quicken() -> None:
    """Leave out work at the start and the end that no command needs."""
    atexit.register(gc.freeze)  # the last collection would only free what the system is about to
    skip_model_converter()


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """What is imported stays, so the collector need not look at it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def set_up_streams(arguments: Iterable[str]) -> None:
    """Results are UTF-8, and no login among the arguments shows in a result, log or error."""
    # Windows would write a redirected result in a code page that lacks most of the world's names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Usage messages repeat an option's value without the option.
    values = [re.sub(r"^--[\w-]+=", "", argument) for argument in arguments]
    safe = {
        spelling: shown
        for value in values
        if (shown := without_login(value)) != value
        for spelling in _spellings(value)
    }
    if safe and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = _Rewriting(sys.stdout, safe)
    if safe and isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr = _Rewriting(sys.stderr, safe)


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP leave every `with` block, as Ctrl-C does. `nohup` is respected."""
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        # `timeout` and a closing terminal both signal twice, which would cut the clean-up short.
        for other in numbers:
            signal.signal(other, signal.SIG_IGN)
        received.append(number)
        sys.exit(128 + number)

    for number in numbers:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, unwind)
    try:
        yield
    finally:
        if received:  # an extension module that was loading turns the exit into an error of its own
            sys.exit(128 + received[0])


def _spellings(value: str) -> set[str]:
    forms = {value, value.strip(), str(Path(value)), unquote(value)}
    forms |= {quote(form, errors="replace") for form in forms}
    escapes = repr, ascii, json.dumps, lambda text: json.dumps(text, ensure_ascii=False)
    return forms | {escape(form)[1:-1] for form in forms for escape in escapes}


class _Rewriting(io.TextIOWrapper):
    def __init__(self, stream: io.TextIOWrapper, replacements: dict[str, str]) -> None:
        super().__init__(stream.buffer, stream.encoding, stream.errors, line_buffering=True)
        self._replacements = replacements
        longest_first = sorted(replacements, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def write(self, text: str) -> int:
        super().write(self._pattern.sub(lambda found: self._replacements[found[0]], text))
        return len(text)
