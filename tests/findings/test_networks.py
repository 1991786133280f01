import pytest

resnet18 = pytest.importorskip("shortcutlab.findings.networks").resnet18


def test_random_weights_get_imagenets_stem():
    assert resnet18(2, pretrained=False).conv1.kernel_size == (7, 7)


def test_the_late_stages_hold_most_of_the_weights():
    weights = list(resnet18(2, pretrained=False, late_only=True).parameters())
    trained = sum(each.numel() for each in weights if each.requires_grad)
    assert trained / sum(each.numel() for each in weights) == pytest.approx(0.94, abs=0.005)
