"""timm needs torchvision, so these run only where both are installed."""

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tiny_classifiers import ATTRIBUTE, IMAGES, LABELS, Y, predictions_of

import shortcutlab as sl
from shortcutlab.auditing import models

timm = pytest.importorskip("timm")
transformers = pytest.importorskip("transformers")

X = torch.rand(4, 3, 160, 160, generator=torch.Generator().manual_seed(0))


def create(name):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return timm.create_model(name, num_classes=2).eval()


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet"])
def test_a_module_and_its_checkpoint_give_timms_own_features(name):
    model = create(name)
    pixels = (255 * X).byte()
    mean, deviation = (
        torch.tensor(model.pretrained_cfg[k])[:, None, None] for k in ("mean", "std")
    )
    x = (pixels / 255 - mean) / deviation
    expected = model.forward_head(model.forward_features(x), pre_logits=True).detach()
    assert_allclose(
        models.run(model, x, Y[:4], None, None)[1].outputs.embeddings, expected, atol=1e-4
    )
    timm.models.save_for_hf(model, "checkpoint", safe_serialization=True)
    assert_allclose(sl.embed(pixels.permute(0, 2, 3, 1), encoder="checkpoint"), expected, atol=1e-4)


def test_a_repaired_checkpoint_is_loaded_by_a_pipeline():
    labels = {"label_names": ["rotten", "fresh"]}
    timm.models.save_for_hf(create("test_resnet"), "checkpoint", labels, safe_serialization=True)
    fix = sl.repair("checkpoint", IMAGES, y=LABELS, attribute=ATTRIBUTE)
    fix.save("out", model="checkpoint")
    embeddings = models.run("checkpoint", IMAGES, LABELS, None, None)[1].outputs.embeddings
    pipeline = transformers.pipeline("image-classification", "out/model")
    found = predictions_of(pipeline, map(Image.fromarray, IMAGES))[0]
    assert_array_equal(found, fix.predict(embeddings))
    assert len(set(found)) == 2
