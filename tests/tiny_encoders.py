"""Tiny, randomly initialised transformers, saved to folders as real ones are."""

import json

import pytest

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "never", "very"]
_TRANSFORMER = {"num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 16}


def save_encoder(kind, folder, *, seed=0):
    """Save a bert, distilbert, resnet or vit with 16 units, and return the folder's name."""
    transformers = pytest.importorskip("transformers")
    import torch

    settings = {
        "bert": {**_TRANSFORMER, "vocab_size": len(WORDS), "intermediate_size": 16},
        "distilbert": {**_TRANSFORMER, "vocab_size": len(WORDS), "hidden_dim": 16},
        "resnet": {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]},
        "vit": {**_TRANSFORMER, "intermediate_size": 16, "image_size": 16, "patch_size": 4},
    }
    config = transformers.AutoConfig.for_model(kind, **settings[kind])
    reads_text = "bert" in kind
    maker = transformers.AutoModel if reads_text else transformers.AutoModelForImageClassification
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        maker.from_config(config).save_pretrained(folder)
    if reads_text:
        vocabulary = {word: number for number, word in enumerate(WORDS)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    else:
        preprocessing = {"size": 16, "image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]}
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return str(folder)
