"""Written by `benchmarks/fit_identity.py`. They hold for any embedder."""

MOTION_WEIGHTS = (5.76, 0.77, -2.34, -4.42, -7.49, -0.4, -1.44, -0.53)
"""Of `motion.motion_features`, in the logarithm of the odds."""
RESEMBLANCE, MOVING_RESEMBLANCE = 0.79, 0.58
"""Correlations of patches that two different faces all but never, and seldom, reach."""
