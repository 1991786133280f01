import dataclasses
from pathlib import Path

import numpy as np
import pytest
from auditing.simulated import embedded

import shortcutlab as sl

SAMPLES = Path(__file__).parents[1] / "samples"
MARKUP = "<script>"


@pytest.mark.parametrize("job", ["audit", "repair", "compare"])
def test_a_result_shows_its_verdict_and_groups_with_text_escaped(job):
    data = embedded(rows=200)
    y = data["y"] = np.array([MARKUP, "b"])[data["y"]]
    if job == "compare":
        found = sl.compare(y=y, attribute=data["attribute"], predictions={"<i>": y, "new": y})
    else:
        found = getattr(sl, job)(**data)
    shown = found._repr_html_()
    assert found.summary[0][-15:] in shown
    assert "<td>label &lt;script&gt;, attribute 1</td>" in shown
    assert MARKUP not in shown
    assert "<i>" not in shown


def test_a_run_a_sweep_and_orders_show_their_figures():
    run = dataclasses.replace(sl.load_run(SAMPLES / "run-v1/done"), name=MARKUP)
    assert "Run &lt;script&gt;: done" in run._repr_html_()
    assert f"<td>{run.final['core_correlation']:.4g}</td>" in run._repr_html_()
    sweep = sl.load_sweep(SAMPLES / "sweep-1")
    assert f"<td>{sweep.leaderboard()['mean'][0]:.4g}</td>" in sweep._repr_html_()
    orders = sl.load_orders(SAMPLES / "orders-1")
    assert f"<td>{next(iter(orders.departures))}</td>" in orders._repr_html_()


def test_findings_show_their_verdicts():
    [folder] = SAMPLES.glob("findings-1")
    findings = sl.load_findings(folder)
    assert all(f"<td>{each.qualified_verdict}</td>" in findings._repr_html_() for each in findings)
