"""The service's Prometheus metrics. No label holds a person's name or a camera's address."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from facetrail.cameras.live import State
from facetrail.service.cameras.supervisor import Camera
from facetrail.service.core import Service

DELAY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1.0, 2.5)  # s

_Family = type[CounterMetricFamily] | type[GaugeMetricFamily]
_PER_CAMERA: list[tuple[_Family, str, str, Callable[[Camera], float]]] = [
    (GaugeMetricFamily, "online", "Frames arrive.", lambda c: c.status.state is State.LIVE),
    (GaugeMetricFamily, "overloaded", "Many frames are skipped.", lambda c: c.figures.overloaded),
    (GaugeMetricFamily, "asleep", "Idle: frames are spared.", lambda c: c.figures.asleep),
    (CounterMetricFamily, "frames_received", "Frames that came.", lambda c: c.received),
    (CounterMetricFamily, "frames_analysed", "Frames analysed.", lambda c: c.analysed),
    (CounterMetricFamily, "outages", "Times it went offline.", lambda c: c.outages),
]


def make_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_ServiceCollector(service))
    delay = Histogram(
        "facetrail_camera_delay_seconds",
        "From a decoded frame to its result.",
        ["camera"],
        buckets=DELAY_BUCKETS,
        registry=registry,
    )
    service.delay_listeners.append(lambda camera, seconds: delay.labels(camera).observe(seconds))
    return registry


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, recorder = self._service, self._service.recorder
        for family, name, meaning, read in _PER_CAMERA:
            metric = family(f"facetrail_camera_{name}", meaning, labels=["camera"])
            for camera in service.cameras:
                metric.add_metric([camera.name], float(read(camera)))
            yield metric
        events = CounterMetricFamily("facetrail_events", "Events.", labels=["camera", "event"])
        for labels, count in list(service.event_counts.items()):
            events.add_metric(labels, count)
        yield events
        waiting = GaugeMetricFamily(
            "facetrail_events_waiting", "Events in the outbox.", labels=["destination"]
        )
        counts = service.outbox.waiting()
        for delivery in service.deliveries:
            waiting.add_metric([delivery.label], counts.get(delivery.destination, 0))
        yield waiting
        dropped = recorder.dropped + service.retention.dropped
        yield CounterMetricFamily("facetrail_events_dropped", "Lost to a limit.", dropped)
        held = float(service.retention.problem is not None)
        yield GaugeMetricFamily("facetrail_expiry_held", "The clock has jumped ahead.", held)
        yield GaugeMetricFamily(
            "facetrail_store_writable", "The last write worked.", float(recorder.problem is None)
        )
