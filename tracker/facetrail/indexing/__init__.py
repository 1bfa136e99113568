"""Turns recordings into stored sightings."""
