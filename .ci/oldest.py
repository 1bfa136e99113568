"""Prints the oldest allowed version of each dependency in the named extras, or in `base`.

Where the bound differs between platforms, it is the lowest of them.
"""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = project["optional-dependencies"] | {"base": project["dependencies"]}
plain, marked = {}, []
for line in (line for group in sys.argv[1:] for line in groups[group]):
    name, version, marker = re.fullmatch(r"([\w-]+)>=([\d.]+)[^;]*(;.*)?", line).groups("")
    if not marker:
        plain[name] = version
    else:
        marked.append((name, f"{name}=={version}{marker}"))
print(*(f"{name}=={version}" for name, version in plain.items()), sep="\n")
print(*(line for name, line in marked if name not in plain), sep="\n")
