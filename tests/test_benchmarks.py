"""The benchmarks' entry point, and the page that it writes."""

import shlex

import pytest
from benchmarks import __main__ as entry

COUNTING = '''"""Counts its arguments."""
import sys
if __name__ == "__main__":
    if "quiet" not in sys.argv:
        print(f"Warming up\\n\\n| Words |\\n|---|\\n| {len(sys.argv) - 1}× |\\n\\n| Next |\\n|---|")
    sys.exit("fail" in sys.argv)
'''


def block(command, content="old\n"):
    return f"`python -m benchmarks {command}`\n<!--written-->\n{content}<!--/written-->\n\nText.\n"


@pytest.fixture
def page(tmp_path, monkeypatch):
    (tmp_path / "counting.py").write_text(COUNTING, "utf-8")
    (tmp_path / "helper.py").write_text('"""No benchmark."""\n')
    monkeypatch.setattr(entry, "HERE", tmp_path)
    monkeypatch.setattr(entry, "PAGE", tmp_path / "page.md")
    return entry.PAGE


def test_every_block_of_the_manual_is_of_one_command_of_a_benchmark():
    text = entry.PAGE.read_text("utf-8")
    commands = [command for command, _ in entry.BLOCK.findall(text)]
    assert len(set(commands)) == text.count("<!--written-->") == text.count("<!--/written-->") > 0
    assert {shlex.split(command)[0] for command in commands} <= entry.benchmarks().keys()


def test_the_list_has_the_benchmarks_and_not_their_helpers(page, capsys):
    entry.main([])
    listed = capsys.readouterr().out
    assert "counting  Counts its arguments." in listed and "helper" not in listed


def test_only_the_block_of_that_very_command_is_written(page):
    before, after = block("counting"), block("counting a 'b c' d")
    page.write_text(before + block("counting a 'b c'") + after)
    entry.main(["counting", "a", "--write", "b c"])
    tables = "\n| Words |\n|---|\n| 2× |\n\n| Next |\n|---|\n\n"
    assert page.read_text("utf-8") == before + block("counting a 'b c'", tables) + after


@pytest.mark.parametrize("command", ["counting fail", "counting quiet", "counting other", "helper"])
def test_the_page_stays_as_it_is_without_a_result_and_a_place_for_it(page, command):
    page.write_text(text := block("counting fail") + block("counting quiet") + block("helper"))
    with pytest.raises(SystemExit) as stop:
        entry.main([*command.split(), "--write"])
    assert stop.value.code and page.read_text() == text
