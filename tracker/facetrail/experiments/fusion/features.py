"""The paper's crop and its three kinds of feature."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from facetrail.core.geometry import Box
from facetrail.core.picture import Photo
from facetrail.detection.viola_jones import load_cascade
from facetrail.experiments.face_sets import FaceSet, prominence
from facetrail.experiments.progress import ShowProgress
from facetrail.recognition.texture import hog, lbp
from facetrail_models.arrays import Floats, Image
from facetrail_models.networks.fusion_cnn import FEATURES, SIZE, FusionCnn

BATCH = 4  # the paper's
RATE = 0.004  # SGD's first learning rate; it falls to 0 in a straight line
STEPS = 2000  # by then the training images are all learnt
EPOCHS = 6, 40  # the fewest and the most, whatever `STEPS` asks for
SEARCH_SIDE = 400  # px; the face that a photo is of is still large at this size

LAYERS = {"pool3": 10, "fc250": 12, "fc120": 14}
"""Where the CNN's features can be taken: after how many of its modules."""


def paper_crops(faces: FaceSet, progress: ShowProgress) -> dict[str, Floats]:
    """`crops`, n × 64 × 64, and `missed`: a photo in which nothing is found is used whole."""
    cascade = load_cascade()
    crops, missed = [], []
    for photo in faces.photos(progress, "Cropping"):
        crop = None if faces.cropped else _window_crop(photo, cascade)
        missed.append(crop is None and not faces.cropped)
        crops.append(photo.grey(None, (SIZE, SIZE)) if crop is None else crop)
    return {"crops": np.stack(crops), "missed": np.array(missed)}


def _window_crop(photo: Photo, cascade: cv2.CascadeClassifier) -> Image | None:
    zoom = min(1.0, SEARCH_SIDE / max(photo.width, photo.height))
    width, height = math.ceil(photo.width * zoom), math.ceil(photo.height * zoom)
    least = min(width, height) // 5
    # The window of a face that fills the photo reaches past its edge.
    border = (least // 2,) * 4
    padded = Photo(
        cv2.copyMakeBorder(photo.bgr(None, (width, height)), *border, cv2.BORDER_REPLICATE)
    )
    windows = cascade.detectMultiScale(padded.grey(), 1.1, 2, minSize=(least, least))
    boxes = [Box(*map(int, window)) for window in windows]
    window = max(boxes, key=lambda box: prominence(box, padded), default=None)
    return None if window is None else padded.grey(window, (SIZE, SIZE))


def hand_made(crops: Image) -> dict[str, Floats]:
    return {
        "hog4": np.array([hog(crop, cell=4) for crop in crops]),
        "hog8": np.array([hog(crop, cell=8) for crop in crops]),
        "lbp": np.array([lbp(crop) for crop in crops]),
    }


def cnn_features(
    crops: Image, people: Floats, training: Floats, seed: int, progress: ShowProgress
) -> Mapping[str, Floats]:
    """Train the CNN to tell the people of the `training` crops apart, and embed every crop."""
    torch.manual_seed(seed)
    images = torch.from_numpy(crops).float()[:, None]
    images = functional.layer_norm(images, (SIZE, SIZE))
    labels = torch.from_numpy(people)
    network = nn.Sequential(*FusionCnn(), nn.ReLU(), nn.Linear(FEATURES, int(people.max()) + 1))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    epochs = int(np.clip(round(STEPS * BATCH / len(training)), *EPOCHS))
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(training) for _ in range(epochs)])
    batches = torch.split(torch.from_numpy(order), BATCH)
    optimiser = torch.optim.SGD(network.parameters(), RATE, 0.9, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, len(batches))
    for batch in progress(batches, "Training the CNN"):
        optimiser.zero_grad()
        torch.autograd.backward(functional.cross_entropy(network(images[batch]), labels[batch]))
        optimiser.step()
        schedule.step()
    features, done = {}, 0
    with torch.no_grad():
        for layer, depth in LAYERS.items():
            images = torch.cat([network[done:depth](part) for part in torch.split(images, 256)])
            features[layer], done = images.numpy(), depth
    return features
