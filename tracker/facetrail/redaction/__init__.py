"""Hides faces in a video. A miss is a leak here, so every doubt ends in a cover."""
