"""What the service can be told. `config_file` reads it from TOML."""

import difflib
import logging
import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from facetrail.cameras.sources import Clip, Source, parse_source
from facetrail.cameras.webcams import Webcam
from facetrail.core.names import clean_name, name_key
from facetrail.core.settings import Settings
from facetrail.media.address import Address
from facetrail.service.cameras.zones import Polygon
from facetrail.timelines.visits import EventKind

log = logging.getLogger(__name__)

DEFAULT_PORT = 8720
MAX_CAMERAS = 256
MAX_WEBHOOKS = 32
MAX_CORNERS = 100
MIN_TOKEN_LENGTH = 16
BIRTH_TOPIC = "homeassistant/status"  # Home Assistant's default, whatever its discovery prefix


class KeyProblemError(ValueError):
    """A mistake that belongs to one key of the table that is being checked."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def from_environment(variable: str) -> str | None:
    """Quotes stay, since a password may really have them, but they are most often a slip."""
    value = os.environ.get(variable, "").rstrip("\r\n")
    if re.fullmatch(r"""(['"]).*\1\s*""", value):
        log.warning(
            "The value of %s is in quotes, which count as part of it. If it comes from Docker's "
            "--env-file, write it without them.",
            variable,
        )
    return value or None


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / path.expanduser()


def _existing(path: Path, info: ValidationInfo) -> Path:
    path = _beside_file(path, info)
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    return path


def _polygon(zone: Any) -> Any:
    if isinstance(zone, list | tuple) and all(isinstance(part, list | tuple) for part in zone):
        return zone
    if not isinstance(zone, list) or len(zone) != 4 or {type(n) for n in zone} - {int, float}:
        raise ValueError("a zone is [left, top, width, height], or corners [[x, y], [x, y], …]")
    left, top, width, height = zone
    right, bottom = round(left + width, 6), round(top + height, 6)
    return (left, top), (right, top), (right, bottom), (left, bottom)


def _inside_picture(zone: Polygon) -> Polygon:
    if not all(0 <= value <= 1 for corner in zone for value in corner):
        raise ValueError("a zone lies inside the picture, in shares of it from 0 to 1, not pixels")
    if (
        not 3 <= len(zone) <= MAX_CORNERS
        or min(len(set(axis)) for axis in zip(*zone, strict=True)) < 2
    ):
        raise ValueError(f"a zone has an area, and 3 to {MAX_CORNERS} corners")
    return zone


def _zone_list(zones: Any) -> Any:
    """One zone may stand alone, without the brackets of a list around it."""
    if not isinstance(zones, list) or not zones:
        return zones
    first = zones[0]
    corner = isinstance(first, list) and len(first) == 2 and not isinstance(first[0], list)
    return [zones] if corner or not isinstance(first, list) else zones


def _topic(text: str) -> str:
    if not re.fullmatch(r"[\w-]+(/[\w-]+)*", text.strip("/ "), re.ASCII):
        raise ValueError("use only letters, digits, _, - and / between them")
    return text.strip("/ ")


def _exact_topic(text: str) -> str:
    if not text.strip() or re.search("[+#]", text):
        raise ValueError("give one topic, without + or #")
    return text.strip()


def _host(text: str) -> str:
    if not re.fullmatch(
        r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*:[0-9a-fA-F.]*:[0-9a-fA-F:.]*", text
    ):
        raise ValueError("give only a host name or an IP address; the port has its own key")
    return text


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token is ASCII text without spaces")
    return token


def _event_kind(typed: Any) -> Any:
    return typed.strip().lower() if isinstance(typed, str) else typed


File = Annotated[Path, AfterValidator(_existing)]
Zone = Annotated[Polygon, BeforeValidator(_polygon), AfterValidator(_inside_picture)]
ZoneList = Annotated[list[Zone], BeforeValidator(_zone_list)]
Topic = Annotated[str, Field(max_length=100), AfterValidator(_topic)]
Host = Annotated[str, Field(max_length=253), AfterValidator(str.strip), AfterValidator(_host)]
Token = Annotated[SecretStr, AfterValidator(_token)]
Kind = Annotated[EventKind, BeforeValidator(_event_kind)]


class _TomlTable(BaseModel):
    """Keys may be in any letter case, and `KEY_env` names the variable that holds KEY's value."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        values = {}
        for typed, value in table.items():
            spelled = re.sub("[- ]", "_", typed.strip().lower())
            key = spelled.removesuffix("_env")
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key, cls.model_fields, 1)
                hint = (
                    f"did you mean {close[0]}?" if close else f"use {', '.join(cls.model_fields)}"
                )
                if key in Config.model_fields:
                    hint = "put it above the first [heading]"
                raise KeyProblemError(typed, f"no such key here; {hint}")
            if key in values:
                raise KeyProblemError(typed, f"{key} is given twice")
            # The value is not repeated: it may be the secret itself, under the wrong key.
            if key != spelled and not (value := from_environment(str(value))):
                raise KeyProblemError(typed, "the environment variable it names is not set")
            if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):
                raise KeyProblemError(typed, "write text with a backslash in 'single quotes'")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise KeyProblemError(typed, "true or false makes no sense here")
            values[key] = value
        return values


class CameraConfig(_TomlTable):
    name: Annotated[str, AfterValidator(clean_name)] | None = None
    """In events, history and topics. Default: its host, device or file."""
    username: SecretStr | None = None
    """For both streams."""
    password: SecretStr | None = None
    """Taken literally."""
    loop: bool = False
    """Play a file for ever."""
    source: InstanceOf[Address] | InstanceOf[Webcam] | InstanceOf[Clip]
    """An address, a webcam or a file."""
    substream: InstanceOf[Address] | None = None
    """The camera's small stream, which is watched for motion in the large one's place."""
    skim: bool = True
    """Spare the frames while nothing happens."""
    min_face: Annotated[float, Field(ge=10, le=4000)] | None = None
    """In pixels. A smaller face makes no sighting and no event. Default: by the picture's size."""
    watch: ZoneList = []
    """Zones where faces are picked up: [left, top, width, height] or corners, from 0 to 1."""
    ignore: ZoneList = []
    """Zones where they are not. A face that was picked up is followed anywhere."""
    clips: bool = False
    """Keep a clip of each visit."""
    liveness: bool = False
    """Name only living faces, and report a print as `spoof`."""

    @field_validator("source", mode="plain")
    @classmethod
    def _parse_source(cls, typed: Any, info: ValidationInfo) -> Source:
        if not isinstance(typed, str | int):
            raise ValueError("give an address, a webcam or a file, in quotes")
        login = (reveal(info.data.get(key)) for key in ("username", "password"))
        source = parse_source(str(typed), *login)
        if isinstance(source, Clip):
            return Clip(_beside_file(source.path, info), info.data.get("loop", False))
        return source

    @field_validator("substream", mode="plain")
    @classmethod
    def _parse_substream(cls, typed: Any, info: ValidationInfo) -> Address | None:
        if typed is None or (isinstance(typed, str) and not typed.strip()):
            return None
        if not isinstance(typed, str):
            raise ValueError("give the address of the camera's small stream, in quotes")
        login = (reveal(info.data.get(key)) for key in ("username", "password"))
        address, source = Address.parse(typed, *login), info.data.get("source")
        if not isinstance(source, Address):
            raise ValueError("only a camera whose source is an address has a second stream")
        if (address := address.with_login_of(source)) == source:
            raise ValueError("it is the same as source; give the camera's small stream")
        return address

    @model_validator(mode="after")
    def _check_skim(self) -> Self:
        if self.substream and not self.skim:
            raise KeyProblemError("substream", "it serves only to skim, which is turned off")
        return self


class HttpConfig(_TomlTable):
    host: Host = "127.0.0.1"
    """Where the page and the API listen."""
    port: Annotated[int, Field(ge=0, le=65535)] = DEFAULT_PORT
    """0 takes a free one."""
    token: Annotated[Token, Field(min_length=MIN_TOKEN_LENGTH)] | None = None
    """At least 16 characters. Default: one is made."""
    certificate: File | None = None
    """A PEM file, for HTTPS."""
    key: File | None = None
    """Its private key."""


class DestinationConfig(_TomlTable):
    pictures: bool = False
    """Send pictures too."""
    cooldown: Annotated[float, Field(ge=0, le=7 * 86_400)] = 0.0
    """Seconds after an alert in which there is no other for that person and camera."""


class MqttConfig(DestinationConfig):
    host: Host
    """The broker."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Default: 1883, or 8883 with TLS."""
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    """Port 8883 or a certificate turns it on. The broker's certificate is always checked."""
    ca_file: File | None = None
    """Your own certificate authority."""
    certificate: File | None = None
    """A client certificate."""
    key: File | None = None
    """Its private key."""
    prefix: Topic = "facetrail"
    """Give each service on a broker its own."""
    discovery: bool = True
    """Announce the entities to Home Assistant."""
    discovery_prefix: Topic = "homeassistant"
    birth_topic: Annotated[str, Field(max_length=200), AfterValidator(_exact_topic)] = BIRTH_TOPIC
    """Where Home Assistant says that it has started."""
    birth_payload: Annotated[str, Field(max_length=200)] = "online"

    @property
    def encrypted(self) -> bool:
        """Whoever names a certificate or the TLS port does not mean to send in the clear."""
        implied = bool(self.ca_file or self.certificate or self.port == 8883)
        return self.tls if "tls" in self.model_fields_set else implied

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.password and not self.username:
            raise KeyProblemError("username", "a password needs a username")
        return self


class WebhookConfig(DestinationConfig):
    url: InstanceOf[Address]
    """A login in it is sent as Basic authentication."""
    token: Token | None = None
    """Sent as a bearer token."""
    ca_file: File | None = None
    """Your own certificate authority."""
    events: Annotated[frozenset[Kind], Field(min_length=1)] = frozenset(EventKind)
    """Which to send. Default: all."""

    @field_validator("url", mode="plain")
    @classmethod
    def _parse_url(cls, typed: Any) -> Address:
        if not re.match(r"\s*https?://", str(typed), re.I):
            raise ValueError("a webhook's address starts with http:// or https://")
        return Address.parse(typed)


class Config(_TomlTable):
    models: str | None = None
    """As `--models`."""
    keep_days: Annotated[float, Field(gt=0)] | None = None
    """How long sightings are kept; `inf` is for ever. Default: the last setting, at first 30."""
    store_strangers: bool = True
    """Keep sightings without a name. Their events come either way."""
    max_footage_mb: Annotated[float, Field(ge=0)] = 2000.0
    """For scenes and clips together."""
    false_name_rate: float = Settings.false_name_rate
    """The share of strangers that may be given a name."""
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    """Threads that analyse frames, in all processes. Default: one for each core."""
    processes: Annotated[int, Field(ge=1, le=256)] | None = None
    """Default: one for every four cameras."""
    http: HttpConfig = HttpConfig()
    cameras: Annotated[list[CameraConfig], Field(max_length=MAX_CAMERAS)] = []
    mqtt: MqttConfig | None = None
    webhooks: Annotated[list[WebhookConfig], Field(max_length=MAX_WEBHOOKS)] = []

    @field_validator("models")
    @classmethod
    def _place_models(cls, models: str, info: ValidationInfo) -> str:
        if models.lower() in ("pretrained", "builtin"):
            return models.lower()
        return str(_beside_file(Path(models), info))

    @field_validator("false_name_rate")
    @classmethod
    def _check_rate(cls, rate: float) -> float:
        return Settings(false_name_rate=rate).false_name_rate

    @model_validator(mode="after")
    def _check_twins(self) -> Self:
        names = [camera.name and name_key(camera.name) for camera in self.cameras]
        urls = [webhook.url for webhook in self.webhooks]
        for table, key, values in (("cameras", "name", names), ("webhooks", "url", urls)):
            for index, value in enumerate(values):
                if value and value in values[:index]:
                    raise KeyProblemError(f"{table}[{index + 1}].{key}", "it is used twice")
        return self

    @property
    def settings(self) -> Settings:
        """What all cameras share."""
        return Settings(false_name_rate=self.false_name_rate)

    @property
    def liveness(self) -> bool:
        """Whether any camera needs that model."""
        return any(camera.liveness for camera in self.cameras)

    def named_cameras(self) -> dict[str, CameraConfig]:
        """A camera without a name is called after its host, device or file."""
        taken = {name_key(camera.name) for camera in self.cameras if camera.name}
        named = {}
        for camera in self.cameras:
            name = camera.name
            if name is None:
                name, number = (stem := _default_name(camera.source)), 1
                while name_key(name) in taken:
                    number += 1
                    name = f"{stem} {number}"
                taken.add(name_key(name))
            named[name] = camera
        return named


def _default_name(source: Source) -> str:
    if isinstance(source, Address):
        text = source.host
    else:
        text = source.path.stem if isinstance(source, Clip) else Path(str(source)).name
    return clean_name("".join(filter(str.isprintable, text))[:90].strip() or "camera")
