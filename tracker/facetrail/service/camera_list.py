"""The cameras to watch: the configuration's, with what was added and changed on the page.

The user's own file is never written. The page's part is kept in the data folder, and holds
passwords. It can name only network addresses, so the token opens no file and no device.
"""

import json
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from facetrail.core.errors import InputError
from facetrail.core.names import name_key
from facetrail.media.outputs import replacing
from facetrail.service.cameras import ascii_id
from facetrail.service.config import MAX_CAMERAS, CameraConfig, Config
from facetrail.service.config_file import make_config
from facetrail.storage.folder import CAMERAS_FILE

Table = dict[str, Any]
"""A camera's keys, as in the configuration."""
_Saved = dict[str, dict[str, Any]]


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
        try:
            text = self._path.read_text("utf-8") if self._path.exists() else "{}"
            self._saved: _Saved = {"added": {}, "changed": {}} | json.loads(text)
            self.cameras = self._combined(self._saved)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self._path} is damaged; delete it, and add its cameras again"
            ) from error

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
        if not (name := network_camera(table).name):
            raise InputError("name: this key is needed")
        with self._lock:
            if name_key(name) in map(name_key, self.cameras):
                raise InputError(f"name: there is a camera {name} already")
            if len(self.cameras) >= MAX_CAMERAS:
                raise InputError(f"a service has at most {MAX_CAMERAS} cameras")
            self._save("added", name, table)
        return name

    def change(self, name: str, table: Table) -> None:
        """`table` holds no source, so a stored password can be sent nowhere else."""
        with self._lock:
            if self.is_added(name):
                self._save("added", name, self._saved["added"][self.named(name)] | table)
            elif table.keys() & {"username", "password"}:
                raise InputError(f"{name} is in the configuration, so change its login there")
            else:
                pairs = {k: [_plain(self._configured[name], k), v] for k, v in table.items()}
                self._save("changed", name, self._saved["changed"].get(name, {}) | pairs)

    def remove(self, name: str) -> None:
        if not self.is_added(name):
            raise InputError(f"{name} is in the configuration, so it can be removed only there")
        with self._lock:
            self._save("added", name, None)

    def _save(self, part: str, name: str, value: Table | None) -> None:
        entries = {k: v for k, v in (self._saved[part] | {name: value}).items() if v is not None}
        saved = self._saved | {part: entries}
        cameras = self._combined(saved)
        with replacing(self._path) as scratch:
            scratch.chmod(0o600)
            scratch.write_text(json.dumps(saved, indent=2), "utf-8")
        self._saved, self.cameras = saved, cameras
        self.on_change(cameras)

    def _combined(self, saved: _Saved) -> dict[str, CameraConfig]:
        """The later word stands: a key that was edited in the file since goes by the file."""
        cameras, taken = {}, set(map(name_key, self._configured))
        for name, camera in self._configured.items():
            pairs = saved["changed"].get(name, {}).items()
            table = {key: new for key, (old, new) in pairs if old == _plain(camera, key)}
            checked = _checked(table | {"source": "rtsp://camera"})
            cameras[name] = camera.model_copy(update={key: getattr(checked, key) for key in table})
        added = saved["added"].items()
        return cameras | {n: network_camera(t) for n, t in added if name_key(n) not in taken}


def _plain(camera: CameraConfig, key: str) -> Any:
    return json.loads(json.dumps(getattr(camera, key)))
