"""Reads the service's TOML file. A mistake is reported with its key, and never with its value."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from facetrail.core.errors import InputError
from facetrail.media.tables import read_text
from facetrail.service.config import Config, KeyProblemError, MqttConfig, WebhookConfig

MAX_BYTES = 1_000_000

_PLAIN_WORDS = {
    "a valid integer": "a whole number",
    "a valid boolean": "true or false",
    "a valid string": "text",
    "a valid ": "a ",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "Extra inputs are not permitted": "there is no such key",
    "JSON decode error": "it is not valid JSON",
}
_TOML_WORDS = {
    "missing": "this key is needed",
    "string_type": "put the value in quotes",
    "model_type": "this must be a table, with keys of its own under a [heading]",
}


def read_config(path: Path) -> Config:
    """Paths in the file count from its folder."""
    text = read_text(path, MAX_BYTES)
    try:
        tables = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_hint(text, str(error))}") from None
    return make_config(tables, path)


def make_config(tables: dict[str, Any], path: Path | None = None) -> Config:
    try:
        return Config.model_validate(tables, context={"folder": path.parent if path else ""})
    except ValidationError as error:
        problem = _describe(error.errors(include_input=False)[0])
    raise InputError(f"{path}: {problem}" if path else problem)


def describe_config(config: Config) -> str:
    """As JSON, with every default filled in and every secret left out."""
    cameras = [dict(camera) | {"name": name} for name, camera in config.named_cameras().items()]
    return json.dumps(dict(config) | {"cameras": cameras}, indent=2, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, MqttConfig):
        return dict(value) | {"tls": value.encrypted}
    if isinstance(value, WebhookConfig):  # its path is often its secret
        return dict(value) | {"url": f"{value.url.scheme}://{value.url.host}/…"}
    if isinstance(value, BaseModel):
        return dict(value)
    return sorted(value) if isinstance(value, frozenset) else str(value)


def _hint(text: str, complaint: str) -> str:
    """What people most often get wrong on the line that the parser stopped at."""
    lines = text.split("\n")
    number = re.search(r"at line (\d+)", complaint)
    line = lines[int(number[1]) - 1] if number else lines[-1]
    if re.search("[“”„‘’]", line):  # noqa: RUF001
        return '; use straight quotes (")'
    if line.startswith("```"):
        return "; remove the lines with ```"
    if "\\" in line:
        return "; write text with a backslash in 'single quotes'"
    if re.search(r"[^\S \t]|[\u200b\ufeff]", line):
        return "; the line holds an invisible character, such as a no-break space"
    if re.search(r"=\s*\d+,\d", line):
        return "; write a number with a decimal point, and no separator of thousands"
    if re.search(r"=\s*[^\s\"'\[{]", line):
        return "; text goes in quotes, and true and false are in lower case"
    return ""


def _describe(error: ErrorDetails) -> str:
    cause = error.get("ctx", {}).get("error")
    parts = [*error["loc"], *([cause.key] if isinstance(cause, KeyProblemError) else [])]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]
    if cause:
        return f"{key}: {cause}"
    if error["type"] == "list_type" and len(parts) == 1:
        return f"{key}: begin each one with [[{key}]], in double brackets"
    return f"{key}: {_TOML_WORDS.get(error['type']) or plain_words(error)}"


def plain_words(error: ErrorDetails) -> str:
    """What pydantic has found wrong with a value, without the value."""
    if error["type"] == "missing":
        return "it is missing"
    message = re.sub(r"^\w+ should", "it should", error["msg"]).partition(", unable to")[0]
    for theirs, ours in _PLAIN_WORDS.items():
        message = message.replace(theirs, ours)
    return message
