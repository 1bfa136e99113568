"""Whichever thread dies or hangs, `/health` says so, and the service does not go on as if well."""

import threading

import pytest
import uvicorn

from facetrail import FacetrailError, Pipeline
from facetrail.cameras.live import LiveSource
from facetrail.recognition.identifier import Identifier
from facetrail.service.cameras import group
from facetrail.service.cameras.supervisor import Camera
from facetrail.service.events import writer
from facetrail.service.events.delivery import Delivery
from facetrail.service.events.store import EventStore
from facetrail.timelines.visits import Visits
from servers import wait_for
from serving import report

pytestmark = pytest.mark.slow


def fail(*_, **__):
    raise ZeroDivisionError


def failing(site):
    return site.client.get("/health").status_code == 503


def problems(site):
    return " ".join(site.client.get("/api/status").json()["problems"])


@pytest.mark.parametrize(
    ("thread", "owner", "method"),
    [
        ("recogniser", Identifier, "refresh"),
        ("recorder", EventStore, "write"),
        ("delivery", Delivery, "_deliver"),
        ("analysis", Visits, "expire"),
        ("source", LiveSource, "_connect"),
        ("camera relay", Camera, "update"),
    ],
)
def test_a_dead_thread_fails_health_and_ends_the_service(site, monkeypatch, thread, owner, method):
    assert not failing(site)
    monkeypatch.setattr(owner, method, fail)
    site.service.recorder.add(report("appeared"))
    wait_for(lambda: failing(site))
    assert f"the {thread} thread has failed" in problems(site)
    with pytest.raises(FacetrailError, match=f"{thread} thread has failed"):
        site.service.tick()


def test_a_dead_http_server_ends_the_service(site, monkeypatch):
    monkeypatch.setattr(uvicorn.Server, "on_tick", fail)
    with pytest.raises(FacetrailError, match="HTTP thread has failed"):
        wait_for(site.service.tick)


def test_frames_that_break_the_pipeline_fail_health_until_they_stop(site, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "process", fail)
        wait_for(lambda: "cannot be analysed" in problems(site))
        assert failing(site) and caplog.text.count("could not be analysed") == 1
    monkeypatch.setattr(group, "FAILURE_WINDOW", 2.0)
    hall = site.service.cameras[0]
    before = hall.analysed
    wait_for(lambda: hall.analysed > before + 1 and not failing(site))
    site.service.tick()


@pytest.mark.parametrize(("owner", "method"), [(Pipeline, "process"), (EventStore, "write")])
def test_work_that_hangs_fails_health_until_it_goes_on(site, monkeypatch, owner, method):
    go_on, work = threading.Event(), getattr(owner, method)
    with monkeypatch.context() as patch:
        patch.setattr(group, "FAILURE_WINDOW", 1.0)
        patch.setattr(writer, "STALLED", 1.0)
        patch.setattr(owner, method, lambda *arguments: go_on.wait() and work(*arguments))
        site.service.recorder.add(report("appeared"))
        wait_for(lambda: failing(site))
        go_on.set()
    wait_for(lambda: not failing(site))
