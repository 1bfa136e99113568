"""Webcams and network streams, with their logins."""
