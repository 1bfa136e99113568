"""The networks against their authors' definitions, and the way from Caffe to a model folder."""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from facetrail.core.errors import FacetrailError  # noqa: E402
from facetrail_models.networks.caffe import load_caffe_weights  # noqa: E402
from facetrail_models.networks.catalogue import RECIPES  # noqa: E402
from facetrail_models.networks.fusion_cnn import FusionCnn, FusionEmbedder  # noqa: E402
from facetrail_models.sets import load_models  # noqa: E402

pytestmark = pytest.mark.slow

# Name: filters, input channels, kernel. From DeepFace_set003.prototxt and
# LightenedCNN_B_deploy.prototxt (Wu), and VGG_FACE_deploy.prototxt (Parkhi et al.).
LIGHTENED_A = {
    "conv1": (96, 1, 9, 9), "conv2": (192, 48, 5, 5), "conv3": (256, 96, 5, 5),
    "conv4": (384, 128, 4, 4), "fc1": (512, 4800),
}  # fmt: skip
LIGHTENED_B = {
    "conv1": (96, 1, 5, 5), "conv2a": (96, 48, 1, 1), "conv2": (192, 48, 3, 3),
    "conv3a": (192, 96, 1, 1), "conv3": (384, 96, 3, 3), "conv4a": (384, 192, 1, 1),
    "conv4": (256, 192, 3, 3), "conv5a": (256, 128, 1, 1), "conv5": (256, 128, 3, 3),
    "fc1": (512, 8192),
}  # fmt: skip
VGG_FC6 = {
    "conv1_1": (64, 3, 3, 3), "conv1_2": (64, 64, 3, 3),
    "conv2_1": (128, 64, 3, 3), "conv2_2": (128, 128, 3, 3),
    "conv3_1": (256, 128, 3, 3), "conv3_2": (256, 256, 3, 3), "conv3_3": (256, 256, 3, 3),
    "conv4_1": (512, 256, 3, 3), "conv4_2": (512, 512, 3, 3), "conv4_3": (512, 512, 3, 3),
    "conv5_1": (512, 512, 3, 3), "conv5_2": (512, 512, 3, 3), "conv5_3": (512, 512, 3, 3),
    "fc6": (4096, 25088),
}  # fmt: skip


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    return varint(number << 3 | 2) + varint(len(content)) + content


def caffemodel(weights, old):
    """Encodes a NetParameter by hand: with V1 layers and four-sided blobs, or as Caffe 1.0 does."""
    parts = [field(1, b"a network")]
    for name, arrays in weights.items():
        layer = [field(4, name.encode()) + field(5, 4) if old else field(1, name.encode())]
        for array in arrays:
            sides = enumerate((1,) * (4 - array.ndim) + array.shape, 1)
            shape = field(7, field(1, b"".join(map(varint, array.shape))))
            shape = b"".join(field(*side) for side in sides) if old else shape
            data = field(8 if array.dtype == np.float64 else 5, array.tobytes())
            layer.append(field(6 if old else 7, shape + data))
        parts.append(field(2 if old else 100, b"".join(layer)))
    return b"".join(parts)


def random_weights(shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return {
        name: [
            (rng.random(shape, dtype) - 0.5) * float(np.sqrt(16 / np.prod(shape[1:]))),
            rng.random(shape[0], dtype) / 100,
        ]
        for name, shape in shapes.items()
    }


def by_caffe_rules(steps, weights, maps):
    """Runs layers as Caffe defines them, with no torch."""
    for step in steps.split():
        if step == "pool":  # rounds the size up
            odd = len(maps[0]) % 2
            maps = np.pad(maps, ((0, 0), (0, odd), (0, odd)), constant_values=-np.inf)
            half = len(maps[0]) // 2
            maps = maps.reshape(-1, half, 2, half, 2).max(axis=(2, 4))
        elif step == "mfm":
            maps = np.maximum(*np.split(maps, 2))
        elif step == "relu":
            maps = np.maximum(maps, 0)
        elif step.startswith("fc"):
            maps = weights[step][0] @ maps.ravel() + weights[step][1]
        else:
            kernel, bias = weights[step.rstrip("*")]
            pad = kernel.shape[-1] // 2 * step.endswith("*")
            maps = np.pad(maps, ((0, 0), (pad, pad), (pad, pad)))
            patches = np.lib.stride_tricks.sliding_window_view(maps, kernel.shape[2:], (1, 2))
            maps = np.tensordot(kernel, patches, ((1, 2, 3), (0, 3, 4))) + bias[:, None, None]
    return maps


# A star marks a padded convolution.
STEPS = {
    "lightened-a": "conv1 pool mfm conv2 pool mfm conv3 pool mfm conv4 pool mfm fc1",
    "lightened-b": "conv1* mfm pool conv2a mfm conv2* mfm pool conv3a mfm conv3* mfm pool "
    "conv4a mfm conv4* mfm conv5a mfm conv5* mfm pool fc1",
    "vgg-face-fc6": "conv1_1* relu conv1_2* relu pool conv2_1* relu conv2_2* relu pool "
    + "".join(f"conv{n}_1* relu conv{n}_2* relu conv{n}_3* relu pool " for n in (3, 4, 5))
    + "fc6 relu",
}


@pytest.mark.parametrize(
    ("kind", "shapes", "count"),
    [
        ("lightened-a", LIGHTENED_A, 4_098_048),
        ("lightened-b", LIGHTENED_B, 5_480_864),
        ("vgg-face-fc6", VGG_FC6, 117_479_232),
        ("vgg-face-fc7", VGG_FC6 | {"fc7": (4096, 4096)}, 134_260_544),
    ],
)
def test_layers_are_the_authors(kind, shapes, count):
    recipe = RECIPES[kind]
    with torch.device("meta"):
        network = recipe.build()
        face = torch.zeros(2, next(iter(shapes.values()))[1], recipe.spec.size, recipe.spec.size)
    weights = {n: tuple(p.shape) for n, p in network.named_parameters() if n.endswith("weight")}
    assert weights == {f"{name}.weight": shape for name, shape in shapes.items()}
    assert sum(parameter.numel() for parameter in network.parameters()) == count
    assert network(face).shape == (2, recipe.dimensions)


def test_the_fusion_cnn_has_the_papers_sizes():
    maps, sizes = torch.zeros(1, 1, 64, 64), []
    for layer in FusionCnn():
        maps = layer(maps)
        if not isinstance(layer, torch.nn.ReLU | torch.nn.Flatten):
            sizes.append(tuple(maps.shape[1:]))
    assert sizes == [
        (8, 62, 62), (8, 31, 31), (16, 29, 29), (16, 14, 14), (32, 12, 12), (32, 6, 6),
        (250,), (120,),
    ]  # fmt: skip


def test_the_embedder_gives_a_mirror_image_the_same_vector():
    torch.manual_seed(0)
    network, face = FusionEmbedder().eval(), torch.rand(1, 1, 64, 64) * 255
    assert torch.allclose(network(face), network(face.flip(3)), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "shapes", "old"),
    [
        ("lightened-a", LIGHTENED_A, True),
        ("lightened-b", LIGHTENED_B, False),
        ("vgg-face-fc6", VGG_FC6, True),
    ],
)
def test_converted_weights_compute_what_caffe_would(facetrail, tmp_path, kind, shapes, old):
    weights = random_weights(shapes | {"classifier": (7, 256)})
    (tmp_path / "net.caffemodel").write_bytes(caffemodel(weights, old))
    done = facetrail("train", "--network", kind, "--weights", "net.caffemodel", "--out", "model")
    assert done.returncode == 0, done.stderr
    embedder = load_models(tmp_path / "model").embedder
    rng, size = np.random.default_rng(1), embedder.spec.size
    face = rng.integers(0, 256, (16, 16, 3), np.uint8).repeat(size // 16, 0).repeat(size // 16, 1)
    if kind.startswith("vgg"):
        given = (face - np.float32([93.594, 104.7624, 129.1863])).transpose(2, 0, 1)
    else:
        given = (face @ np.float32([0.114, 0.587, 0.299]))[None] / 256
    expected = by_caffe_rules(STEPS[kind], weights, given)
    assert embedder(face) @ expected / np.linalg.norm(expected) > 0.9995
    assert embedder(face[..., ::-1].copy()) @ expected / np.linalg.norm(expected) < 0.9995
    for big in tmp_path / "net.caffemodel", tmp_path / "model" / "embedder.onnx":
        big.unlink()


def test_weights_in_double_precision_load(tmp_path):
    weights = random_weights(LIGHTENED_A, np.float64)
    (tmp_path / "a").write_bytes(caffemodel(weights, old=False))
    network = RECIPES["lightened-a"].build()
    load_caffe_weights(network, tmp_path / "a")
    assert np.allclose(network.conv3.weight.detach(), weights["conv3"][0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            lambda: caffemodel(random_weights(LIGHTENED_B), True),
            r"conv1 has 2400 .* \[96, 1, 9, 9\]",
        ),
        (lambda: caffemodel(random_weights(LIGHTENED_A), True)[:-9], "cut short"),
        (lambda: b'name: "DeepFace_set003_net"\ninput: "data"\n', "not a .caffemodel"),
        (lambda: b"", "no weights for conv1"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "net").write_bytes(content())
    with pytest.raises(FacetrailError, match=message):
        load_caffe_weights(RECIPES["lightened-a"].build(), tmp_path / "net")
