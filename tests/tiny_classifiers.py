"""Tiny Hugging Face classifiers that lean on a shortcut, and rows for them."""

import numpy as np
import pytest
from tiny_encoders import WORDS

_TEXT = {"vocab_size": len(WORDS), "pad_token_id": 0, "initializer_range": 0.3}
_SIZES = {"num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 16}
_ENCODER = {**_SIZES, "intermediate_size": 16}
_VIT = {**_ENCODER, "image_size": 16, "patch_size": 4}
SETTINGS = {
    "bert": {**_TEXT, **_ENCODER, "max_position_embeddings": 32},
    "roberta": {**_TEXT, **_ENCODER, "max_position_embeddings": 32},
    "fnet": {**_TEXT, "num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 16},
    "gpt2": {**_TEXT, **_SIZES, "pad_token_id": None, "bos_token_id": 2, "eos_token_id": 3},
    "llama": {**_TEXT, **_ENCODER},
    "bart": {
        **{f"{half}_layers": 1 for half in ("encoder", "decoder")},
        **{f"{half}_ffn_dim": 16 for half in ("encoder", "decoder")},
        "vocab_size": len(WORDS),
        "d_model": 16,
        "id2label": {0: "no", 1: "yes"},
        "pad_token_id": 0,
        "eos_token_id": 3,
    },
    "resnet": {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]},
    "vit": _VIT,
    "dinov2": {**_SIZES, "image_size": 16, "patch_size": 4},
    "vit_mae": _VIT,
    "ijepa": _VIT,
    "segformer": {"hidden_sizes": [8, 8, 8, 16], "depths": [1] * 4, "num_attention_heads": [1] * 4},
    "poolformer": {"hidden_sizes": [8, 8, 8, 16], "depths": [1] * 4},
}

_rng = np.random.default_rng(0)
Y = np.arange(120) % 2
ATTRIBUTE = np.where(np.arange(120) // 2 % 4 == 0, 1 - Y, Y)
LABELS = np.array(["rotten", "fresh"])[Y]
TEXTS = [
    " ".join([["never", "very"][a], ["bad", "good"][y], *["film"] * _rng.integers(4)])
    for y, a in zip(Y, ATTRIBUTE, strict=True)
]
IMAGES = _rng.integers(60, size=(120, 20, 24, 3), dtype=np.uint8)
IMAGES[Y == 1, ..., 0] += 150
IMAGES[ATTRIBUTE == 1, ..., 2] += 150


def make(kind, maker=None, **settings):
    """Return a classifier with random weights, or what the class ``maker`` makes."""
    transformers = pytest.importorskip("transformers")
    import torch

    config = transformers.AutoConfig.for_model(kind, **SETTINGS[kind] | settings)
    task = "Sequence" if "vocab_size" in SETTINGS[kind] else "Image"
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return (
            getattr(transformers, maker or f"AutoModelFor{task}Classification")
            .from_config(config)
            .eval()
        )


def tokenizer(**options):
    from transformers import BertTokenizer

    names = ["input_ids", "attention_mask"]
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    return BertTokenizer(vocab=vocabulary, model_input_names=names, **options)


def save(model, folder, **options):
    """Save a model with a tokenizer, or an image processor that crops; return the folder's name."""
    import transformers

    model.save_pretrained(folder)
    if model.main_input_name == "pixel_values":
        processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 16}, crop_pct=0.8)
        processor.save_pretrained(folder)
    else:
        tokenizer(**options).save_pretrained(folder)
    return str(folder)


def save_classifier(kind, folder, **settings):
    """Save a classifier whose output 0 is "rotten", and which goes mostly by the attribute."""
    import torch
    import transformers
    from PIL import Image

    model = make(kind, **{"id2label": {0: "rotten", 1: "fresh"}} | settings)
    name, head, seen = save(model, folder), [*model.modules()], []
    head = [layer for layer in head if isinstance(layer, torch.nn.Linear)][-1]
    if model.main_input_name == "pixel_values":
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        rows = [processor(Image.fromarray(image), return_tensors="pt") for image in IMAGES]
    else:
        encode = tokenizer()
        rows = [encode(text, return_tensors="pt") for text in TEXTS]
    with torch.no_grad(), head.register_forward_pre_hook(lambda _, x: seen.append(x[0])):
        for row in rows:
            model(**row)
        x = np.stack([each.reshape(-1, head.in_features)[-1] for each in seen])
        target = 2.0 * ATTRIBUTE + Y - 1.5
        weight = np.linalg.lstsq(x, target, rcond=1e-3)[0]
        head.weight.copy_(torch.tensor(np.stack([-weight, weight])))
    return save(model, folder)


def predictions_of(pipeline, inputs, **options):
    """Return a pipeline's label for each row, and its probability of each output."""
    answers = [pipeline(row, top_k=2, **options) for row in inputs]
    names = [name for _, name in sorted(pipeline.model.config.id2label.items())]
    scores = [{each["label"]: each["score"] for each in answer} for answer in answers]
    labels = [answer[0]["label"] for answer in answers]
    return np.array(labels), np.array([[row[name] for name in names] for row in scores])
