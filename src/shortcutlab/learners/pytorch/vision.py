"""LeNet, ResNet-18, DenseNet and a small vision transformer, for images of any size in [0, 1]."""

import math
from pathlib import Path

import torch
from torch import nn

from shortcutlab._core.errors import InputError, check_count, require
from shortcutlab.learners.pytorch.models import ACTIVATIONS, image_shape
from shortcutlab.learners.pytorch.transformer import MAX_TOKENS, encoder
from shortcutlab.learners.settings import RESNET18_WEIGHTS, Activation

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SMALL_SIDE = 64  # Up to here, ImageNet's stem would throw most of the image away.
_RESNET_WIDTH = 64
_PATCHES_A_SIDE = 8


class LeNet(nn.Module):
    """Two 5 × 5 convolutions with pooling, then layers of 120 and 84 units (LeCun et al., 1998).

    The convolutions have ``width`` channels and 8/3 as many: 6 and 16 in the original.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        width: int,
        activation: Activation = "relu",
    ) -> None:
        super().__init__()
        activate = ACTIVATIONS[activation]
        channels, *sides = image_shape("lenet", input_shape)
        trim = 4 if min(sides) >= 28 else 0  # Smaller images are padded, or nothing would be left.
        layers: list[nn.Module] = []
        for wider in (width, width * 8 // 3):
            convolution = nn.Conv2d(channels, wider, 5, padding=2 - trim // 2)
            layers += [convolution, nn.MaxPool2d(2, ceil_mode=True), activate()]
            channels, sides = wider, [math.ceil((side - trim) / 2) for side in sides]
        self.body = nn.Sequential(
            *layers,
            nn.Flatten(),
            nn.Linear(channels * math.prod(sides), 120),
            activate(),
            nn.Linear(120, 84),
            activate(),
        )
        self.head = nn.Linear(84, classes)
        for layer in self.body:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # PyTorch's default fades through five layers, and nothing is learned for long.
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = (2 * x - 1).contiguous(memory_format=torch.channels_last)
        logits: torch.Tensor = self.head(self.body(x))
        return logits


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        total: torch.Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        total += self.downsample(x)
        return total.relu()


class ResNet18(nn.Module):
    """The 18-layer residual network of He et al. (2016), with torchvision's names for its weights.

    From random weights, images of up to 64 pixels a side get a 3 × 3 stem and no first pooling.
    ``pretrained`` is ``True`` for ImageNet weights from the Hugging Face hub, or a file of weights.
    The head is always new. The first stage has ``width`` channels, 64 unless given.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        pretrained: bool | str,
        width: int | None = None,
    ) -> None:
        super().__init__()
        _, *sides = image_shape("resnet18", input_shape)
        first = width or _RESNET_WIDTH
        if pretrained and first != _RESNET_WIDTH:
            raise InputError(
                f"Pretrained weights fit a ResNet-18 of width {_RESNET_WIDTH}, not {first}. "
                "Remove model.width."
            )
        small = not pretrained and max(sides) <= _SMALL_SIDE
        kernel, stride = (3, 1) if small else (7, 2)
        self.conv1 = nn.Conv2d(3, first, kernel, stride, padding=kernel // 2, bias=False)
        self.bn1 = nn.BatchNorm2d(first)
        self.pool = nn.Identity() if small else nn.MaxPool2d(3, 2, padding=1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(stage // 2, first), stage), _Block(stage, stage))
            for stage in (first, 2 * first, 4 * first, 8 * first)
        )
        self.fc = nn.Linear(8 * first, classes)
        if pretrained:
            self._load(_download() if pretrained is True else Path(pretrained))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mean, deviation = x.new_tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION])[..., None, None]
        x = (x - mean) / deviation  # This also spreads a grey image over three channels.
        x = self.pool(self.bn1(self.conv1(x.contiguous(memory_format=torch.channels_last))).relu())
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        logits: torch.Tensor = self.fc(x.mean(dim=(2, 3)))
        return logits

    def _load(self, path: Path) -> None:
        from safetensors.torch import load_file

        try:
            if path.suffix == ".safetensors":
                weights = load_file(path)
            else:
                weights = torch.load(path, map_location="cpu", weights_only=True)
            self.load_state_dict({**weights, **self.fc.state_dict(prefix="fc.")})
        except Exception as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"Cannot take ResNet-18 weights from {path}: {cause}. "
                "model.pretrained needs a state dict with torchvision's or timm's names."
            ) from error


class _DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _preactivated(inputs, 4 * growth, 1), _preactivated(4 * growth, growth, 3)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.body(x)], dim=1)


def _preactivated(inputs: int, outputs: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), convolution)


class DenseNet(nn.Module):
    """DenseNet-BC for small images (Huang et al., 2017): three blocks of ``depth`` dense layers.

    Each layer adds ``width`` channels, the growth rate. Between blocks, the channels and the sides
    are halved. A ``depth`` of 6 gives DenseNet-BC-40, and 16 gives DenseNet-BC-100.
    """

    def __init__(self, input_shape: tuple[int, ...], classes: int, width: int, depth: int) -> None:
        super().__init__()
        colours, *_ = image_shape("densenet", input_shape)
        channels = 2 * width
        self.body = nn.Sequential(nn.Conv2d(colours, channels, 3, padding=1, bias=False))
        for block in range(3):
            if block:
                self.body.append(_preactivated(channels, channels // 2, 1))
                self.body.append(nn.AvgPool2d(2, ceil_mode=True))
                channels //= 2
            self.body.extend(_DenseLayer(channels + layer * width, width) for layer in range(depth))
            channels += depth * width
        self.body.extend([nn.BatchNorm2d(channels), nn.ReLU(inplace=True)])
        self.head = nn.Linear(channels, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = (2 * x - 1).contiguous(memory_format=torch.channels_last)
        logits: torch.Tensor = self.head(self.body(x).mean(dim=(2, 3)))
        return logits


class ViT(nn.Module):
    """A vision transformer of ``depth`` layers, with ``width`` units a token.

    A token is a square of ``patch`` pixels a side. By default there are at most 8 × 8 of them.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        classes: int,
        width: int,
        depth: int,
        patch: int | None = None,
    ) -> None:
        super().__init__()
        channels, *sides = image_shape("vit", input_shape)
        patch = patch or max(math.ceil(max(sides) / _PATCHES_A_SIDE), 2)
        self.pad = nn.ZeroPad2d((0, -sides[1] % patch, 0, -sides[0] % patch))
        self.embed = nn.Conv2d(channels, width, patch, stride=patch)
        tokens = math.prod(math.ceil(side / patch) for side in sides)
        check_count("The number of patches that model.patch gives", tokens, most=MAX_TOKENS)
        self.position = nn.Parameter(0.2 * torch.randn(tokens, width))
        self.body = encoder(width, depth)
        self.head = nn.Linear(width, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens = self.embed(self.pad(2 * x - 1)).flatten(2).transpose(1, 2) + self.position
        logits: torch.Tensor = self.head(self.body(tokens).mean(dim=1))
        return logits


def _download() -> Path:
    require("huggingface_hub", extra="pretrained", purpose="Downloading ResNet-18's weights")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(RESNET18_WEIGHTS, "model.safetensors"))
    except Exception as error:
        raise InputError(
            f"Cannot download {RESNET18_WEIGHTS} ({type(error).__name__}). Check the connection, "
            "or set model.pretrained to a file of ResNet-18 weights."
        ) from error
