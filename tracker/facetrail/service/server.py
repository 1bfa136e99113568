"""Runs the whole service until a signal comes: with HTTP, and events on standard output."""

import asyncio
import contextlib
import functools
import ipaddress
import json
import logging
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

import uvicorn

from facetrail.core.children import heeded_stop_signals
from facetrail.core.errors import InputError
from facetrail.core.threads import Bell, Thread
from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail.service.api.app import make_app
from facetrail.service.api.guard import Guard, stored_token
from facetrail.service.api.stream import EventStream
from facetrail.service.api.teaching import Teacher
from facetrail.service.cameras.group import TICK
from facetrail.service.cameras.hosts import MakeHosts
from facetrail.service.config import Config, HttpConfig, reveal
from facetrail.service.core import Service, only_service
from facetrail.service.heap import share_one_heap
from facetrail.service.tls import load_certificate
from facetrail.service.upgrade import Upgrade
from facetrail.storage.folder import TOKEN_FILE
from facetrail.storage.outbox import Event
from facetrail_models.sets import ModelSet

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
HTTP_STOP_WAIT = 2  # s for requests that are under way


def serve(
    config: Config,
    load_models: Callable[[], ModelSet],
    decoder_threads: int,
    make_hosts: MakeHosts,
    *,
    models_chosen: bool = True,
) -> None:
    """Call it on the main thread. It returns after SIGTERM, SIGHUP or Ctrl-C.

    Unless the user has chosen the models, the built-in ones serve only until the download works.
    """
    share_one_heap()
    with contextlib.ExitStack() as stack:
        gallery = stack.enter_context(Gallery(expiry=False))
        stack.enter_context(only_service(gallery))
        listener = stack.enter_context(listen(config.http))
        given = reveal(config.http.token)
        with gallery.database.writing(erasing=True):  # it lends the reserve, on a full disk
            token = given or stored_token(gallery.folder)
        recogniser = stack.enter_context(Recogniser(load_models(), gallery, config.settings))
        models, upgrade = recogniser.models, None
        if models.name == "builtin" and not models_chosen:
            upgrade = stack.enter_context(Upgrade(gallery, config.settings, models.device))
            log.info("The download will be tried again while the service runs.")
        service = Service(config, gallery, recogniser, make_hosts, upgrade)
        service.event_listeners.append(_print_event)
        stop = stack.enter_context(_stop_signals())
        stack.enter_context(http_server(service, listener, token))
        _say_where(listener, config.http, token, None if given else gallery.folder / TOKEN_FILE)
        with service.running(decoder_threads):
            while not stop.wait(TICK):
                service.tick()
            log.info("Stopping.")


@contextlib.contextmanager
def _stop_signals() -> Iterator[Bell]:
    bell = Bell()
    before = {each: signal.signal(each, lambda *_: bell.ring()) for each in heeded_stop_signals()}
    try:
        yield bell
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        bell.close()


def _print_event(event: Event) -> None:
    # Unbuffered: each line leaves at once, and none is left over to fail again at exit.
    try:
        with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output:
            output.write(json.dumps(event).encode() + b"\n")
    except OSError as error:
        _warn_once(f"Events cannot be printed: {error.strerror}. They are still stored and sent.")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def listen(config: HttpConfig) -> socket.socket:
    if config.certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_certificate(context, "http", config.certificate, config.key)
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listener = socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(
            f"cannot listen on {config.host}, port {config.port}: {cause}; see --host and --port"
        ) from error
    # Connections inherit it. Otherwise each answer's body waits 40 ms for its headers' ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, for a tenth of what an idle camera costs."""
        while not await self.on_tick(0):
            await asyncio.sleep(TICK)


@contextlib.contextmanager
def http_server(service: Service, listener: socket.socket, token: str) -> Iterator[None]:
    config, teacher, stream = service.config.http, Teacher(service), EventStream()
    service.event_listeners.append(stream.publish)
    server = _Server(
        uvicorn.Config(
            Guard(make_app(service, teacher, stream), token),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=HTTP_STOP_WAIT,
            ssl_certfile=config.certificate,
            ssl_keyfile=config.key if config.certificate else None,
        )
    )
    thread = Thread("HTTP", lambda: server.run([listener]))
    service.threads.append(thread)
    thread.start()
    try:
        yield
    finally:
        stream.close()
        server.should_exit = True
        teacher.close()
        thread.join(HTTP_STOP_WAIT + 1)


def _say_where(listener: socket.socket, config: HttpConfig, token: str, file: Path | None) -> None:
    """A terminal gets a link with the token in it. A log, which others may read, does not."""
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    host = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
    url = f"{'https' if config.certificate else 'http'}://{host}:{port}/"
    if file and sys.stderr.isatty():
        url += f"#token={quote(token, safe='')}"
    log.info("The page is at %s (the token is in %s).", url, file or "the configuration")
    if not address.is_loopback and not config.certificate:
        log.warning(
            "Other machines can reach it without encryption: set http.certificate and http.key, "
            "or put a TLS proxy in front."
        )
