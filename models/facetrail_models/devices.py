"""Where networks can run."""

from enum import StrEnum


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"
    COREML = "coreml"
    DIRECTML = "directml"
