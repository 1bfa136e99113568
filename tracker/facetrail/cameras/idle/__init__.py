"""Spares the decoding of video in which nothing happens."""
