"""Caps the thread pools of the numerical libraries."""

import os

import cv2
from threadpoolctl import threadpool_limits


def limit_threads(threads: int) -> None:
    """Apply to the whole process. BLAS gets one thread: its idle workers spin."""
    cv2.setNumThreads(threads)
    threadpool_limits(1, "blas")


def cores() -> int:
    """How many this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
