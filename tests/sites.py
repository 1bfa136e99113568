"""The service in the tests' own process, with its HTTP side."""

from dataclasses import replace
from types import SimpleNamespace

import httpx2

from facetrail.identity.recogniser import Recogniser
from facetrail.library.gallery import Gallery
from facetrail.service.api.guard import stored_token
from facetrail.service.config_file import make_config
from facetrail.service.core import Service
from facetrail.service.events.store import EventStore
from facetrail.service.server import http_server, listen
from servers import wait_for


def start_site(stack, home, models, reports=(), **tables):
    """It runs until the stack is closed."""
    config, events = make_config({"http": {"port": 0}, **tables}), []
    gallery = stack.enter_context(Gallery(home))
    EventStore(gallery.database, {}, True).write(reports)
    service = Service(config, gallery, stack.enter_context(Recogniser(models, gallery)))
    service.event_listeners.append(events.append)
    url, token = start_http(stack, service), stored_token(home)
    stack.enter_context(service.running())
    headers = {"Authorization": f"Bearer {token}"}
    client = stack.enter_context(httpx2.Client(base_url=url, headers=headers, timeout=60))

    def event(kind, after=0, **fields):
        wanted = {"event": kind, **fields}.items()
        return wait_for(lambda: next((e for e in events[after:] if wanted <= e.items()), None))

    parts = {"service": service, "gallery": gallery, "client": client, "stop": stack.close}
    return SimpleNamespace(url=url, token=token, events=events, event=event, **parts)


def start_http(stack, service):
    listener = stack.enter_context(listen(service.config.http))
    stack.enter_context(http_server(service, listener, stored_token(service.gallery.folder)))
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def again(site, reports, *hours_ago):
    """Store the same visits at earlier times."""
    for hours in hours_ago:
        copies = []
        for each in reports:
            visit = replace(each.news.visit, id=f"{each.news.visit.id}{hours}")
            epoch = each.epoch - 3600 * hours
            copies.append(replace(each, news=replace(each.news, visit=visit), epoch=epoch))
        EventStore(site.gallery.database, {}, True).write(copies)
