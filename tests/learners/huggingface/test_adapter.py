import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.special import softmax
from tiny_classifiers import (
    ATTRIBUTE,
    IMAGES,
    LABELS,
    TEXTS,
    Y,
    make,
    predictions_of,
    save,
    save_classifier,
    tokenizer,
)

import shortcutlab as sl
from shortcutlab.auditing import models

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
datasets = pytest.importorskip("datasets")

PICTURES = [Image.fromarray(image) for image in IMAGES]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    kinds = "bert", "gpt2", "llama", "resnet"
    return {kind: save_classifier(kind, tmp_path_factory.mktemp(kind)) for kind in kinds}


def load(folder, **options):
    is_image = Path(folder, "preprocessor_config.json").exists()
    task = "image-classification" if is_image else "text-classification"
    return transformers.pipeline(task, folder, **options)


def read(model, data, y=LABELS, attribute=ATTRIBUTE):
    return models.run(model, data, y, attribute, None)


@pytest.mark.parametrize("kind", ["bert", "roberta", "fnet", "gpt2", "llama", "bart"])
def test_texts_get_their_pipelines_scores_from_embeddings_that_give_them(kind):
    pipeline = load(save(make(kind), "model", padding_side="left"))
    texts = TEXTS[:12]
    network, found = read(pipeline, texts, Y[:12])
    logits, embeddings = found.outputs
    assert_allclose(softmax(logits, axis=1), predictions_of(pipeline, texts)[1], atol=1e-5)
    assert_allclose(network.head().logits(embeddings), logits, atol=1e-4)
    assert (embeddings.shape, list(found.inputs)) == ((12, 16), texts)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_pairs_and_long_texts_are_read_as_by_a_pipeline_that_truncates(kind):
    folder = save(make(kind), "model")
    pairs = [("good film " * 40, "bad"), ("very", "never bad")]
    rows = [{"text": first, "text_pair": second} for first, second in pairs]
    limit = {"bert": 32, "roberta": 31}[kind]
    for options in ({}, {"truncation": True, "max_length": 6}):
        pipeline = load(folder, **options)
        _, expected = predictions_of(
            pipeline, rows, **options or {"truncation": True, "max_length": limit}
        )
        logits = read(pipeline, pairs, [0, 1])[1].outputs.logits
        assert_allclose(softmax(logits, axis=1), expected, atol=1e-5)


def _dataset(**more):
    label = datasets.ClassLabel(names=["fresh", "rotten"])  # Not the model's order.
    columns = {"review": TEXTS, "label": 1 - Y, "shop": ATTRIBUTE.astype(str), **more}
    return datasets.Dataset.from_dict(columns).cast_column("label", label)


def _loader():
    rows = list(zip(TEXTS, LABELS.tolist(), ATTRIBUTE, strict=True))
    return torch.utils.data.DataLoader(rows, 50, shuffle=True)


GIVEN = {"y": LABELS, "attribute": ATTRIBUTE}
FRAME = pd.DataFrame({"review": TEXTS, "verdict": LABELS, "shop": ATTRIBUTE.astype(str)})
TEXT_FORMS = {
    "array": lambda: (np.array(TEXTS), GIVEN),
    "shuffled series": lambda: (
        FRAME["review"].sample(frac=1, random_state=0),
        GIVEN | {"y": FRAME["verdict"]},
    ),
    "frame": lambda: (FRAME, {"y": "verdict", "attribute": "shop"}),
    "triples": lambda: (list(zip(TEXTS, LABELS, ATTRIBUTE, strict=True)), {}),
    "loader": lambda: (_loader(), {}),
    "stream": lambda: (_dataset().remove_columns("shop").to_iterable_dataset(), GIVEN),
    "tokens": lambda: (tokenizer()(TEXTS), GIVEN),
    "padded tokens": lambda: (tokenizer()(TEXTS, padding=True, return_tensors="pt"), GIVEN),
    "dataset": lambda: (_dataset(), {"attribute": "shop"}),
    "tokenised dataset": lambda: (_dataset(**tokenizer()(TEXTS)), {"attribute": ["shop"]}),
    "numbers": lambda: (TEXTS, GIVEN | {"y": Y}),
    "capitals": lambda: (TEXTS, GIVEN | {"y": np.char.upper(LABELS)}),
}


@pytest.mark.parametrize("kind", ["bert", "llama"])
@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.filterwarnings("ignore:The rows of data")
def test_every_form_of_texts_is_scored_by_the_models_own_labels(folders, kind, form):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folders[kind])
    data, given = TEXT_FORMS[form]()
    _, found = read(model, data, given.get("y"), given.get("attribute"))
    expected = read(folders[kind], TEXTS)[1].outputs
    assert_allclose(found.outputs.embeddings, expected.embeddings, atol=1e-4)
    is_right = np.array(found.classes)[found.outputs.logits.argmax(axis=1)] == np.asarray(found.y)
    assert_array_equal(is_right, expected.logits.argmax(axis=1) == Y)
    assert is_right.mean() > 0.7


def test_every_form_of_images_gets_the_pipelines_scores(folders):
    pipeline, paths = load(folders["resnet"]), [f"{row}.png" for row in range(6)]
    for path, picture in zip(paths, PICTURES, strict=False):
        picture.convert("RGBA").save(path)
    table = datasets.Dataset.from_dict({"photo": paths}).cast_column("photo", datasets.Image())
    encoded = pipeline.image_processor(PICTURES[:6], return_tensors="pt")
    expected = predictions_of(pipeline, paths)[1]
    for data in (paths, PICTURES[:6], IMAGES[:6], table, encoded, encoded["pixel_values"]):
        logits = read(pipeline.model, data, Y[:6])[1].outputs.logits
        assert_allclose(softmax(logits, axis=1), expected, atol=1e-4)
    Path(paths[1]).write_text("no image")
    with pytest.raises(sl.InputError, match=r"1\.png"):
        read(pipeline, paths, Y[:6])


@pytest.mark.parametrize("kind", ["bert", "gpt2", "llama", "resnet"])
def test_a_saved_repair_predicts_as_the_repair_does_in_the_models_own_labels(folders, kind):
    pipeline, data = load(folders[kind]), PICTURES if kind == "resnet" else TEXTS
    weights = copy.deepcopy(pipeline.model.state_dict())
    fix = sl.repair(pipeline, data, y=LABELS, attribute=ATTRIBUTE)
    assert fix.before["accuracy"] == np.mean(predictions_of(pipeline, data)[0] == LABELS)
    fix.save("repaired", model=pipeline.model)
    labels, scores = predictions_of(load("repaired/model"), data)
    embeddings = read(pipeline, data)[1].outputs.embeddings
    assert_array_equal(labels, fix.predict(embeddings))
    assert_allclose(scores[:, ::-1], fix.predict_proba(embeddings), atol=1e-3)
    assert np.mean(labels == LABELS) > fix.before["accuracy"]
    torch.testing.assert_close(pipeline.model.state_dict(), weights, rtol=0, atol=0)


def test_a_repair_of_arrays_follows_the_models_labels_and_needs_its_bias(folders):
    embeddings = read(folders["bert"], TEXTS)[1].outputs.embeddings
    fix = sl.repair(embeddings=embeddings, y=LABELS, attribute=ATTRIBUTE)
    assert_array_equal(
        predictions_of(fix.apply(folders["bert"]), TEXTS)[0], fix.predict(embeddings)
    )
    with pytest.raises(sl.InputError, match="has no bias"):
        fix.apply(folders["gpt2"])


def test_a_model_inside_a_users_module_still_states_its_labels(folders):
    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = load(folders["bert"]).model

        def forward(self, **tokens):
            return self.inner(**tokens).logits

    tokens = tokenizer()(TEXTS, padding=True)
    assert read(Wrapper(), tokens)[1].classes == ["rotten", "fresh"]


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (lambda: make("bert", problem_type="regression", num_labels=1), TEXTS, "regression model"),
        (lambda: save(make("bert", num_labels=1), "model"), TEXTS, "one output"),
        (lambda: make("bert", problem_type="multi_label_classification"), TEXTS, "multi-label"),
        (lambda: make("bert", "AutoModel"), TEXTS, "not a classifier"),
        (lambda: save(make("bert", "AutoModel"), "encoder"), TEXTS, "shortcutlab embed"),
        (lambda: make("bert"), TEXTS, "tokenizer is unknown"),
        (lambda: save(make("bert"), "model"), ["good", None], "row 1 .* is None"),
        (lambda: save(make("bert"), "model"), PICTURES, "reads texts"),
        (lambda: save(make("resnet"), "model"), TEXTS, "there is no file"),
        (lambda: save(make("bert"), "model"), FRAME, "which of the columns"),
        (
            lambda: make("bert", "AutoModelForTokenClassification"),
            {"input_ids": [[5, 6]]},
            "tokens",
        ),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(model, data, cause):
    with pytest.raises(sl.InputError, match=cause):
        read(model(), data, Y)


@pytest.mark.parametrize("kind", ["vit", "dinov2", "bart", "bert"])
def test_what_save_pretrained_wrote_is_replayed(kind):
    model, data = make(kind), TEXTS if "b" in kind else IMAGES
    pipeline = load(save(model, "start"))
    tracker = sl.Tracker(pipeline, data, y=Y, attribute=ATTRIBUTE)
    pipeline.model.save_pretrained("saved/checkpoint-0")
    with torch.no_grad():
        for weight in pipeline.model.parameters():
            weight.mul_(1.5)
    tracker.observe(5)
    pipeline.model.save_pretrained("saved/checkpoint-5", max_shard_size="2kB")
    replayed = sl.Tracker.replay(load("start"), data, "saved", y=Y, attribute=ATTRIBUTE)
    pd.testing.assert_frame_equal(replayed.history, tracker.finish().history)
    assert replayed.history["loss"].nunique() == 2
    make("resnet").save_pretrained("other")
    with pytest.raises(sl.InputError, match="does not fit"):
        sl.Tracker.replay(pipeline, data, {0: "other"}, y=Y, attribute=ATTRIBUTE)


@pytest.mark.parametrize(
    "options", [{"id2label": {0: "LABEL_0", 1: "LABEL_1"}}, {}, {"num_labels": 1}]
)
def test_a_bare_model_that_does_not_name_the_labels_is_read_in_sorted_order(options):
    tokens, y = tokenizer()(TEXTS, padding=True), np.array(["bad", "good"])[Y]
    with pytest.warns(UserWarning, match="does not name these labels"):
        assert read(make("bert", **options), tokens, y)[1].classes == ["bad", "good"]
