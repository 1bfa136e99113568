"""Boxes, faces, frames, settings, errors and times: what every other layer speaks in."""
