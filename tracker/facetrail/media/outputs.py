"""Writes result files so that neither an input nor an earlier result can be lost."""

import contextlib
import secrets
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from facetrail.core.errors import InputError, OutputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is also an input, under any name, or is given twice."""
    existing = [path for path in inputs if path and path.exists()]
    seen = set()
    for output in filter(None, outputs):
        if output.exists() and any(output.samefile(path) for path in existing):
            raise InputError(f"{output} is an input, and will not be overwritten")
        if output.resolve() in seen:
            raise InputError(f"{output} is given for two different outputs")
        seen.add(output.resolve())


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    """For an output whose name chooses its format."""
    if path.suffix.lower() not in suffixes:
        raise OutputError(f"cannot write {path}: its name must end in {', '.join(suffixes)}")


def make_folder(folder: Path) -> None:
    """Find out before the job, not after it, that its result cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OutputError(f"cannot write in {folder}: {error.strerror}") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` once the block ends without error."""
    if path.is_dir():
        raise OutputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        yield path  # a pipe or a device, such as /dev/stdout, is written and never replaced
        return
    target = path.resolve()
    scratch = target.with_name(f".facetrail-{secrets.token_hex(4)}{path.suffix}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    try:
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
