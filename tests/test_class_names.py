"""A class name means one thing, whether or not it is private."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for root in "tracker", "ui", "models":
        for path in (ROOT / root).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    places[node.name.lstrip("_")].append(f"{path.relative_to(ROOT)}:{node.lineno}")
    assert "Pipeline" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
