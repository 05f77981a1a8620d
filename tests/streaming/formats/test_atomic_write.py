import pytest

from handcue.streaming.formats.atomic_write import write_atomically


def test_file_is_replaced_when_the_block_ends(tmp_path):
    (path := tmp_path / "result.json").write_text("old")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert [(entry, entry.read_text()) for entry in tmp_path.iterdir()] == [(path, "new")]


def test_exception_keeps_the_old_content_and_leaves_no_temporary_file(tmp_path):
    def write_and_fail():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("new")
            raise KeyError

    (path := tmp_path / "result.json").write_text("old")
    with pytest.raises(KeyError):
        write_and_fail()
    assert [(entry, entry.read_text()) for entry in tmp_path.iterdir()] == [(path, "old")]
