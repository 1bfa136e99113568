"""Which tracklets are one face, and whose."""
