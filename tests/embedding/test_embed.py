from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tiny_encoders import save_encoder

import shortcutlab as sl
from shortcutlab._core.storage import read_document

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEXTS = ["good", "very very bad film", "never good", "bad"]
PAIRS = list(zip(TEXTS, reversed(TEXTS), strict=True))
IMAGES = np.random.default_rng(0).integers(0, 256, (4, 16, 16, 3), dtype=np.uint8)
SAMPLE = Path(__file__).parents[1] / "samples" / "embed-1"


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    kinds = "bert", "distilbert", "resnet", "vit"
    return {kind: save_encoder(kind, tmp_path_factory.mktemp(kind)) for kind in kinds}


@pytest.fixture
def listed():
    Path("set/pictures").mkdir(parents=True)
    for row, image in enumerate(IMAGES):
        Image.fromarray(image).save(f"set/pictures/{row}.png")
    files = [f"pictures\\{row}.png" for row in range(4)]
    table = pd.DataFrame({"filename": files, "y": [0, 1, 0, 1], "a": [0, 0, 1, 1]})
    table.assign(split=[0, 2, 2, 1], Review=TEXTS).to_csv("set/metadata_set.csv", index=False)
    return "set/metadata_set.csv"


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_batched_pairs_equal_the_mean_hidden_state_of_each_alone(encoders, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders[kind])
    model = transformers.AutoModel.from_pretrained(encoders[kind])
    options = {"return_tensors": "pt", "return_token_type_ids": kind == "bert"}
    states = [model(**tokenizer(*pair, **options)).last_hidden_state for pair in PAIRS]
    expected = torch.cat([state.mean(dim=1) for state in states]).detach()
    assert_allclose(sl.embed(PAIRS, encoder=encoders[kind], batch_size=3), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["resnet", "vit"])
def test_an_image_embedding_is_what_the_checkpoints_classifier_sees(encoders, kind):
    model = transformers.AutoModelForImageClassification.from_pretrained(encoders[kind])
    pixels = torch.tensor((IMAGES / 255 - [0.5, 0.4, 0.3]) / [0.2, 0.3, 0.4]).float()
    state = torch.get_rng_state()
    embeddings = sl.embed(IMAGES, encoder=encoders[kind], batch_size=3)
    assert torch.equal(state, torch.get_rng_state())
    with torch.no_grad():
        expected = model(pixels.permute(0, 3, 1, 2)).logits
        assert_allclose(model.classifier(torch.tensor(embeddings)), expected, atol=1e-5)
    assert sl.embed(IMAGES[..., 0], encoder=encoders[kind], size=24).shape == (4, 16)


def test_every_source_of_the_same_images_agrees(encoders, listed):
    def embed(source, **options):
        return sl.embed(source, encoder=encoders["resnet"], **options)

    expected = embed(IMAGES)
    np.savez("set.npz", x=IMAGES, y=[0, 1, 0, 1])
    for found in (
        embed("set.npz"),
        embed(torch.tensor(IMAGES).permute(0, 3, 1, 2) / 255),
        embed(sorted(Path("set/pictures").iterdir())),
        embed(listed, image="filename"),
        embed(pd.read_csv(listed), image="FileName", root="set"),
    ):
        assert_allclose(found, expected, atol=1e-5)
    assert_allclose(embed("set", layout="subpopbench", split="test"), expected[1:3], atol=1e-5)


def test_a_long_text_is_cut(encoders):
    long, short = sl.embed(["good " * 900, "good " * 6], encoder=encoders["bert"], max_tokens=8)
    assert_allclose(long, short, atol=1e-6)
    assert sl.embed(["good " * 900], encoder=encoders["bert"]).shape == (1, 16)


def test_the_command_writes_aligned_rows_and_overwrites_nothing_unasked(cli, encoders, listed):
    command = "embed", listed, "--text", "review", "--encoder", encoders["bert"], "--out", "out"
    result = cli(*command, "--json").json
    assert (result["rows"], result["units"]) == (4, 16)
    assert_array_equal(np.load(result["embeddings"]), sl.embed(TEXTS, encoder=encoders["bert"]))
    assert pd.read_parquet(result["table"])["review"].tolist() == TEXTS
    record, sample = (
        read_document(folder / "embed.json", kind="embed", version=1)
        for folder in (Path("out"), SAMPLE)
    )
    assert sample.keys() <= record.keys()
    refused = cli(*command)
    assert (refused.code, "--overwrite" in refused.err) == (2, True)
    assert "Embedded 4 rows" in cli(*command, "--overwrite").out


@pytest.mark.parametrize(
    ("source", "kind", "options", "cause"),
    [
        (TEXTS, "resnet", {}, "does not encode texts"),
        (IMAGES, "bert", {}, "does not encode images"),
        (TEXTS, "bert", {"size": 32}, "size has no effect"),
        (TEXTS, "bert", {"root": "."}, "root has no effect"),
        (TEXTS, "bert", {"max_tokens": 9999}, "reads at most 512"),
        (TEXTS, "bert", {"device": "nowhere"}, "cannot be used"),
        (IMAGES, "vit", {"max_tokens": 32}, "max_tokens has no effect"),
        (["good", None], "bert", {}, "empty in 1 of 2 rows"),
        ([], "bert", {}, "no rows"),
        (TEXTS, "./absent", {}, "There is no folder"),
        (TEXTS, "set", {}, "not a folder with config.json"),
        ("set/metadata_set.csv", "bert", {}, "Say what the table holds"),
        ("set/metadata_set.csv", "bert", {"text": "reveiw"}, "Did you mean 'Review'"),
        ("set/metadata_set.csv", "vit", {"image": "filename", "root": "."}, "4 of the 4 images"),
    ],
)
def test_bad_input_is_refused_with_the_cause(encoders, listed, source, kind, options, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.embed(source, encoder=encoders.get(kind, kind), **options)


def test_a_damaged_folder_is_named(tmp_path):
    folder = save_encoder("bert", tmp_path / "bert")
    for file in Path(folder).glob("tokenizer*"):
        file.unlink()
    with pytest.raises(sl.InputError, match="tokenizer"):
        sl.embed(TEXTS, encoder=folder)
    Path(folder, "model.safetensors").write_bytes(b"cut")
    with pytest.raises(sl.InputError, match="Cannot load the encoder"):
        sl.embed(TEXTS, encoder=folder)
