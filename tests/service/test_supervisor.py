"""What the supervisor does about hosts that report, crash and fail."""

import queue
import time

import pytest

from facetrail import FacetrailError
from facetrail.cameras.live import State, Status
from facetrail.cameras.sources import Fault
from facetrail.service.cameras import supervisor
from facetrail.service.cameras.group import CameraReport, Figures, News, Orders
from facetrail.service.cameras.hosts import HostLostError
from facetrail.service.config_file import make_config
from servers import wait_for
from serving import report


class ScriptedHost:
    """Tells what is put into its script, and raises the errors among that."""

    workers = 1

    def __init__(self):
        self.script, self.starts = queue.SimpleQueue(), []

    def start(self, orders):
        self.starts.append((time.monotonic(), list(orders.cameras)))

    def news(self):
        try:
            item = self.script.get(timeout=0.01)
        except queue.Empty:
            return self.stop()
        if isinstance(item, Exception):
            raise item
        return News([item], [], {item.camera: Figures(10, 5)})

    def stop(self):
        return News([], [], {})

    def close(self):
        pass


def status(camera, state, fault=None):
    return CameraReport(camera, Status(state, fault), 0, 0)


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_RESTART", 0.02)
    config = make_config({"cameras": [{"name": name, "source": "a.mp4"} for name in "abc"]})
    hosts, told = [ScriptedHost(), ScriptedHost()], []
    watch = supervisor.Supervisor(hosts, told.append, lambda *_: None)
    watch.watch(config.named_cameras())
    watch.start(Orders({}, config.settings, 1, 1))

    def play(*script):
        """On the host of a and c. Returns each report's kind of event, fault or state."""
        for item in [*script, end := report(None, "end", camera="a")]:
            hosts[0].script.put(item)
        wait_for(lambda: end in told)
        news = [each.news for each in told[: told.index(end)]]
        return [getattr(each, "kind", None) or each.fault or each.state for each in news]

    watch.play, watch.hosts, watch.told = play, hosts, told
    yield watch
    watch.stop()


def test_a_lost_host_s_visits_end_and_its_cameras_resume(watch):
    live = status("a", State.LIVE)
    before = live, status("c", State.ENDED), report("appeared", camera="a")
    told = watch.play(*before, HostLostError("it crashed"), live)
    assert told == ["live", "ended", "appeared", "left", "dropped", "live"]
    wait_for(lambda: watch.hosts[1].starts)
    assert [[names for _, names in host.starts] for host in watch.hosts] == [
        [["a", "c"], ["a"]],
        [["b"]],
    ]
    assert (watch.cameras[0].received, watch.cameras[0].outages) == (20, 1)


def test_a_host_that_keeps_crashing_logs_in_ever_more_rarely(watch):
    watch.play(*[HostLostError("it crashed")] * 5)
    times = [when for when, _ in watch.hosts[0].starts]
    assert len(times) == 6 and times[5] - times[4] >= 16 * supervisor.FIRST_RESTART


@pytest.mark.parametrize("fault", supervisor.NEEDS_USER)
def test_within_an_outage_only_a_cause_that_needs_the_user_is_news(watch, fault):
    causes = Fault.DROPPED, Fault.REFUSED, fault, fault
    assert watch.play(*(status("a", State.OFFLINE, cause) for cause in causes)) == [
        "dropped",
        fault,
    ]
    assert watch.cameras[0].outages == 1


def test_an_error_in_a_host_reaches_the_owner_and_visits_still_end(watch):
    watch.play(report("appeared", camera="a"))
    watch.hosts[0].script.put(ZeroDivisionError())
    with pytest.raises(FacetrailError, match="relay thread has failed: ZeroDivisionError"):
        wait_for(watch.check)
    watch.stop()
    assert "v" in [each.news.visit.id for each in watch.told if each.news.kind == "left"]
