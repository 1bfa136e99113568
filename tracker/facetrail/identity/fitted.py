"""Written by `benchmarks/fit_identity.py`. They hold for any embedder."""

MOTION_WEIGHTS = (5.71, 0.71, -2.34, -4.52, -7.14, -0.34, -1.46, -0.43)
"""Of `motion.motion_features`, in the logarithm of the odds."""
RESEMBLANCE, MOVING_RESEMBLANCE = 0.79, 0.58
"""Correlations of patches that two different faces all but never, and seldom, reach."""
