"""Kinds of encoder that need more than a forward pass and its first token."""

import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiny_classifiers import TEXTS, make, save

import shortcutlab as sl

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def images(size):
    pixels = np.random.default_rng(0).integers(256, size=(3, size, size, 3), dtype=np.uint8)
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return pixels, torch.tensor(normalised).float().permute(0, 3, 1, 2)


@pytest.mark.parametrize("kind", ["bert", "gpt2", "fnet"])
def test_a_text_has_one_embedding_in_any_batch(kind):
    folder = save(make(kind, "AutoModel"), "encoder", padding_side="left")
    alone = sl.embed(TEXTS[:8], encoder=folder, batch_size=1)
    assert_allclose(sl.embed(TEXTS[:8], encoder=folder), alone, atol=1e-5)


@pytest.mark.parametrize(("kind", "size"), [("segformer", 64), ("poolformer", 64), ("ijepa", 16)])
def test_without_a_class_token_the_positions_are_averaged(kind, size):
    model, (pixels, x) = make(kind, "AutoModel"), images(size)
    model.save_pretrained("encoder")
    states = model(x).last_hidden_state.detach()
    expected = states.mean(dim=1 if kind == "ijepa" else (2, 3))
    assert expected.shape == (3, 16)
    assert_allclose(sl.embed(pixels, encoder="encoder", size=size), expected, atol=1e-4)


def test_a_masked_autoencoder_sees_the_whole_image():
    make("vit_mae", "AutoModel").save_pretrained("encoder")
    pixels, x = images(16)
    whole = transformers.AutoModel.from_pretrained("encoder", mask_ratio=0.0)
    found = sl.embed(pixels, encoder="encoder")
    assert_allclose(found, whole(x).last_hidden_state[:, 0].detach(), atol=1e-4)
    assert_array_equal(found, sl.embed(pixels, encoder="encoder"))


def test_an_encoder_that_stays_random_is_refused(monkeypatch):
    make("vit", "AutoModel", hidden_dropout_prob=0.5).save_pretrained("encoder")
    monkeypatch.setattr(torch.nn.Dropout, "forward", lambda _, x: torch.dropout(x, 0.5, True))
    with pytest.raises(sl.InputError, match="another embedding each time"):
        sl.embed(images(16)[0], encoder="encoder")


@pytest.mark.skipif(importlib.util.find_spec("timm") is not None, reason="timm is installed")
def test_a_timm_checkpoint_names_the_extra_that_it_needs():
    Path("encoder").mkdir()
    Path("encoder/config.json").write_text(
        json.dumps({"architecture": "resnet18", "pretrained_cfg": {}})
    )
    with pytest.raises(sl.InputError, match=r"\.\[timm\]"):
        sl.embed(images(16)[0], encoder="encoder")
