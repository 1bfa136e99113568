"""Lists the benchmarks, runs one, and writes its tables into the manual.

    python -m benchmarks [NAME [ARGUMENTS] [--write]]

A benchmark is a file in this folder that can be run as a script, and prints Markdown tables. The
first line of its docstring describes it in the list.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
BLOCK = re.compile(r"^`python -m benchmarks (.+)`\n<!--written-->\n((?s:.*?))<!--/written-->", re.M)
"""A command, and between two marks the tables that it wrote."""


def benchmarks() -> dict[str, str]:
    """Each one's description, by its name."""
    sources = {path.stem: path.read_text("utf-8") for path in sorted(HERE.glob("[a-z]*.py"))}
    return {
        name: ast.get_docstring(ast.parse(source)).splitlines()[0]
        for name, source in sources.items()
        if '\nif __name__ == "__main__":' in source
    }


def run(name: str, *arguments: str) -> str:
    """What it prints, which is also shown as it comes."""
    # Benchmarks borrow the tests' servers, and cross-validate what the scripts fit.
    folders = os.environ.get("PYTHONPATH"), HERE.with_name("tests"), HERE.with_name("scripts")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders))),
        "PYTHONIOENCODING": "utf-8",
    }
    command, lines = [sys.executable, HERE / f"{name}.py", *arguments], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment) as it:
        for line in it.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if it.returncode:
        sys.exit(it.returncode)
    return "".join(lines)


def block_of(command: Sequence[str], page: str) -> slice:
    for block in BLOCK.finditer(page):
        if shlex.split(block[1]) == list(command):
            return slice(*block.span(2))
    lines = f"`python -m benchmarks {shlex.join(command)}`\n<!--written-->\n<!--/written-->"
    sys.exit(f"{PAGE.name} has no block for this command. Add these lines to it:\n{lines}")


def write(command: Sequence[str]) -> None:
    block_of(command, PAGE.read_text("utf-8"))  # refuse now, and not after a long run
    tables = re.findall(r"^(?:\|.*\n)+", run(*command), re.M)
    if not tables:
        sys.exit(f"It printed no table, so {PAGE.name} is unchanged.")
    block = block_of(command, page := PAGE.read_text("utf-8"))
    PAGE.write_text("\n".join([page[: block.start], *tables, page[block.stop :]]), "utf-8")


def main(words: Sequence[str]) -> None:
    command, known = [word for word in words if word != "--write"], benchmarks()
    if not command or command[0] in ("-h", "--help"):
        print("python -m benchmarks NAME [ARGUMENTS] [--write]\n")
        print(
            *(f"  {name:{max(map(len, known))}}  {text}" for name, text in known.items()), sep="\n"
        )
        print(f"\nNAME --help tells more. --write puts the tables into docs/{PAGE.name}.")
    elif command[0] not in known:
        sys.exit(f"There is no benchmark {command[0]}. There are: {', '.join(known)}.")
    elif "--write" in words:
        write(command)
    else:
        run(*command)


if __name__ == "__main__":
    main(sys.argv[1:])
