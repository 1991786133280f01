import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from tiny_classifiers import ATTRIBUTE, LABELS, TEXTS, Y, make, save, save_classifier

import shortcutlab as sl
from shortcutlab.auditing import models

library = pytest.importorskip("sentence_transformers")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")


def sentence_model(*last):
    reader = modules.Transformer(save(make("bert", "AutoModel"), "bert"), max_seq_length=5)
    parts = [reader, modules.Pooling(16, "cls"), *last]
    prompt = {"prompts": {"query": "never "}, "default_prompt_name": "query"}
    return library.SentenceTransformer(modules=parts, device="cpu", **prompt)


def test_embed_keeps_the_pooling_the_limit_the_prompt_and_the_later_modules():
    model = sentence_model(modules.Dense(16, 8), modules.Normalize())
    model.save("sentences", create_model_card=False)
    pairs = list(zip(TEXTS[:4], TEXTS[4:], strict=False))
    for texts in (TEXTS[:8], pairs):
        assert_allclose(sl.embed(texts, encoder="sentences"), model.encode(texts), atol=1e-5)
    model.max_seq_length = 8
    longer = sl.embed(TEXTS[:8], encoder="sentences", max_tokens=8)
    assert_allclose(longer, model.encode(TEXTS[:8]), atol=1e-5)
    with pytest.raises(sl.InputError, match="at most 32"):
        sl.embed(TEXTS, encoder="sentences", max_tokens=33)
    Path("sentences/modules.json").write_text(json.dumps([{"type": "own_code.Module"}]))
    with pytest.raises(sl.InputError, match="never run"):
        sl.embed(TEXTS, encoder="sentences")


def test_a_model_that_ends_in_logits_is_read_and_an_encoder_is_refused():
    model = sentence_model(modules.Dense(16, 2))
    logits, embeddings = models.run(model, TEXTS, Y, ATTRIBUTE, None)[1].outputs
    assert_allclose(logits, model.encode(TEXTS), atol=1e-5)
    assert_allclose(embeddings, sentence_model().encode(TEXTS), atol=1e-5)
    for encoder in (sentence_model(), sentence_model(modules.Dense(16, 8))):
        with pytest.raises(sl.InputError, match=r"embeddings=model\.encode"):
            sl.audit(encoder, TEXTS, y=Y, attribute=ATTRIBUTE)


def test_a_cross_encoder_is_read_with_its_own_labels():
    model = library.CrossEncoder(save_classifier("bert", "bert"), device="cpu")
    pairs = [(text, "film") for text in TEXTS]
    _, found = models.run(model, pairs, LABELS, ATTRIBUTE, None)
    assert_allclose(found.outputs.logits, model.predict(pairs), atol=1e-4)
    assert found.classes == ["rotten", "fresh"]
