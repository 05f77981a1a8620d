from types import SimpleNamespace

from handcue.streaming.sources.hand_filter import SpuriousHandFilter


def filter_hands(*frames):
    """Each frame lists the x coordinate of each hand's wrist."""
    hand_filter = SpuriousHandFilter()
    selections = [hand_filter.select_hands([[SimpleNamespace(x=x, y=0.5)] for x in frame]) for frame in frames]
    return [[hand[0].x for hand in hands] for hands in selections]


def test_first_hand_passes_without_delay():
    assert filter_hands([], [0.2]) == [[], [0.2]]


def test_single_frame_detection_is_removed_whatever_its_index():
    assert filter_hands([0.2], [0.6, 0.21], [0.22], [0.23, 0.6]) == [[0.2], [0.21], [0.22], [0.23]]


def test_second_hand_passes_in_its_third_frame():
    assert filter_hands([0.2], [0.2, 0.6], [0.2, 0.6], [0.2, 0.6]) == [[0.2], [0.2], [0.2], [0.2, 0.6]]
