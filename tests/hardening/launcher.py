"""Runs real commands without their seconds of start-up: each is a fork of one warm parent.

As a script, this is that parent. It has done the imports, and has no thread and no open store.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PRELOADED = (
    "facetrail.cli.main",
    "facetrail.library.enrolment",
    "facetrail.indexing.indexer",
    "facetrail.library.visitors",
    "facetrail.service.server",
    "facetrail_models.providers",
    "openvino",
)


@dataclass(frozen=True)
class Finished:
    code: int
    """Negative for a signal."""
    output: str
    errors: str
    cpu_seconds: float
    megabytes: float


class Launcher:
    """One command at a time. `wrapper` is a program to run the parent under."""

    def __init__(self, folder, environment=os.environ, wrapper=()):
        self._folder, self._child = folder, None
        self._parent = subprocess.Popen(
            [*wrapper, sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            cwd=folder,
            env={**environment, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )

    @property
    def output(self):
        return (self._folder / "stdout").read_text()

    @property
    def errors(self):
        return (self._folder / "stderr").read_text()

    def start(self, *arguments, first="", **environment):
        """`first` is Python code that the child runs before the command."""
        environment = {"FACETRAIL_HOME": os.environ["FACETRAIL_HOME"], **environment}
        print(json.dumps([arguments, first, environment], default=str), file=self._parent.stdin)
        self._child = int(self._parent.stdout.readline())

    def finish(self, by=None):
        """Wait for the end, after sending the signal `by`."""
        if by:
            os.kill(self._child, by)
        code, *costs = json.loads(self._parent.stdout.readline())
        self._child = None
        return Finished(code, self.output, self.errors, *costs)

    def run(self, *arguments, **options):
        self.start(*arguments, **options)
        return self.finish()

    def close(self):
        if self._child:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._child, signal.SIGKILL)
        self._parent.communicate()


def fork_commands():
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # a child's collections would copy every page of the parent
    for line in sys.stdin:
        assert len(list(Path("/proc/self/task").iterdir())) == 1, "an import started a thread"
        with Path("stdout").open("w") as output, Path("stderr").open("w") as errors:
            if not (child := os.fork()):
                os.dup2(output.fileno(), 1)
                os.dup2(errors.fileno(), 2)
                become_command(*json.loads(line))
        print(child, flush=True)
        _, status, usage = os.wait4(child, 0)
        costs = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(json.dumps([os.waitstatus_to_exitcode(status), *costs]), flush=True)


def become_command(arguments, first, environment):
    from facetrail.cli.main import main

    sys.path.append(str(Path(__file__).parents[1]))
    sys.argv = ["facetrail", *map(str, arguments)]
    os.environ.update(environment)
    exec(first, {})
    main()
    sys.exit()


if __name__ == "__main__":
    fork_commands()
