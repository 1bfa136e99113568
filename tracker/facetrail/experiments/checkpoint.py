"""Keeps a training run's state on disk, so that the same command goes on after an interruption."""

import pickle
from pathlib import Path
from typing import Any

import torch

from facetrail.core.errors import InputError, OutputError
from facetrail.media.outputs import replacing

NAME = "checkpoint.pt"


class Checkpoint:
    """`key` names all that the run depends on. With `replace`, another run's state is dropped."""

    def __init__(self, path: Path, key: str, *, replace: bool = False) -> None:
        self._path, self._key, self._replace = path, key, replace

    def load(self) -> dict[str, Any]:
        """What was last saved, or nothing."""
        try:
            state = torch.load(self._path, map_location="cpu", weights_only=True)
        except FileNotFoundError:
            return {}
        except (OSError, EOFError, LookupError, ValueError, RuntimeError, pickle.UnpicklingError):
            problem = "cannot be read"
        else:
            if isinstance(state, dict) and state.get("key") == self._key:
                return state
            problem = "is of a run with other photos or options"
        if self._replace:
            return {}
        raise InputError(f"{self._path} {problem}; pass --replace to start afresh")

    def save(self, state: dict[str, Any]) -> None:
        with replacing(self._path) as scratch:
            try:
                torch.save(state | {"key": self._key}, scratch)
            except RuntimeError as error:
                raise OutputError(f"cannot write {self._path}; is the disk full?") from error
