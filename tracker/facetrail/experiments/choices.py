"""What the training and experiment commands let a user choose. It imports nothing heavy."""

from enum import StrEnum


class Half(StrEnum):
    """Every second person in sorted order, counted from 0. The built-in set learnt LFW's even."""

    EVEN = "even"
    ODD = "odd"


class TrainingDevice(StrEnum):
    """As PyTorch names them."""

    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


class Experiment(StrEnum):
    ILLUMINATION = "illumination"
    POSE = "pose"
    OCCLUSION = "occlusion"
    MISALIGNMENT = "misalignment"
    CROP = "crop"
    CONDITIONS = "conditions"
    """A table's own conditions, where it names no experiment for them."""
