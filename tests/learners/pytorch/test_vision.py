from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import shortcutlab as sl
from shortcutlab.learners.pytorch import vision

MAKERS = {
    "lenet": lambda shape: vision.LeNet(shape, 10, width=6),
    "resnet18": lambda shape: vision.ResNet18(shape, 10, pretrained=False),
    "narrow resnet18": lambda shape: vision.ResNet18(shape, 10, pretrained=False, width=4),
    "densenet": lambda shape: vision.DenseNet(shape, 10, width=3, depth=1),
    "vit with patches": lambda shape: vision.ViT(shape, 10, width=16, depth=1, patch=4),
    "vit": lambda shape: vision.ViT(shape, 10, width=16, depth=1),
}


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("shape", [(1, 3, 5), (3, 67, 29)])
def test_any_image_size_gives_logits(kind, shape):
    assert MAKERS[kind](shape)(torch.rand(2, *shape)).shape == (2, 10)


def test_the_sizes_are_the_well_known_ones():
    assert size(vision.LeNet((3, 32, 32), 10, width=6)) == 62_006
    assert size(vision.ResNet18((3, 224, 224), 1000, pretrained=False)) == 11_689_512
    assert size(vision.DenseNet((3, 32, 32), 10, width=12, depth=16)) == 769_162  # BC-100.


@pytest.mark.parametrize(
    "model",
    [
        {"kind": "lenet"},
        {"kind": "vit", "width": 16, "depth": 1},
        {"kind": "densenet", "width": 4, "depth": 1},
    ],
)
def test_they_learn_digits(model):
    task = {"kind": "labelled", "data": "digits", "classes": [0, 1]}
    training = {"steps": 40, "learning_rate": 0.005}
    run = sl.run({"task": task, "model": model, "training": training, "probes": {"count": 1}})
    assert run.final["mean_group_accuracy"] > 0.9


@pytest.mark.parametrize("name", ["weights.pth", "weights.safetensors"])
def test_pretrained_weights_load_under_a_new_head(name, tmp_path):
    stored = vision.ResNet18((3, 224, 224), 1000, pretrained=False).state_dict()
    (torch.save if name.endswith("pth") else save_file)(stored, tmp_path / name)
    loaded = vision.ResNet18((1, 8, 8), 3, pretrained=name).state_dict()
    assert torch.equal(loaded["layer4.1.conv2.weight"], stored["layer4.1.conv2.weight"])
    assert loaded["fc.weight"].shape == (3, 512)


def test_bad_weights_and_inputs_are_named():
    Path("junk.pth").write_text("junk")
    for name, cause in (
        ("absent.pth", "There is no .*absent"),
        ("junk.pth", "Cannot take ResNet-18"),
    ):
        with pytest.raises(sl.InputError, match=cause):
            sl.run("digits", settings={"model.kind": "resnet18", "model.pretrained": name})
    with pytest.raises(sl.InputError, match="width 64, not 8"):
        vision.ResNet18((3, 8, 8), 2, pretrained=True, width=8)
    with pytest.raises(sl.InputError, match=r"patches that model\.patch gives"):
        vision.ViT((3, 64, 64), 2, width=8, depth=1, patch=1)
    with pytest.raises(sl.InputError, match="A vit needs images"):
        sl.run("parity", settings={"model.kind": "vit"})
