from pathlib import Path

import pytest

from handcue.streaming import InputError, open_source
from handcue.streaming.sources import registry


def test_scheme_row_routes_the_address_and_options(tmp_path, monkeypatch):
    (tmp_path / "new_source.py").write_text("def open_new(address, options):\n    return address, options\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry.SOURCE_SCHEMES, "new", "new_source:open_new")
    address, options = open_source("new:a:b", max_hands=1, mirrored=True)
    assert (address, options.max_hands, options.metadata.mirrored) == ("a:b", 1, True)


def test_only_cameras_are_live(recording):
    assert [open_source(name).is_live for name in ("realsense", "simulated", recording)] == [True, False, False]


def test_path_object_is_never_a_scheme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Cannot read realsense"):
        open_source(Path("realsense"))


@pytest.mark.parametrize("options", [{"max_hands": 0}, {"fps": 0}, {"depth_sclae": 0.001}], ids=str)
def test_invalid_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        open_source("simulated", **options)
