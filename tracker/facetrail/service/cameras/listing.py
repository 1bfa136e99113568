"""The cameras to watch: the configuration's, with what was added and changed on the page.

The user's own file is never written. The page's part is kept in the data folder, and holds
passwords. It can name only network addresses, so the token opens no file and no device.
"""

import json
import logging
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from facetrail.core.errors import InputError
from facetrail.core.names import name_key
from facetrail.service.cameras.group import ascii_id
from facetrail.service.cameras.reconnecting import CONNECTION_KEYS, reconnected
from facetrail.service.cameras.zones import Polygon
from facetrail.service.config import MAX_CAMERAS, CameraConfig, Config
from facetrail.service.config_file import make_config
from facetrail.storage.cameras import DamagedCamerasError, SavedCameras, Table
from facetrail.storage.folder import CAMERAS_FILE

log = logging.getLogger(__name__)


class NoCameraError(InputError, LookupError):
    pass


def network_camera(table: Table) -> CameraConfig:
    if not re.match(r"\s*(rtsp|http)s?://", str(table.get("source")), re.I):
        raise InputError(
            "source: an address starts with rtsp://, rtsps://, http:// or https://. "
            "Webcams and files can be added only in the configuration file"
        )
    return _checked(table)


def _checked(table: Table) -> CameraConfig:
    try:
        return make_config({"cameras": [table]}).cameras[0]
    except InputError as error:
        raise InputError(str(error).removeprefix("cameras[1].")) from None


class CameraList:
    """Any thread may call. `on_change` gets all cameras, by name, after each change."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.on_change: Callable[[Mapping[str, CameraConfig]], None] = lambda _: None
        self._configured, self._path = config.named_cameras(), folder / CAMERAS_FILE
        self._lock = threading.Lock()
        self._saved = SavedCameras()
        self.cameras = dict(self._configured)
        self._damaged = False
        self._load()

    def refresh(self) -> None:
        """Take in what `restore` has written meanwhile."""
        with self._lock:
            try:
                self._load()
            except InputError as error:
                if not self._damaged:
                    log.warning("The cameras stay as they are, since %s.", error)
                self._damaged = True
            else:
                self._damaged = False

    def is_added(self, name: str) -> bool:
        return name not in self._configured

    def named(self, typed: str) -> str:
        """The name of the camera that has this id or this name."""
        for same in (
            (lambda name: ascii_id(name) == typed),
            (lambda n: name_key(n) == name_key(typed)),
        ):
            if found := next(filter(same, self.cameras), None):
                return found
        raise NoCameraError("there is no camera with this id or name")

    def add(self, table: Table) -> str:
        self.refresh()
        with self._lock:
            name = self._free_name(table)
            if len(self.cameras) >= MAX_CAMERAS:
                raise InputError(f"a service has at most {MAX_CAMERAS} cameras")
            self._save(replace(self._saved, added=self._saved.added | {name: table}))
        return name

    def change(
        self, name: str, table: Table, add: Table | None = None, remove: Table | None = None
    ) -> str:
        """Gives its name, which may be a new one.

        `add` and `remove` hold zones under `watch` and `ignore`, and leave the others as they are.
        """
        self.refresh()
        with self._lock:
            saved, add, remove = self._saved, add or {}, remove or {}
            camera = self.cameras[self.named(name)]
            for key in add.keys() | remove.keys():
                gone = _zones(remove, key)
                zones = _zones(table, key) if key in table else getattr(camera, key)
                kept = dict.fromkeys([*(z for z in zones if z not in gone), *_zones(add, key)])
                table = table | {key: _plain(list(kept))}
            if self.is_added(name) or table.keys() & {"name", *CONNECTION_KEYS}:
                edited = self._edited(name, table)
                new_name = self._free_name(edited, own=name)
                added = dict(
                    (new_name, edited) if key == name else (key, other)
                    for key, other in saved.added.items()
                )
                self._save(replace(saved, added=added))
                return new_name
            written = self._configured[name]
            pairs = {key: [_plain(getattr(written, key)), new] for key, new in table.items()}
            changed = saved.changed | {name: saved.changed.get(name, {}) | pairs}
            self._save(replace(saved, changed=changed))
            return name

    def as_changed(self, name: str, table: Table) -> CameraConfig:
        """What `change` would make of it. Nothing is saved."""
        with self._lock:
            return network_camera(self._edited(self.named(name), table))

    def remove(self, name: str) -> None:
        if not self.is_added(name):
            raise InputError(f"{name} is in the configuration, so it can be removed only there")
        self.refresh()
        with self._lock:
            others = {key: table for key, table in self._saved.added.items() if key != name}
            self._save(replace(self._saved, added=others))

    def _edited(self, name: str, changes: Table) -> Table:
        if not self.is_added(name):
            raise InputError(
                f"{name} is in the configuration, so change its name, address or login there"
            )
        return reconnected(self._saved.added[name], changes, network_camera)

    def _free_name(self, table: Table, own: str | None = None) -> str:
        if not (name := network_camera(table).name):
            raise InputError("name: it is missing")
        if any(name_key(name) == name_key(other) for other in self.cameras if other != own):
            raise InputError(f"name: there is a camera {name} already")
        return name

    def _load(self) -> None:
        if (saved := SavedCameras.read(self._path)) == self._saved:
            return
        try:
            self._saved, self.cameras = saved, self._combined(saved)
        except (ValueError, TypeError) as error:
            raise DamagedCamerasError(self._path) from error
        self.on_change(self.cameras)

    def _save(self, saved: SavedCameras) -> None:
        cameras = self._combined(saved)
        saved.write(self._path)
        self._saved, self.cameras = saved, cameras
        self.on_change(cameras)

    def _combined(self, saved: SavedCameras) -> dict[str, CameraConfig]:
        """The later word stands: a key that was edited in the file since goes by the file."""
        cameras, taken = {}, set(map(name_key, self._configured))
        for name, camera in self._configured.items():
            pairs = saved.changed.get(name, {}).items()
            table = {key: new for key, (old, new) in pairs if old == _plain(getattr(camera, key))}
            checked = _checked(table | {"source": "rtsp://camera"})
            cameras[name] = camera.model_copy(update={key: getattr(checked, key) for key in table})
        added = saved.added.items()
        return cameras | {n: network_camera(t) for n, t in added if name_key(n) not in taken}


def _zones(table: Table, key: str) -> list[Polygon]:
    checked = _checked({"source": "rtsp://camera", key: table.get(key, [])})
    return list(getattr(checked, key))


def _plain(value: object) -> Any:
    return json.loads(json.dumps(value))
