"""Stores what cameras report, and delivers the events."""
