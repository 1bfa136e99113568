"""`facetrail serve`"""

import contextlib
import functools
import importlib.util
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facetrail.cli import options
from facetrail.core.errors import FacetrailError
from facetrail_models.devices import Device

if TYPE_CHECKING:
    from facetrail.service.cameras.hosts import MakeHosts
    from facetrail.service.config import Config

_EXTRA = ("fastapi", "filelock", "paho", "prometheus_client", "uvicorn")


def serve(
    context: typer.Context,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="rtsp://… or http://… addresses, webcam, webcam:NAME, or video files.",
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="F.toml", help="Cameras, MQTT, webhooks and more.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="Where the page and the API listen. Default: 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8720. 0 takes a free one.")
    ] = None,
    keep_days: Annotated[
        float | None,
        typer.Option(metavar="N", help="How long sightings are kept, from now on. At first 30."),
    ] = None,
    store_strangers: Annotated[
        bool | None, typer.Option(help="Keep sightings of faces with no name. Default: yes.")
    ] = None,
    loop: Annotated[
        bool, typer.Option("--loop", help="Play the files given here for ever.")
    ] = False,
    clips: Annotated[
        bool, typer.Option("--clips", help="Keep a clip of each visit to the sources given here.")
    ] = False,
    liveness: options.Liveness = False,
    min_face: options.MinFace = None,
    check: Annotated[
        bool, typer.Option("--check", help="Print the configuration as understood, and stop.")
    ] = False,
    ray: options.Ray = None,
    models: options.Models = None,
    threads: options.Threads = options.DEFAULT_THREADS,
    device: options.DeviceChoice = Device.CPU,
) -> None:
    """Watch cameras until stopped: a JSON line per event, a history, and a web page.

    FACETRAIL_CAMERA_USERNAME and FACETRAIL_CAMERA_PASSWORD log in to the addresses given here.
    """
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise FacetrailError(
            f"the service needs {', '.join(missing)}: pip install 'facetrail[serve]'"
        )
    from facetrail.cameras.sources import Clip
    from facetrail.media.files import VideoFile
    from facetrail.service.config_file import describe_config, read_config

    chosen = read_config(config) if config else None
    cameras = [_camera(source, loop) | {"clips": clips} for source in sources or []]
    given = {"keep_days": keep_days, "store_strangers": store_strangers}
    settings = _with_options(
        chosen, cameras, {"host": host, "port": port}, given, min_face, liveness
    )
    for camera in settings.cameras:
        if isinstance(camera.source, Clip):
            VideoFile(camera.source.path).close()
    if check:
        print(describe_config(settings))
        return

    from facetrail.service.server import serve as run

    # The file's choice stands above the environment's, and below the option.
    origin = context.get_parameter_source("models")
    if origin is None or origin.name != "COMMANDLINE":
        models = settings.models or models
    for part in "service", "storage.retention":
        logging.getLogger(f"facetrail.{part}").setLevel(logging.INFO)
    with _hosts(ray) as make_hosts:
        load = functools.partial(options.open_models, models, threads, device)
        run(settings, load, threads, make_hosts, models_chosen=bool(models))


@contextlib.contextmanager
def _hosts(ray: str | None) -> Iterator["MakeHosts"]:
    """Where the cameras run: on this machine, or on a Ray cluster."""
    from facetrail.cluster.connection import connected
    from facetrail.service.cameras.hosts import local_hosts

    if ray is None:
        yield local_hosts
        return
    with connected(ray):
        from facetrail.cluster.cameras import ray_hosts

        yield ray_hosts


def _camera(source: str, loop: bool) -> dict[str, Any]:
    return {"source": source, "loop": loop, **options.camera_login(source)}


def _with_options(
    file: "Config | None",
    cameras: list[dict[str, Any]],
    http: dict[str, Any],
    top: dict[str, Any],
    min_face: float | None,
    liveness: bool,
) -> "Config":
    """Options stand above the file, and sources come after its cameras."""
    from facetrail.core.settings import Settings
    from facetrail.service.config_file import make_config

    Settings(min_face=min_face)
    file = file or make_config({})
    http, top = ({k: v for k, v in given.items() if v is not None} for given in (http, top))
    typed = make_config({**top, "http": http, "cameras": cameras})
    sized = [
        camera.model_copy(
            update={
                "min_face": camera.min_face or min_face,
                "liveness": camera.liveness or liveness,
            }
        )
        for camera in file.cameras + typed.cameras
    ]
    listening = file.http.model_copy(update={key: getattr(typed.http, key) for key in http})
    return file.model_copy(update={**top, "http": listening, "cameras": sized})
