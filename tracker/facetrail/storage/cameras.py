"""`cameras.json`: the cameras that were added on the service's page, and its changes to others."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from facetrail.core.errors import InputError
from facetrail.core.names import name_key
from facetrail.media.outputs import replacing

Table = dict[str, Any]
"""A camera's keys, as in the configuration."""

POSTERS = "posters"  # a setting in the store: the still faces that the cameras have learnt
LOGIN_KEYS = "username", "password"


class DamagedCamerasError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged; delete it, and add its cameras again")


@dataclass(frozen=True)
class SavedCameras:
    """Both parts go by the camera's name."""

    added: dict[str, Table] = field(default_factory=dict)
    """They hold passwords."""
    changed: dict[str, Table] = field(default_factory=dict)
    """For cameras of the configuration: each key's value there, and the one that replaces it."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Empty if there is no such file."""
        try:
            saved = cls(**json.loads(path.read_text("utf-8")))
            tables = [*saved.added.values(), *saved.changed.values()]
        except FileNotFoundError:
            return cls()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, TypeError, AttributeError) as error:
            raise DamagedCamerasError(path) from error
        if not all(isinstance(table, dict) for table in tables):
            raise DamagedCamerasError(path)
        return saved

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.chmod(0o600)
            scratch.write_text(json.dumps(vars(self), indent=2), "utf-8")

    def with_backup(self, backup: Self, *, replace: bool) -> Self:
        """All cameras of both. With `replace`, one that both have is as in the backup.

        Its present login stays even so, since an old password would lock the camera's account.
        """
        added, names = dict(self.added), {name_key(name): name for name in self.added}
        for name, table in backup.added.items():
            if (own_name := names.get(name_key(name))) is None:
                added[name] = table
            elif replace:
                own = added[own_name]
                login = {key: own[key] for key in LOGIN_KEYS if key in own}
                same = own.get("source") == table.get("source")
                added[own_name] = table | (login if same else {})
        changed = self.changed | backup.changed if replace else backup.changed | self.changed
        return type(self)(added, changed)
