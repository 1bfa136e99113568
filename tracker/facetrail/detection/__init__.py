"""Viola-Jones, the CNN, and when and where to look."""
