import pytest
from numpy.testing import assert_allclose

from shortcutlab._core.errors import InputError
from shortcutlab.reports.perceptron import perceptron_figure
from shortcutlab.theory import Rectangles


def test_the_drawn_flow_runs_from_the_naive_classifier_to_near_the_oracle():
    lines = {line.get_label(): line for line in perceptron_figure().axes[1].lines}
    assert_allclose(lines["Exact flow"].get_ydata()[[0, -1]], [61.04, 0.43], atol=0.01)
    assert "Order 3, blows up at 1.24" in lines


def test_three_dimensions_cannot_be_drawn():
    with pytest.raises(InputError, match="two dimensions"):
        perceptron_figure(Rectangles((1, 1, 1), (1, 1, 1)))
