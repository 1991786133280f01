import pandas as pd
import pytest

import shortcutlab as sl
from shortcutlab.findings.training import BestGuess, UntilLearned

EASY = {"task.core": "parity:6", "task.spurious": "parity:2", "task.noise": 1}
EASY |= {"probes.include": [], "training.steps": 30_000}


def test_a_run_that_ends_early_is_plain_training_up_to_there():
    plain = sl.run("parity", settings=EASY).history
    ended = sl.run("parity", settings=EASY, method=UntilLearned()).history
    assert ended["step"].max() < 15_000
    assert ended["core_correlation"].max() >= 0.95
    pd.testing.assert_frame_equal(ended[:-1], plain[: len(ended) - 1])


@pytest.mark.parametrize("guess", ["errors", "loss", "disagreement"])
def test_the_best_stopping_step_finds_the_minority_of_an_easy_shortcut(guess):
    run = sl.run(
        "finite-parity", settings={**EASY, "task.samples": 5000}, method=BestGuess(guess=guess)
    )
    assert run.method["notes"]["jaccard"] > 0.9
    assert run.final["core_correlation"] > 0.95
