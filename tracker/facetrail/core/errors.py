"""The engine's errors. Each is a `FacetrailError` and also the builtin that fits it."""

from facetrail_models.errors import FacetrailError as FacetrailError


class InputError(FacetrailError, ValueError):
    """A file, name or setting from the user cannot be used."""


class SourceError(FacetrailError, OSError):
    """A video or camera cannot be read. The message never holds a password."""


class OutputError(FacetrailError, OSError):
    """A result cannot be written."""


class StoreError(FacetrailError, OSError):
    """The data folder cannot be read or written."""


class NotEnrolledError(InputError, LookupError):
    """There is no such person or photo. Another process may just have removed it."""
