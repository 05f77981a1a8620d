import csv
import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handcue.streaming import InputError, open_source
from handcue.streaming.core.landmarks import deproject_landmarks
from handcue.streaming.formats.metadata import SourceMetadata
from handcue.streaming.sources.file import FileSource
from tests.support.data import require_real_data
from tests.support.recordings import mutate_bytes

JOINTS_M = np.random.default_rng(0).normal((-0.05, 0.05, 0.5), 0.03, (6, 21, 3)).round(4)
OTHER_HAND_M = np.add(JOINTS_M, (0.3, 0, 0)).round(4)
TIMES_S = np.arange(6) / 20
NAMES = [f"{axis}{joint}" for joint in range(21) for axis in "xyz"]
ROWS = JOINTS_M.reshape(6, -1).tolist()
MEDIAPIPE_NAMES = ["WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"] + [
    f"{finger}_{joint}"
    for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
    for joint in ("MCP", "PIP", "DIP", "TIP")
]
UPPER_RIGHT_M = np.tile((0.3, -0.2, 0.5), (3, 22))
SHREC17_IN_CAMERA_M = ((320 * 0.5 - 440.44 * 0.3) / 463.889, (461.04 * 0.2 - 240 * 0.5) / 463.889, 0.5)


def format_table(*rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def format_keyed_table(name, keys, rows=ROWS, names=NAMES):
    """Return a table with a header, whose first column is called `name` and holds `keys`."""
    return format_table([name, *names], *([key, *row] for key, row in zip(keys, rows, strict=True)))


def read_table(text, name="take.csv", **options):
    data = text if isinstance(text, bytes) else text.encode()
    return list(FileSource(io.BytesIO(data), name, SourceMetadata.from_values(**{"layout": "mediapipe21"} | options)))


def assert_frames(frames, joints_m=JOINTS_M, times_s=TIMES_S):
    np.testing.assert_allclose([frame.joints_m for frame in frames], joints_m, atol=1e-6)
    assert [frame.time_s - frames[0].time_s for frame in frames] == pytest.approx(list(times_s), abs=1e-5)


@given(st.data())
def test_table_round_trips_in_any_dialect(data):
    joint_count, frame_count = data.draw(st.integers(2, 5)), data.draw(st.integers(2, 5))
    values = st.floats(-9, 9, width=32) | st.just(np.nan)
    joints_m = np.float32(
        data.draw(
            st.lists(
                st.lists(values, min_size=3 * joint_count, max_size=3 * joint_count),
                min_size=frame_count,
                max_size=frame_count,
            )
        )
    )
    delimiter, missing = data.draw(st.sampled_from(",;\t| ")), data.draw(st.sampled_from(["NA", "nan", "N/A", "None"]))
    decimal_mark = data.draw(st.sampled_from("." if delimiter == "," else ".,"))
    template = data.draw(
        st.sampled_from(["{axis}{joint}", "joint_{joint}.{axis}", "LM{joint}{axis}", "Pos{joint} {axis} (m)"])
    )
    names = ["time", *(template.format(axis=axis, joint=joint) for joint in range(joint_count) for axis in "xyz")]
    rows = [
        [
            missing if np.isnan(value) else repr(value).replace(".", decimal_mark)
            for value in (index / 20, *row.tolist())
        ]
        for index, row in enumerate(joints_m)
    ]
    order, text = data.draw(st.permutations(range(len(names)))), io.StringIO()
    text.write(data.draw(st.sampled_from(["", "\ufeff", "Take 7\n\n"])))
    line_end, quoting = (
        data.draw(st.sampled_from(["\n", "\r\n", "\r"])),
        data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([row[column] for column in order] for row in (names, *rows))
    frames = read_table(text.getvalue(), layout=list(range(-1, joint_count - 1)))
    np.testing.assert_array_equal([frame.joints_m.ravel() for frame in frames], joints_m)
    assert [frame.time_s for frame in frames] == [index / 20 for index in range(frame_count)]


@pytest.mark.parametrize(
    "text",
    [
        format_table(*ROWS, delimiter=" "),
        format_table(*ROWS, delimiter=" ").replace(".", ","),
        format_table(*ROWS, delimiter=", ").replace(".", ","),
        format_table(*([*row, ""] for row in ROWS), delimiter=";"),
        "\ufeffMy take\n\n" + "x,y,z," * 21 + "\n" + format_table(*ROWS).replace("\n", ",\r\n,,,\r\n"),
        format_table(["", *range(63)], *([index, *row] for index, row in enumerate(ROWS)), delimiter="\t"),
        format_table(*(["wave", *row] for row in ROWS)),
        format_table(["#", *NAMES], *ROWS, delimiter=" "),
        format_table(NAMES, *ROWS[:3], NAMES, *ROWS[3:]),
        format_table(NAMES, ["m"] * 63, *ROWS),
        format_table(
            [f"{axis}{joint}" for axis in "xyz" for joint in range(21)], *JOINTS_M.transpose(0, 2, 1).reshape(6, -1)
        ),
        format_table(sorted(NAMES), *(np.array(row)[np.argsort(NAMES)] for row in ROWS)),
        format_table(
            [name + axis for name in MEDIAPIPE_NAMES[::-1] for axis in "XYZ"], *JOINTS_M[:, ::-1].reshape(6, -1)
        ),
        format_table(
            [cell for name in MEDIAPIPE_NAMES[::-1] for cell in (name, "", "")],
            "xyz" * 21,
            *JOINTS_M[:, ::-1].reshape(6, -1),
        ),
        format_table(
            [
                f"j{joint}_{name}"
                for joint in range(21)
                for name in ("qx", "qy", "qz", "qw", "px", "py", "pz", "visibility")
            ],
            *np.dstack([np.tile((0, 0.6, 0, 0.8), (6, 21, 1)), JOINTS_M, np.ones((6, 21))]).reshape(6, -1),
        ),
        format_table(*np.dstack([JOINTS_M, np.tile((0, 0.6, 0, 0.8), (6, 21, 1))]).reshape(6, -1)),
        format_table("xyz", *JOINTS_M.reshape(-1, 3)),
        format_table(
            ["Frame", "Landmark", *"XYZ"],
            *([index, joint + 1, *JOINTS_M[index, joint]] for index in range(6) for joint in range(21)),
        ),
        format_table(
            ["name", *"xyz"],
            *([MEDIAPIPE_NAMES[joint], *JOINTS_M[index, joint]] for index in range(6) for joint in range(20, -1, -1)),
        ),
    ],
    ids=[
        *(
            "spaces",
            "spaces and decimal commas",
            "comma-space and decimal commas",
            "closing delimiter",
            "title and empty rows",
        ),
        *(
            "pandas index",
            "label column",
            "numpy header",
            "repeated header",
            "units row",
            "columns by axis",
            "sorted as text",
        ),
        *("joint names reversed", "two header rows", "named rotations", "unnamed rotations", "row per joint in order"),
        *("row per joint from 1", "row per named joint"),
    ],
)
def test_table_forms_give_the_same_joints(text):
    assert_frames(read_table(text, fps=20))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        *((name, TIMES_S) for name in ("time", "Time (s)", "ts", "elapsed", "sec", "frame_time", "Zeit")),
        *((name, 5000 + 50 * np.arange(6)) for name in ("timestamp_ms", "Time [ms]", "timeMs", "millis", "timestamp")),
        ("time_us", 50_000 * np.arange(6)),
        ("timestamp", 1_790_000_000 * 10**9 + 50_000_000 * np.arange(6)),
        ("ticks", 639 * 10**15 + 500_000 * np.arange(6)),
        (
            "when",
            [
                f"2026-03-14T{time}+01:00"
                for time in ("23:59:59.9", "23:59:59.95", "00:00:00", "00:00:00.05", "00:00:00.1", "00:00:00.15")
            ],
        ),
        ("Timestamp", [f"3/14/2026 9:26:53.{50 * index:03} AM" for index in range(6)]),
    ],
)
def test_time_columns(name, keys):
    frames = read_table(format_keyed_table(name, keys))
    assert [frame.time_s - frames[0].time_s for frame in frames] == pytest.approx(list(TIMES_S), abs=2e-5)


def test_fps_replaces_a_coarse_clock():
    assert_frames(read_table(format_keyed_table("Timestamp", ["3/14/2026 9:26:53 AM"] * 6), fps=20))


@pytest.mark.parametrize(("name", "has_header"), [("frame", True), ("Frame #", True), ("", True), ("", False)])
def test_skipped_frame_numbers_keep_their_time(name, has_header):
    frame_numbers = np.array([3, 4, 5, 30, 31, 45])
    text = format_keyed_table(name, frame_numbers).split("\n", 0 if has_header else 1)[-1]
    assert_frames(read_table(text, fps=20), times_s=(frame_numbers - 3) / 20)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("cells", [["NA"] * 63, [""] * 63])
def test_missing_joints_in_the_first_rows_are_frames(has_header, cells):
    text = format_keyed_table("time", TIMES_S, [cells, cells, *ROWS[2:]]).split("\n", 0 if has_header else 1)[-1]
    assert_frames(read_table(text), np.concatenate([JOINTS_M[:2] * np.nan, JOINTS_M[2:]]))


HANDS = [("Right", JOINTS_M), ("Left", OTHER_HAND_M)]


@pytest.mark.parametrize(
    "text",
    [
        format_table(
            ["frame", "time", *NAMES],
            *([index, index / 20, *hand_m[index].ravel()] for index in range(6) for _, hand_m in HANDS),
        ),
        format_table(
            ["time", *NAMES], *([index / 20, *hand_m[index].ravel()] for index in range(6) for _, hand_m in HANDS)
        ),
        format_table(
            ["time", "handedness", *NAMES],
            *(
                [index / 20 + (side == "Left") * 1e-4, side, *hand_m[index].ravel()]
                for index in range(6)
                for side, hand_m in HANDS
            ),
        ),
        format_table(
            ["time", "hand", "joint", *"xyz"],
            *(
                [index / 20, side, joint, *hand_m[index, joint]]
                for index in range(6)
                for side, hand_m in HANDS
                for joint in range(21)
            ),
        ),
        format_keyed_table(
            "time",
            TIMES_S,
            np.hstack([JOINTS_M, OTHER_HAND_M]).reshape(6, -1),
            [f"{side}_{name}" for side in ("left", "right") for name in NAMES],
        ),
    ],
    ids=["repeated frame number", "repeated time", "hand column", "row per hand and joint", "columns per hand"],
)
def test_several_hands_share_a_frame(text):
    frames = read_table(text)
    assert_frames(frames)
    np.testing.assert_allclose([frame.other_hands_m for frame in frames], OTHER_HAND_M[:, None], atol=1e-6)


def test_last_joint_that_is_never_found_is_no_closing_delimiter():
    rows = ([index, index / 20, *row[:-3], "", "", ""] for index, row in enumerate(ROWS))
    assert_frames(read_table(format_table(*rows)), np.concatenate([JOINTS_M[:, :20], np.full((6, 1, 3), np.nan)], 1))


def test_joint_names_identify_the_layout():
    names = [f"{name}.{axis}" for name in MEDIAPIPE_NAMES for axis in "xyz"]
    assert read_table(format_keyed_table("time", TIMES_S, names=names), layout=None)[0].layout.name == "mediapipe21"


def test_two_dimensional_joints_among_other_columns():
    first, second = read_table("note,y1,y0,x1,x0,visible,Time (s)\na,4,2,3,1,1,0.5\nb,8,6,,5,0,0.6\n", layout=[-1, 0])
    np.testing.assert_array_equal([first.joints_m, second.joints_m], [[(1, 2), (3, 4)], [(5, 6), (np.nan, 8)]])


@pytest.mark.parametrize(("names", "unit"), [(NAMES, "mm"), ([f"{name} (mm)" for name in NAMES], None)])
def test_millimetres_by_option_or_header(names, unit):
    assert_frames(read_table(format_keyed_table("time", TIMES_S, np.multiply(ROWS, 1000), names), unit=unit))


def test_mirrored_table_is_flipped_back():
    assert_frames(read_table(format_keyed_table("time", TIMES_S), mirrored=True), JOINTS_M * (-1, 1, 1))


def test_image_size_marks_normalized_landmarks():
    frames = read_table(format_keyed_table("time", TIMES_S), layout=None, image_size="640,480")
    assert_frames(frames, deproject_landmarks(JOINTS_M, (640, 480)))


@pytest.mark.parametrize(
    ("name", "delimiter", "options", "expected_m"),
    [
        ("take.txt", " ", {"layout": None}, SHREC17_IN_CAMERA_M),
        ("skeletons_world.txt", ";", {"layout": "shrec22"}, SHREC17_IN_CAMERA_M),
        ("take.csv", ",", {"layout": None, "mirrored": True}, SHREC17_IN_CAMERA_M),
        ("take.txt", " ", {"layout": None, "mirrored": False}, (0.3, -0.2, 0.5)),
        ("take.csv", ",", {"layout": "shrec22"}, (0.3, -0.2, 0.5)),
    ],
)
def test_shrec17_axes_need_more_evidence_than_the_position(name, delimiter, options, expected_m):
    frames = read_table(format_table(*UPPER_RIGHT_M, delimiter=delimiter), name, **options)
    assert (frames[0].joints_m[0], frames[1].time_s) == (pytest.approx(expected_m), 1 / 30)


def test_header_rules_out_shrec17_axes():
    names = [f"{axis}{joint}" for joint in range(22) for axis in "xyz"]
    frames = read_table(format_table(names, *UPPER_RIGHT_M, delimiter=" "), layout=None)
    assert frames[0].joints_m[0] == pytest.approx((0.3, -0.2, 0.5))


def test_shrec21_axes_are_converted_to_a_camera_that_faces_the_performer():
    frames = read_table(("0.1;0.2;0.3;0;0;0;1;" * 20 + "\n") * 2, layout=None)
    assert (frames[0].joints_m[0], frames[1].time_s) == (pytest.approx([-0.1, -0.2, -0.3]), 1 / 50)


def test_layout_option_takes_precedence_over_shrec21s_width():
    frames = read_table(format_table(*np.full((2, 140), 0.5)), layout=list(range(-1, 69)), fps=30)
    assert frames[0].joints_m.tolist() == [[0.5, 0.5]] * 70


def replace_cell(text, line_number, column, cell):
    rows = [line.split(",") for line in text.splitlines()]
    rows[line_number - 1][column] = cell
    return format_table(*rows)


TIMED_TEXT = format_keyed_table("time", TIMES_S)
SHREC22_NAMES = [*NAMES, "x21", "y21", "z21"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("nothing here", {}, "no rows of numbers"),
        (format_table(NAMES), {}, "header, but no rows"),
        (format_table(*ROWS), {"layout": None}, "63 columns.*Give --layout"),
        (format_table(*np.full((2, 140), 0.3)), {"layout": None}, "140 columns.*Give --layout"),
        (format_table(*ROWS), {"layout": "leap20"}, "63 columns.*takes 60 or 40"),
        (format_table(*ROWS), {}, "no column of times. Give --fps"),
        (format_keyed_table("uhr", TIMES_S[:3], UPPER_RIGHT_M, SHREC22_NAMES), {"layout": None}, "Give --fps"),
        (format_table(*ROWS, ROWS[0][:30]), {"fps": 20}, "line 7 has 30 columns"),
        (format_keyed_table("time", TIMES_S, [row[:-1] for row in ROWS], NAMES[:-1]), {}, "lacks the column z20"),
        (format_keyed_table("time", TIMES_S, [row[:-1] for row in ROWS]), {}, r"line 2 .* lacks column 64 \(z20\)"),
        (
            format_table([*NAMES, "score"], *([*row, 1] for row in ROWS), [*ROWS[0][1:], 1]),
            {"fps": 20},
            "line 8 has 63",
        ),
        (replace_cell(TIMED_TEXT, 4, 0, ""), {}, r"line 4, column 1 \(time\) should be a time, and is empty"),
        (replace_cell(TIMED_TEXT, 2, 2, "#DIV/0!"), {}, r"line 2, column 3 \(y0\) should be a number"),
        (format_keyed_table("time", [7.5] * 6), {}, "mostly repeats.*--fps"),
        (format_keyed_table("Timestamp", ["3/14/2026 9:26:53 AM"] * 6), {}, "mostly repeats.*--fps"),
        (format_keyed_table("time_ms", [f"5.{50 * index:03}" for index in range(6)]), {}, "thousands separators"),
        (
            format_keyed_table("time", TIMES_S, [row[:-1] for row in ROWS], [f"c{column}" for column in range(62)]),
            {},
            "takes 63",
        ),
        (format_keyed_table("time (s)", 50 * np.arange(6)), {}, "50 apart.*--fps"),
        (format_table(*ROWS).replace(".", ","), {"fps": 20}, "decimal commas"),
        (format_table(*UPPER_RIGHT_M), {"layout": None}, "--mirrored.*--no-mirrored"),
        (format_table(*UPPER_RIGHT_M, delimiter=" "), {"layout": "shrec22"}, "--mirrored.*--no-mirrored"),
        (format_table(*np.tile((0.1, 0.1, 0.2, 0.5), (40, 1))), {"layout": None}, "row per joint, add a header"),
        (format_table("xyz", *JOINTS_M.reshape(-1, 3)[:-1]), {"fps": 20}, "not one row per joint"),
        (
            format_table(
                ["frame", "joint", *"xyz"], *([index, joint, 0, 0, 1] for joint in range(21) for index in range(6))
            ),
            {"fps": 20},
            "sorted by frame",
        ),
        (
            format_table([f"{name}_{axis}" for name in ["palm", *MEDIAPIPE_NAMES[:20]] for axis in "xyz"], *ROWS),
            {"fps": 20},
            "layout's order",
        ),
        (TIMED_TEXT.encode("utf-16"), {}, "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_error_names_the_cause(text, options, cause):
    with pytest.raises(InputError, match=cause):
        read_table(text, **options)


@given(st.sampled_from([TIMED_TEXT, format_table(*ROWS, delimiter=" ")]), st.data())
def test_truncated_table_yields_only_frames_of_the_whole_one(text, data):
    try:
        frames = read_table(text[: data.draw(st.integers(text.index("\n"), len(text)))], fps=20)
    except InputError:
        return
    # The last number may have lost digits, and a row that ends after its time has no hand.
    for frame, expected_m in zip(frames, JOINTS_M, strict=False):
        if not np.isnan(frame.joints_m).all():
            np.testing.assert_allclose(frame.joints_m.ravel()[:-1], expected_m.ravel()[:-1], atol=1e-6)


@given(st.data())
def test_mutated_table_gives_frames_of_its_layout_or_an_input_error(data):
    try:
        frames = read_table(mutate_bytes(TIMED_TEXT.encode(), data.draw))
    except InputError:
        return
    assert {frame.layout.name for frame in frames} == {"mediapipe21"}


def test_memory_does_not_grow_with_the_row_count(tmp_path):
    def measure_peak_bytes(row_count):
        (path := tmp_path / "long.csv").write_text("x0,y0,x1,y1\n" + "0.1,0.2,0.3,0.4\n" * row_count)
        tracemalloc.start()
        assert sum(1 for _ in open_source(path, layout=[-1, 0], fps=30)) == row_count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(600) * 1.2 > measure_peak_bytes(3000)


def test_real_shrec17_joints_lie_in_their_depth_cloud():
    root, clip_name = require_real_data("shrec17"), "gesture_7/finger_2/subject_19/essai_1"
    frame = next(iter(open_source(root / "SHREC2017" / clip_name / "skeletons_world.txt")))
    row, column, depth_mm = np.median(np.load(root / "Processed_SHREC2017" / clip_name / "pts_label.npy")[0, :, :3], 0)
    expected_m = np.array([320 - column, row - 240, 463.889]) * depth_mm / 463_889
    assert frame.joints_m.mean(0) == pytest.approx(expected_m, abs=0.04)
