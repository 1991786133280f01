import numpy as np
import pytest
from numpy.testing import assert_array_equal

from shortcutlab._core.errors import InputError
from shortcutlab.readers.images import ImageSet

X = np.random.default_rng(0).integers(0, 256, (4, 5, 6, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    "form", [X, X.transpose(0, 3, 1, 2), X / 255, X.astype(np.float32), X.astype(int), X.tolist()]
)
def test_every_form_of_pixels_gives_the_same_images(form):
    assert_array_equal(ImageSet.from_arrays(form, [0, 1, 0, 1]).x, X, strict=True)


@pytest.mark.parametrize(
    ("y", "names"),
    [
        ([9, 1, 9, 1], ("1", "9")),
        ([[9], [1], [9], [1]], ("1", "9")),
        ([1.0, -1.0, 1.0, -1.0], ("-1", "1")),
        (["dog", "cat", "dog", "cat"], ("cat", "dog")),
        ([b"dog", b"cat", b"dog", b"cat"], ("cat", "dog")),
        ([[0, 1], [1, 0], [0, 1], [1, 0]], ("0", "1")),
    ],
)
def test_every_form_of_labels_gives_the_same_codes(y, names):
    images = ImageSet.from_arrays(X[..., 0], y)
    assert (images.y.tolist(), images.class_names) == ([1, 0, 1, 0], names)
    assert images.x.shape == (4, 5, 6, 1)


def test_a_class_is_found_by_name_or_by_the_label_that_was_stored():
    two = ImageSet.from_arrays(X, [9, 1, 9, 1], ["Automobile", "Truck"])
    assert [two.code_of(wanted) for wanted in (1, 9, "9", " truck")] == [0, 1, 1, 1]
    ten = ImageSet.from_arrays(X, [9, 1, 9, 1], list("abcdefghij"))
    assert ten.code_of(9) == ten.code_of("J") == ten.y[0]
    folders = ImageSet.from_arrays(X, ["10", "2", "1", "2"])
    assert folders.class_names[folders.code_of(2)] == "2"
    with pytest.raises(InputError, match="Did you mean 'Truck'"):
        two.code_of("truk")
    with pytest.raises(InputError, match=r"1 \(Automobile\), 9 \(Truck\)"):
        two.code_of(0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X, [0, 1]), "4 images but 2 labels"),
        ((X / 255 - 0.5, [0] * 4), "before normalisation"),
        ((X * np.nan, [0] * 4), "should lie in"),
        ((X.reshape(4, -1), [0] * 4), "should have the shape"),
        ((X, [0, 1, np.nan, 1]), "whole numbers"),
        ((X, ["a", None, "b", "a"]), "missing"),
        ((X, [0, 1, 2, 7], ["a", "b"]), "does not fit 2 class names"),
        ((X, [0, 1, 0, 1], ["a", "a"]), "both named"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        ImageSet.from_arrays(*arguments)
