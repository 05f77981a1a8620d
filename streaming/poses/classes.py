"""The classes of the pose classifiers: POSE_LABELS, followed by one class for every other hand shape."""

from handcue.streaming.core.pose_labels import POSE_LABELS

NO_POSE_INDEX = len(POSE_LABELS)
CLASS_COUNT = NO_POSE_INDEX + 1
