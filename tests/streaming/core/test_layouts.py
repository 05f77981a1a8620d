from itertools import pairwise

import pytest
from pydantic import TypeAdapter, ValidationError

from handcue.streaming import LAYOUTS
from handcue.streaming.core.layouts import AnyLayout


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=str)
def test_traversal_is_a_loop_along_every_bone(layout):
    order = layout.get_traversal()
    assert (len(order), order[0]) == (2 * len(layout.parents) - 1, order[-1])
    assert all(layout.parents[first] == second or layout.parents[second] == first for first, second in pairwise(order))


@pytest.mark.parametrize("layout", ["0,1", [-1, 2, 1], [-1, -1], [-1, 5], "hand"])
def test_layout_must_be_a_tree(layout):
    with pytest.raises(ValidationError, match="parents"):
        TypeAdapter(AnyLayout).validate_python(layout)
