"""The base of every error that is the user's to fix, and the errors about models."""


class FacetrailError(Exception):
    """A problem that one line can explain. Commands print the line and show no traceback."""


class ModelError(FacetrailError, ValueError):
    """A model is missing, damaged, or not of the kind that its place requires."""


class DownloadError(ModelError, ConnectionError):
    """The hub did not deliver a model."""


class DeviceError(FacetrailError, RuntimeError):
    """The device that was asked for is not available."""
