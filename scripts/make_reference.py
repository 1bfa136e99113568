"""Writes the commands and the configuration's keys into docs/reference.md, from the code."""

import json
import re
from collections import Counter
from pathlib import Path

import typer
from pydantic_core import PydanticUndefined

from facetrail.cli.main import make_app
from facetrail.service import config

PAGE = Path(__file__).parents[1] / "docs/reference.md"
SHARED_BY = 3  # commands; such an option is explained once
TABLES = {
    "At the top": config.Config,
    "`[[cameras]]`": config.CameraConfig,
    "`[http]`": config.HttpConfig,
    "`[mqtt]`": config.MqttConfig,
    "`[[webhooks]]`": config.WebhookConfig,
}


def commands_of(command, words=("facetrail",)):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands_of(inner, (*words, name))


def options_of(command):
    return [each for each in command.params if each.param_type_name == "option"]


def option_line(command, option):
    """As `--help` has it, less the ranges and the names of plain types."""
    spelling, meaning = option.get_help_record(typer.Context(command))
    spelling = re.sub(r" <?(path|int|integer|text|str|float)( range)?>?$", "", spelling, flags=re.I)
    spelling = re.sub(r"list\[|[<>\[\]]", "", spelling).replace(" / ", "/")
    default = re.search(r"  \[.*default: ([^;\]]+)", meaning)
    ending = f" Default: {default[1]}." if default else ""
    return f"- `{spelling}`: {option.help}{ending}"


def usage(name, command):
    words = [name]
    for argument in command.params:
        if argument.param_type_name == "argument" and not getattr(argument, "hidden", False):
            word = (argument.metavar or argument.name.upper()).strip("[].")
            word += "…" if argument.nargs == -1 else ""
            words.append(word if argument.required else f"[{word}]")
    return " ".join(words)


def describe_commands():
    commands = dict(commands_of(typer.main.get_command(make_app())))
    uses = Counter(option_line(c, each) for c in commands.values() for each in options_of(c))
    most = {line.split("`")[1].split()[0]: line for line, _ in reversed(uses.most_common())}
    shared = sorted(line for line in most.values() if uses[line] >= SHARED_BY)
    parts = ["Several commands take these:", "\n".join(shared)]
    for name, command in commands.items():
        lines = {option_line(command, each): each.opts[0] for each in options_of(command)}
        common = ", ".join(f"`{option}`" for line, option in lines.items() if line in shared)
        summary = command.help.split("\n\n")[0] + (f" It takes {common}." if common else "")
        own = "\n".join(line for line in lines if line not in shared)
        parts += [f"**`{usage(name, command)}`** {summary}", own]
    return "\n\n".join(filter(None, parts))


def describe_configuration():
    parts = []
    for title, table in TABLES.items():
        lines = []
        for key, field in table.model_fields.items():
            if any(key == other.strip("`[]") for other in TABLES):
                continue
            plain = field.default is not PydanticUndefined and isinstance(
                field.default, str | int | float
            )
            default = f" (`{json.dumps(field.default)}`)" if plain else ""
            meaning = f": {field.description}" if field.description else ""
            lines.append(f"- `{key}`{default}{meaning}")
        parts += [f"**{title}**", "\n".join(lines)]
    return "\n\n".join(parts)


def page():
    text = PAGE.read_text("utf-8")
    blocks = {"commands": describe_commands(), "configuration": describe_configuration()}
    return re.sub(
        r"<!-- (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{blocks[found[1]]}\n<!-- end -->",
        text,
        flags=re.S,
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
