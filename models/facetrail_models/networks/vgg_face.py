"""VGG-Face (Parkhi, Vedaldi and Zisserman, 2015), as in `VGG_FACE_deploy.prototxt`."""

from collections import OrderedDict

from torch import nn

FEATURES = 4096
_BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # filters, convolutions


def vgg_face(*, fc7: bool) -> nn.Sequential:
    """Takes n × 3 × 224 × 224 and gives FC6 or FC7.

    They are taken after the ReLU, which Caffe applies in place.
    """
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    inputs = 3
    for block, (filters, count) in enumerate(_BLOCKS, 1):
        for step in range(1, count + 1):
            convolution = nn.Conv2d(inputs, filters, 3, padding=1)
            nn.init.kaiming_normal_(convolution.weight)  # torch's default fades over 13 layers
            layers[f"conv{block}_{step}"] = convolution
            layers[f"relu{block}_{step}"] = nn.ReLU(inplace=True)
            inputs = filters
        layers[f"pool{block}"] = nn.MaxPool2d(2)
    layers.update(flatten=nn.Flatten(), fc6=nn.Linear(512 * 7 * 7, FEATURES), relu6=nn.ReLU())
    if fc7:
        layers.update(drop6=nn.Dropout(0.5), fc7=nn.Linear(FEATURES, FEATURES), relu7=nn.ReLU())
    return nn.Sequential(layers)
