import threading
import time
from collections import Counter

from facetrail.service.cameras.scheduler import Scheduler
from servers import wait_for


def test_overload_is_shared_by_time_and_not_by_frames():
    scheduler, runs = Scheduler(1), Counter()

    def greedy(cost):
        def job():
            end = time.thread_time() + cost
            while time.thread_time() < end:
                pass
            runs[cost] += 1
            scheduler.request(job)

        return job

    for cost in (0.002, 0.008):
        scheduler.request(greedy(cost))
    scheduler.start()
    wait_for(lambda: runs[0.008] >= 25)
    scheduler.close()
    assert 2.5 < runs[0.002] / runs[0.008] < 5.5


def test_a_slow_job_holds_one_worker_and_its_requests_count_as_one():
    scheduler, release, runs = Scheduler(2), threading.Event(), Counter()

    def slow():
        runs["slow"] += 1
        release.wait()

    def quick():
        runs["quick"] += 1

    scheduler.start()
    scheduler.request(slow)
    wait_for(lambda: runs["slow"])
    for count in range(1, 6):
        scheduler.request(slow)
        scheduler.request(quick)
        wait_for(lambda count=count: runs["quick"] == count)
    assert runs["slow"] == 1
    release.set()
    wait_for(lambda: runs["slow"] == 2)
    scheduler.close()
    assert runs["slow"] == 2
