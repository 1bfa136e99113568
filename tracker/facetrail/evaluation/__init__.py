"""Scores for tracks and names against the truth, and sweeps over settings."""
