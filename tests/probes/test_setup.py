import pytest

from shortcutlab.learners.choose import make_learner
from shortcutlab.probes.base import Recorder
from shortcutlab.probes.suite import ProbeSettings, standard_probes
from shortcutlab.runs.loading import read_config


@pytest.mark.parametrize(
    ("most", "passes"), [(None, [1000, 5000]), (2000, [1000, 2000]), (70, [70])]
)
def test_training_rows_limits_what_the_probes_pass_through_the_network(most, passes, monkeypatch):
    experiment = read_config("finite-parity").check()
    task = experiment.task.build(0)
    learner = make_learner(task, experiment.model, experiment.training, seed=0)
    settings = ProbeSettings(include=["minority"], training_rows=most)
    probes = standard_probes(task, learner, settings, observations=1)
    seen, outputs = [], learner.outputs
    monkeypatch.setattr(learner, "outputs", lambda x: seen.append(x) or outputs(x))
    Recorder(probes).observe(learner, 0)
    assert [len(x) for x in seen if x is not task.evaluation.x] == passes
