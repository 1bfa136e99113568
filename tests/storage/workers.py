"""What the child processes of test_processes.py run. They cannot import a test module."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from facetrail.library.gallery import Gallery
from storage.made_up import vector, view


def work_in_threads(folder, number, start):
    start.wait()
    with Gallery(folder) as gallery, ThreadPoolExecutor(3) as threads:

        def work(task):
            own = f"Guest {number} {task}"
            gallery.add(own, [view(100 * number + task)])
            gallery.rename(own, "Everyone", merge=True)
            gallery.add(own, [view(0)])
            gallery.forget(own)

        list(threads.map(work, range(6)))


def work_until_killed(folder, pipe):
    pipe.send(None)
    with Gallery(folder) as gallery:
        for number in itertools.count(0, 3):
            numbers = range(number, number + 3)
            gallery.add("New", [*map(view, numbers)], {"tag": [*map(vector, numbers)]})
            gallery.rename("New", f"Person {number}")
            pipe.send(f"Person {number}")
            gallery.add("Passing", [*map(view, range(3))], {"tag": [*map(vector, range(3))]})
            gallery.forget("Passing")
