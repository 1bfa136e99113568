"""Runs the cameras, on threads or in child processes."""
