from itertools import islice

import pytest
from fuzzing import PARSERS, outcomes


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_input_raises_nothing_but_input_error(parser):
    tried = islice(outcomes(parser), 100 if parser == "workbooks" else 300)
    assert [(data[:200], error) for data, error in tried if error is not None] == []
