"""The loop, and the driver that feeds it from a source."""
