import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

# Threads that each free 8 MB from under a block that stays. It prints the resident megabytes.
PROGRAM = """
import ctypes, mmap, threading
from facetrail.service.heap import release_freed_memory, share_one_heap

def work():
    blocks = [b"x" * (size + 100_000) for size in range(80)]
    kept.append(b"x" * len(blocks[0]))
    together.wait()

{first}
kept, together = [], threading.Barrier(6)
threads = [threading.Thread(target=work) for _ in range(6)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
{last}
print(int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE >> 20)
ctypes.CDLL(None).malloc_stats()
"""


def run(first="", last=""):
    command = [sys.executable, "-c", PROGRAM.format(first=first, last=last)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stderr.count("Arena "), int(done.stdout)


def test_threads_share_one_heap_and_what_they_freed_goes_back():
    heaps, megabytes = run()
    shared, trimmed = run("share_one_heap()", "release_freed_memory()")
    assert heaps > 1 == shared and trimmed < megabytes - 30
