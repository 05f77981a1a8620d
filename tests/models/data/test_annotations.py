import pytest

from handcue.models.data.annotations import is_annotation_table, read_annotations
from handcue.streaming import InputError

HEADER = "file,label,start,end,subject\n"
EXPECTED = {"a.npz": ("ann", [("wave", 1.5, 2.25), ("wave", 62, 63)]), "day2/b.bag": ("", [("tap", 0, 1)])}


def write_table(directory, text):
    (directory / "labels.csv").write_text(text, "utf-8", newline="")
    return directory / "labels.csv"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.npz,wave,1.5,2.25,ann\na.npz,wave,62,63,\nday2/b.bag,tap,0,1\n",
        "a.npz,wave,1.5,2.25,ann\na.npz,wave,1:02,0:01:03,Ann\nday2\\b.bag,tap,0,1\nday2/b.bag,tap,0,1\n",
        "\ufeffExport, 7 May\r\rEND;Subject;Start;Label;File;\r2,25;ann;1,5;WAVE;a.npz;\r"
        "63;;62;wave;a.npz;\r1;;0;tap;day2/b.bag;\r;;;;;",
        "filename,gesture,start_ms,End time (ms),subject\na.npz,wave,1500,2250,ann\n"
        "a.npz,wave,62000,63000\nday2/b.bag,tap,0,1000",
        HEADER + ",,ms,ms,\na.npz,wave,1500,2250,ann\na.npz,wave,62000,63000\nday2/b.bag,tap,0,1000",
        "file,label,start,end,subject,a,b,c,d\na.npz,wave,1.5,2.25,ann,1,2,3,4\n"
        "a.npz,wave,62,63,,1,2,3,4\nday2/b.bag,tap,0,1,,1,2,3,4",
    ],
    ids=["plain", "no header", "spreadsheet", "synonyms and units", "units row", "many numeric columns"],
)
def test_table_forms_give_the_same_annotations(tmp_path, text):
    path = write_table(tmp_path, text)
    assert is_annotation_table(path)
    assert {
        recording_path.relative_to(tmp_path).as_posix(): (
            recording.subject,
            [(gesture.label, gesture.start_s, gesture.end_s) for gesture in recording.gestures],
        )
        for recording_path, recording in read_annotations(path).items()
    } == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("001.npz,3,1.5,2.5,7\n", True),
        ("file,start,end\n", True),
        ("time,x0,y0,x1,y1\n0,1,2,3,4\n", False),
        ("0.1," * 66, False),
    ],
)
def test_annotation_table_is_told_from_a_joint_table(tmp_path, text, expected):
    assert is_annotation_table(write_table(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "no rows"),
        ("file,label,start_frame,end_frame\na.npz,wave,30,60", "no column `start`.*seconds"),
        (HEADER + "a.npz,wave,1,2,ann\na.npz,tap,3,4,bob", "line 3.*'bob'.*'ann'"),
        (HEADER + 'a.npz,"wave, fast",1,2', "line 2.*comma"),
        (HEADER + "a.npz,wave,fast,1,2,ann", "line 2.*6 columns"),
        (HEADER + "a.npz,\x1b[32mwave,1,2", "line 2.*control character"),
        (HEADER + '\na.npz,"wave\nfast",1,2', "line 3.*control character"),
        (HEADER + "a.npz,wave,1,2\na.npz,wave.,3,4", "line 3.*period"),
        (HEADER + "a.npz,wave,2,1", "line 2.*increasing"),
        (HEADER + "a.npz,wave,soon,1", "line 2.*'soon'"),
        (HEADER + "a.npz,,1,2", "line 2.*no label"),
    ],
)
def test_error_names_the_line_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"labels\.csv.*{cause}"):
        read_annotations(write_table(tmp_path, text))
