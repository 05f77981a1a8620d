"""Conversion of one track's pose scores to `pose` messages."""

from handcue.streaming.poses.decoder import PoseDecoder
from handcue.streaming.protocol.messages import Pose
from handcue.streaming.recognition.frame_result import StepOutput


class StaticPoseDecoder:
    def __init__(self, hand_id: int) -> None:
        self._hand_id, self._debouncer = hand_id, PoseDecoder()
        self._reported_label: str | None = None
        self.is_reporting = True
        """While False, the pose is still decoded but is reported as ended."""

    @property
    def label(self) -> str | None:
        return self._debouncer.label

    def decode_step(self, step: StepOutput) -> list[Pose]:
        if step.pose_scores:
            self._debouncer.push(step.pose_scores, step.hand.centre_m, step.time_s)
        return self._report_label(self.label if self.is_reporting else None, step.time_s, step.sequence)

    def close(self, time_s: float, sequence: int) -> list[Pose]:
        return self._report_label(None, time_s, sequence)

    def _report_label(self, label: str | None, time_s: float, sequence: int) -> list[Pose]:
        if label == self._reported_label:
            return []
        self._reported_label, confidence = label, self._debouncer.confidence if label else 0.0
        return [Pose(hand_id=self._hand_id, label=label, confidence=confidence, time=time_s, sequence=sequence)]
