"""Alignment, quality, features, fusion and naming."""
