import pytest

from shortcutlab import InputError, theory

LAYERWISE = {"core_degree": 4, "spurious_degree": 2, "noise": 1, "strength": 0.9}
TOO_LARGE = {
    "cube": lambda: theory.cube(27),
    "slice of a cube": lambda: theory.cube(40, slice(2**39)),
    "majority": lambda: theory.majority_coefficient(100_001, 1),
    "staircase": lambda: theory.staircase_coefficient(100_001, [0]),
    "label": lambda: theory.label_coefficient([-1, 1], [-1, 1], [10**13], strength=0.9),
    "gaps": lambda: theory.fourier_gaps(**{**LAYERWISE, "noise": 10**12}),
    "parity": lambda: theory.relu_parity(10**6),
    "width": lambda: theory.train_layerwise(**LAYERWISE, width=10**12),
    "inputs": lambda: theory.train_layerwise(**{**LAYERWISE, "noise": 10**12 + 1}),
    "steps": lambda: theory.train_layerwise(**LAYERWISE, steps=10**12),
    "samples": lambda: theory.train_layerwise(**LAYERWISE, samples=10**12),
    "rectangles": lambda: theory.Rectangles().sample(10**12),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_size_past_its_limit_is_refused(name):
    with pytest.raises(InputError, match="past the limit"):
        TOO_LARGE[name]()


def test_a_slice_of_a_large_cube_is_given():
    assert theory.cube(30, slice(-1, None)).tolist() == [[1] * 30]
    assert theory.cube(2, slice(None, None, -1)).tolist() == theory.cube(2).tolist()[::-1]
