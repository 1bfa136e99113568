"""Times and errors as the window words them."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from facetrail.core.errors import FacetrailError
from facetrail_ui.core.signals import Notice

log = logging.getLogger(__name__)


def clock(seconds: float) -> str:
    """A position in a video, as 1:05 or 1:02:05."""
    minutes, seconds = divmod(int(seconds + 0.001), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def length(seconds: float) -> str:
    return f"{seconds:.{1 + (seconds < 0.1)}f} s" if seconds < 60 else clock(seconds)


def screen_time(spans: Sequence[tuple[float, float]]) -> str:
    total = length(sum(end - start for start, end in spans))
    return f"{total} on screen" + (f" · {len(spans):,} times" if len(spans) > 1 else "")


def file_problem(path: Path, problem: str) -> Notice:
    """Of a video of which some could not be read."""
    return Notice(f"{problem.replace(str(path), path.name)}.", problem=True)


def time_of_day(stamp: float) -> str:
    """With the date, unless it is today's."""
    moment = time.localtime(stamp)
    today = moment[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if today else "%Y-%m-%d %H:%M", moment)


def sentence(message: str) -> str:
    """The engine words a fault in lower case. One that starts with a path or a host stays so."""
    first = message.partition(" ")[0]
    return (message[0].upper() + message[1:] if first.isalpha() else message).rstrip(".") + "."


def describe_error(error: BaseException) -> str:
    """Any thread may call. A fault of the program's own is also logged, with its traceback."""
    if isinstance(error, FacetrailError | OSError):
        return sentence(str(error))
    log.error("Unexpected error", exc_info=error)
    return f"Something went wrong ({type(error).__name__}). The terminal has the details."
