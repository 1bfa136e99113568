"""Caps the thread pools of the numerical libraries."""

import cv2
from threadpoolctl import threadpool_limits


def limit_threads(threads: int) -> None:
    """Apply to the whole process. BLAS gets one thread: its idle workers spin."""
    cv2.setNumThreads(threads)
    threadpool_limits(1, "blas")
