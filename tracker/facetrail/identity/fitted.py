"""Written by `benchmarks/fit_identity.py`. They hold for any embedder."""

MOTION_WEIGHTS = (5.99, -2.7, 2.5, -7.1, -7.99, 0.25, -1.35, -0.45)
"""Of `motion.motion_features`, in the logarithm of the odds."""
RESEMBLANCE = 0.79
"""The correlation of patches that two different faces all but never reach."""
