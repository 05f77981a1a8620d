import numpy as np
import pytest

from handcue.streaming import InputError, open_source


def format_body(body_id, x_m, width_m=0.4, height_m=1.6):
    offsets = np.linspace(0, 1, 25)
    joint_lines = (f"{x_m + width_m * offset} {height_m * offset} 3 0 0 0 0 0 0 0 0 2\n" for offset in offsets)
    return f"{body_id} 0 0 0 0 0 0 0 0 2\n25\n" + "".join(joint_lines)


def read_root_x_m(directory, frames, **options):
    """Write `frames`, each a list of bodies, and return the x of each person's first joint in each frame."""
    text = f"{len(frames)}\n" + "".join(f"{len(bodies)}\n{''.join(bodies)}" for bodies in frames)
    (directory / "clip.skeleton").write_text(text)
    return [frame.joints_m[::25, 0] for frame in open_source(directory / "clip.skeleton", **options)]


def test_each_person_keeps_their_index(tmp_path):
    frames = [[format_body(7, 1)], [format_body(8, 2), format_body(7, 1)], []]
    np.testing.assert_array_equal(read_root_x_m(tmp_path, frames), [(-1, np.nan), (-1, -2), (np.nan, np.nan)])


def test_main_actor_is_the_body_that_moves_most(tmp_path):
    frames = [[format_body(7, 1)], *([format_body(7, 1), format_body(8, x_m)] for x_m in (2, 2.5))]
    np.testing.assert_array_equal(read_root_x_m(tmp_path, frames, layout="ntu25"), [[np.nan], [-2], [-2.5]])


def test_furniture_is_no_actor(tmp_path):
    frames = [[format_body(7, x_m, width_m=1, height_m=0.6), format_body(8, 2)] for x_m in (0, 1)]
    np.testing.assert_array_equal(read_root_x_m(tmp_path, frames), [(-2, np.nan)] * 2)


def test_only_body_is_kept_when_it_lies_down(tmp_path):
    np.testing.assert_array_equal(read_root_x_m(tmp_path, [[format_body(7, 1, 1.6, 0.3)]]), [(-1, np.nan)])


def test_truncated_file_is_refused(tmp_path):
    (tmp_path / "clip.skeleton").write_text(f"2\n1\n{format_body(7, 1)}")
    with pytest.raises(InputError, match="truncated"):
        open_source(tmp_path / "clip.skeleton")
