"""The networks in torch, for training and export. Only their names, here, need no torch."""

from enum import StrEnum


class NetworkKind(StrEnum):
    FUSION_CNN = "fusion-cnn"
    MOBILENET = "mobilenet"
    LIGHTENED_A = "lightened-a"
    LIGHTENED_B = "lightened-b"
    VGG_FACE_FC6 = "vgg-face-fc6"
    VGG_FACE_FC7 = "vgg-face-fc7"
