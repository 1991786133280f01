import pytest

from shortcutlab.findings.figures import finding_figure
from shortcutlab.findings.results import Line, Panel


def drawn(steps):
    line = Line(label="Core", tone=0, x=steps, y=[0.5] * len(steps))
    return finding_figure([Panel(title="", y_label="", lines=[line], log_x=True)]).axes[0]


def test_a_run_that_was_probed_once_shows_as_a_point():
    assert drawn([0, 300]).lines[0].get_marker() == "o"


@pytest.mark.parametrize(
    ("first", "last", "ticks"), [(15, 300, [30, 100, 300]), (55, 220, [70, 100, 200])]
)
def test_a_short_run_has_several_labelled_steps(first, last, ticks):
    axes = drawn([first, last])
    assert [step for step in axes.get_xticks() if first <= step <= last] == ticks
