import pytest

from handcue.streaming import InputError, RecognitionOptions, Zone
from handcue.streaming.protocol.handshake import PointsHello


@pytest.mark.parametrize("threshold", ["0.5,tap=0.8", ["0.5", "tap=0.8"], {"*": 0.5, "tap": 0.8}])
def test_threshold_for_one_label_overrides_the_general_one(threshold):
    options = RecognitionOptions(threshold=threshold)
    assert (options.get_threshold("tap"), options.get_threshold("grab")) == (0.8, 0.5)
    assert RecognitionOptions.model_validate_json(options.model_dump_json()) == options


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("threshold", 1.5),
        ("threshold", "tap=high"),
        ("threshold", float("nan")),
        ("max_hands", 0),
        ("pointer_region", "0.4"),
        ("pointer_region", (0.4, 0)),
        ("engagement_timeout_s", 0),
    ],
)
def test_invalid_value_names_its_field(field, value):
    with pytest.raises(InputError, match=f"^{field}"):
        RecognitionOptions.from_values(**{field: value})


@pytest.mark.parametrize(("field", "value"), [("threshold", "tpa=0.5"), ("labels", "tap,tpa"), ("wake", "tpa")])
def test_unknown_label_lists_the_valid_labels(field, value):
    with pytest.raises(InputError, match=f"{field}: 'tpa' is not one of tap, grab"):
        RecognitionOptions(**{field: value}).validate_labels(("tap", "grab"))


def test_override_takes_only_the_fields_that_a_hello_sets():
    hello = PointsHello(type="hello", kind="points", tilt=20, wake="tap")
    assert Zone(rotate=90).override(hello) == Zone(rotate=90, tilt=20)
    assert RecognitionOptions(max_hands=1).override(hello) == RecognitionOptions(max_hands=1, wake="tap")
