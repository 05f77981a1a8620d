import numpy as np
import pytest

from handcue.streaming import open_source
from tests.support.recordings import BVH_TEXT


@pytest.mark.parametrize(("unit", "scale"), [(None, 1), ("mm", 0.1)])
def test_hierarchy_becomes_the_layout_and_positions_metres(tmp_path, unit, scale):
    (tmp_path / "clip.bvh").write_text(BVH_TEXT)
    upright, leaning = open_source(tmp_path / "clip.bvh", unit=unit)
    assert (upright.layout.parents, leaning.time_s) == ((-1, 0), pytest.approx(0.04))
    expected_m = np.multiply([(0, -1.5, 0), (0.5, -1, 0)], scale)
    np.testing.assert_allclose([upright.joints_m[1], leaning.joints_m[1]], expected_m, atol=1e-6)
