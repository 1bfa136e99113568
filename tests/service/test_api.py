import http.client
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import httpx2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from facetrail import PhotoIdentifier
from facetrail.core.results import FrameResult
from facetrail.library import grouping
from facetrail.pipeline.loop import Pipeline
from facetrail.service.api import common, guard, sightings
from facetrail.service.cameras import group
from facetrail.service.events import writer
from facetrail.service.events.store import EventStore
from facetrail.storage.open_visits import present
from facetrail.storage.vectors import SightingVectors
from servers import wait_for
from serving import AWKWARD, report


def names(site, **filters):
    return [each["name"] for each in site.client.get("/api/sightings", params=filters).json()]


def people(site):
    return {
        p["name"]: (p["photos"], p["corrections"]) for p in site.client.get("/api/people").json()
    }


def shape(response):
    return cv2.imdecode(np.frombuffer(response.content, np.uint8), cv2.IMREAD_COLOR).shape


def test_everything_but_health_needs_the_token(site):
    paths = site.client.get("/api/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*}", "1", path)) for path in paths for method in paths[path]]
    routes += [("get", "/"), ("get", "/api/openapi.json"), ("options", "/api/people")]
    borrowed = {"Authorization": "Bearer " + site.token[:-1], "Cookie": f"token={site.token}"}
    with httpx2.Client(base_url=site.url, headers=borrowed, params={"token": site.token}) as client:
        answers = {route: client.request(*route) for route in routes}
    assert len(answers) > 14
    assert [route for route, a in answers.items() if a.status_code != 401] == [("get", "/health")]
    assert not [h for a in answers.values() for h in a.headers if h.startswith("access-control")]
    assert answers["get", "/health"].json() == {"status": "ok"}
    assert (site.gallery.folder / guard.TOKEN_FILE).stat().st_mode & 0o777 == 0o600
    assert guard.stored_token(site.gallery.folder) == site.token


def test_requests_without_the_token_cannot_use_up_the_users_rate(site, monkeypatch):
    monkeypatch.setattr(guard, "time", type("Stopped", (), {"monotonic": lambda: 1e12}))
    with httpx2.Client(base_url=site.url) as client:
        codes = [client.get("/api/people").status_code for _ in range(51)]
        assert codes == [401] * 50 + [429]
        assert client.get("/health").status_code == 200
    assert site.client.get("/api/people").status_code == 200


def test_cameras_pictures_and_metrics(site):
    def listed():
        return site.client.get("/api/cameras").json()

    wait_for(lambda: [camera["state"] for camera in listed()] == ["live", "offline"])
    wait_for(lambda: site.service.cameras[0].analysed > 1)
    hall, yard = (f"/api/cameras/{camera['id']}/picture" for camera in listed())
    assert shape(site.client.get(hall, params={"width": 160})) == (90, 160, 3)
    assert site.client.get(yard).status_code == 503
    assert site.client.get("/api/cameras/none/picture").status_code == 404
    samples = {
        (sample.name, sample.labels.get("camera")): sample.value
        for family in text_string_to_metric_families(site.client.get("/metrics").text)
        for sample in family.samples
    }
    assert [samples["facetrail_camera_online", name] for name in (AWKWARD, "Yard")] == [1, 0]
    assert samples["facetrail_camera_delay_seconds_count", AWKWARD] > 0


def test_the_history_is_paged_without_a_gap_or_a_repeat(site):
    starts = [1.7e9 + number // 3 / 7 for number in range(40)]  # three at a time
    reports = [
        report("appeared", f"v{n}", camera="Front door", time=t) for n, t in enumerate(starts)
    ]
    EventStore(site.gallery.database, {}, True).write(reports)
    page, visits = site.client.get("/api/sightings?camera=front_door&limit=7"), []
    while visits.extend(each["visit"] for each in page.json()) or page.links:
        site.client.delete(f"/api/sightings/{page.json()[-1]['id']}")
        page = site.client.get(page.url.join(page.links["next"]["url"]))
    assert visits == [f"v{number}" for number in reversed(range(40))]
    assert names(site, person="nobody") == names(site, camera="none") == []
    assert len(names(site, since="2023-11-14T22:13:23.5Z", until="2024-01-01")) == 6
    assert site.client.get("/api/sightings?before=nan_1").status_code == 422


def test_a_photo_is_identified_as_by_the_command(site, samples, cnn_models):
    photo = (samples / "people/ORL 8/1.jpg").read_bytes()
    faces = [face.to_json() for face in PhotoIdentifier(cnn_models, site.gallery).identify(photo)]
    assert site.client.post("/api/identify", content=photo).json() == {"faces": faces}
    assert faces[0]["name"] == "ORL 8"
    assert "not a photo" in site.client.post("/api/identify", content=b"text").text


def test_a_stranger_is_named_and_a_name_corrected(site):
    stranger, known = (
        f"/api/sightings/{s['id']}" for s in site.client.get("/api/sightings").json()
    )
    assert names(site) == [None, "ORL 8"]
    assert names(site, person="orl 8", camera="Door", since="1h") == ["ORL 8"]
    assert min(shape(site.client.get(f"{stranger}/picture"))[:2]) > 80
    photos = people(site)["ORL 8"][0]

    site.client.put(f"{stranger}/name", json={"name": "Typo"}).raise_for_status()
    site.client.put(f"{stranger}/name", json={"name": AWKWARD}).raise_for_status()
    site.client.put(f"{known}/name", json={"name": None}).raise_for_status()
    assert names(site) == [AWKWARD, None]
    assert people(site) == {AWKWARD: (1, 0), "ORL 8": (photos, 1)}
    assert site.client.delete(known).status_code == 204
    assert site.client.get(f"{known}/picture").status_code == 404


def test_people_are_enrolled_renamed_and_forgotten(site, samples):
    photo = (samples / "people/Grace Hopper/1.jpg").read_bytes()
    answer = site.client.post("/api/people", params={"name": "Grace"}, content=photo)
    assert (answer.status_code, answer.json()["added"]) == (201, 1)
    grace, orl = (f"/api/people/{person['id']}" for person in site.client.get("/api/people").json())
    assert site.client.put(f"{grace}/name", json={"name": "orl 8"}).status_code == 409
    assert site.client.put(f"{grace}/name", json={"name": "Grace Hopper"}).status_code == 204
    assert site.client.delete(orl).status_code == 204
    assert (list(people(site)), names(site)) == (["Grace Hopper"], [None])
    assert site.client.delete(orl).status_code == 404


def test_bad_requests_get_a_plain_reason_and_change_nothing(site):
    blank = cv2.imencode(".png", np.zeros((99, 99), np.uint8))[1].tobytes()
    before = people(site)
    for method, path, body, code, reason in [
        ("POST", "/api/people?name=A", b"text", 422, "not a photo"),
        ("POST", "/api/people?name=A", blank, 422, "no face"),
        ("POST", "/api/people?name=%20", blank, 422, "cannot be empty"),
        ("POST", "/api/people", blank, 422, "name: it is missing"),
        ("PUT", "/api/sightings/1/name", b"{}", 422, "name: it is missing"),
        ("PUT", "/api/sightings/1/name", b'{"name": "\\ud800"}', 422, ""),
        ("PUT", "/api/sightings/1/name", b'{"name": "a\\nb"}', 422, "line break"),
        ("PUT", "/api/sightings/1/name", b"[" * 10_000, 400, "parsing the body"),
        ("PUT", "/api/sightings/1/name", b" " * (common.MAX_BODY + 1), 413, "Too Large"),
        ("PUT", "/api/sightings/99/name", b'{"name": "A"}', 404, "no sighting 99"),
        ("GET", f"/api/sightings/{10**30}/picture", b"", 422, "no sighting with such a number"),
        ("GET", "/api/sightings?since=soon", b"", 422, "cannot read the time"),
    ]:
        headers = {"Content-Type": "application/json"}
        answer = site.client.request(method, path, content=body, headers=headers)
        assert (answer.status_code, reason in answer.text) == (code, True), (path, answer.text)
    assert people(site) == before


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(site):
    connection = http.client.HTTPConnection(site.url.removeprefix("http://"), timeout=60)
    headers = {"Authorization": f"Bearer {site.token}", "Content-Length": common.MAX_PHOTO + 1}
    connection.request("POST", "/api/people?name=A", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_the_api_answers_while_a_backlog_is_grouped(site, monkeypatch):
    def regroup(*arguments):
        done.wait()
        yield from really_regroup(*arguments)

    def is_grouping(_=None):
        return site.client.get("/api/visitors").raise_for_status().headers["Facetrail-Grouping"]

    done, really_regroup = threading.Event(), grouping.regroup
    monkeypatch.setattr(grouping, "regroup", regroup)
    monkeypatch.setattr(sightings, "GROUPING_WAIT", 0.01)
    try:
        with ThreadPoolExecutor(50) as pages:  # more than the server has threads
            assert set(pages.map(is_grouping, range(50))) == {"true"}
        site.client.put("/api/sightings/2/name", json={"name": "Ann"}).raise_for_status()
        assert names(site) == ["Ann", "ORL 8"]
    finally:
        done.set()
    monkeypatch.setattr(sightings, "GROUPING_WAIT", 60)
    wait_for(lambda: is_grouping() == "false")


def test_the_event_stream(site):
    with site.client.stream("GET", "/api/events") as response:
        lines = response.iter_lines()
        assert next(lines) == ": listening"
        site.service.recorder.add(report("appeared", "new"))
        events = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
        assert next(event for event in events if event["event"] == "appeared")["visit"] == "new"


def test_a_visit_ends_even_if_reports_overflow_while_the_store_is_locked(site, monkeypatch):
    monkeypatch.setattr(writer, "MAX_UNSAVED", 5)
    counts, add = site.service.event_counts, site.service.recorder.add
    add(report("appeared", "first"))
    wait_for(lambda: counts["door", "appeared"])
    with site.gallery.database.writing():
        for kind in ("appeared", "left"):
            for number in range(20):
                add(report(kind, f"crowd {number}"))
        add(report("left", "first"))
    wait_for(lambda: counts["door", "left"] and not present(site.gallery.database))
    assert site.service.recorder.dropped >= 30


@pytest.mark.slow
def test_overload_is_reported_and_ends(site, monkeypatch, caplog):
    def problems():
        site.service.tick()
        return site.client.get("/api/status").json()["problems"]

    def slowly(_, frame):
        time.sleep(0.6)
        return FrameResult(frame, ())

    monkeypatch.setattr(group, "RATE_WINDOW", 2.0)
    monkeypatch.setattr(Pipeline, "process", slowly)
    # The camera's thread may find the overload just after a tick, which then has logged nothing.
    wait_for(lambda: "overloaded" in str(problems()) and "Overloaded" in caplog.text)
    assert re.search(r"Overloaded, .*Co \d of \d", caplog.text)
    monkeypatch.setattr(Pipeline, "process", lambda _, frame: FrameResult(frame, ()))
    wait_for(lambda: not problems())


def test_a_visit_that_ends_is_embedded_from_several_views(site, doorbell_reports):
    for each in doorbell_reports:
        visit = replace(each.news.visit, id=each.news.visit.id + "again")
        site.service.recorder.add(replace(each, news=replace(each.news, visit=visit)))
    vectors = SightingVectors(site.gallery.database, site.service.recogniser.identifier.tag)
    wait_for(lambda: list(vectors.of([1, 2, 3, 4])) == [3, 4])
    with site.gallery.database.reading() as db:
        query = "SELECT count(*) FROM sighting_other_views WHERE sighting_id IN (3, 4)"
        assert (
            db.execute(query).fetchone()[0] == sum(len(r.news.others) for r in doorbell_reports) > 0
        )
