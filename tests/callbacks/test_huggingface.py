import pytest
from tiny_classifiers import ATTRIBUTE, LABELS, TEXTS, Y, make, tokenizer

import shortcutlab as sl

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("accelerate")

from shortcutlab.callbacks.huggingface import TrackerCallback  # noqa: E402

GIVEN = {"y": LABELS, "attribute": ATTRIBUTE}


def train(*callbacks, resume=None, **options):
    encode = tokenizer()
    rows = [{**encode(text), "label": label} for text, label in zip(TEXTS, Y, strict=True)]
    settings = {"max_steps": 7, "save_steps": 3, "gradient_accumulation_steps": 2, **options}
    trainer = transformers.Trainer(
        make("bert", id2label={0: "rotten", 1: "fresh"}),
        transformers.TrainingArguments("saved", learning_rate=0.02, use_cpu=True, **settings),
        train_dataset=rows,
        eval_dataset=rows[:8],
        processing_class=encode,
        callbacks=list(callbacks),
    )
    trainer.train(resume_from_checkpoint=resume)
    return trainer


def test_it_tracks_raw_texts_and_leaves_the_training_as_it_was():
    callback = TrackerCallback(TEXTS, every=3, out="run", **GIVEN)
    trainer = train(callback)
    history = sl.load_run("run").history.set_index("step")
    assert (callback.run.status, history.index.tolist()) == ("done", [0, 3, 6, 7])
    assert history["accuracy"][7] > 0.7
    logged = [each for each in trainer.state.log_history if "shortcutlab/loss" in each]
    assert [each["shortcutlab/loss"] for each in logged] == pytest.approx(history["loss"][[3, 6]])
    replayed = sl.Tracker.replay("saved/checkpoint-3", TEXTS, "saved", **GIVEN).history
    assert replayed["loss"].tolist() == pytest.approx(history["loss"][[3, 6, 7]])
    torch.testing.assert_close(
        trainer.model.state_dict(), train().model.state_dict(), rtol=0, atol=0
    )

    resumed = TrackerCallback(TEXTS, every=3, **GIVEN)
    train(resumed, resume="saved/checkpoint-3")
    assert resumed.run.history["step"].tolist() == [3, 6, 7]


def test_the_last_step_is_probed_before_the_best_weights_come_back():
    best = TrackerCallback(TEXTS, every=100, **GIVEN)
    choice = {"metric_for_best_model": "loss", "greater_is_better": True}
    trainer = train(
        best, load_best_model_at_end=True, eval_strategy="steps", eval_steps=3, **choice
    )
    assert trainer.state.best_global_step < 7
    last = sl.Tracker("saved/checkpoint-7", TEXTS, **GIVEN).finish()
    assert best.run.final["loss"] == pytest.approx(last.final["loss"])


def test_a_misspelt_option_is_refused_before_training():
    with pytest.raises(sl.InputError, match="Did you mean 'every'"):
        TrackerCallback(TEXTS, evry=3)
