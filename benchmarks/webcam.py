"""Measures handcue's CPU time for a webcam frame, against MediaPipe's on the same frames.

python benchmarks/webcam.py VIDEO... [--hand-model PATH] [--model NAME]

handcue's time covers the conversion of MediaPipe's result, the encoding and decoding for the worker's pipe, tracking,
the model and the decoder. MediaPipe's covers the colour conversion and the landmarker. Video decoding is in neither.
"""

import argparse
import time
from pathlib import Path
from types import SimpleNamespace

from handcue.streaming import Recognizer
from handcue.streaming.protocol import codec
from handcue.streaming.sources import webcam_worker
from handcue.streaming.sources.hand_model import resolve_hand_model


def measure_video(path, recognizer, model_path, max_hands):
    """Return the frame count, and the total CPU seconds of MediaPipe and of handcue."""
    landmarker = webcam_worker.create_landmarker({"model_path": model_path, "max_hands": max_hands})
    images, stream = list(webcam_worker.read_video(path)), recognizer.open_stream(max_hands=max_hands)
    result_times_s, mediapipe_s, handcue_s = [], 0.0, 0.0

    def detect_for_video(*arguments):
        result = landmarker.detect_for_video(*arguments)
        result_times_s.append(time.process_time())
        return result

    hello, start_time_s = None, time.process_time()
    for frame in webcam_worker.detect_landmarks(SimpleNamespace(detect_for_video=detect_for_video), images, False):
        hello = hello or codec.create_hello(frame)
        stream.push(codec.decode_frame(codec.encode_frame(frame), hello))
        end_time_s = time.process_time()
        mediapipe_s += result_times_s[-1] - start_time_s
        handcue_s += end_time_s - result_times_s[-1]
        start_time_s = end_time_s
    return len(images), mediapipe_s, handcue_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--hand-model", type=Path)
    parser.add_argument("--model", default="landmarks")
    arguments = parser.parse_args()
    recognizer, model_path = Recognizer.load(arguments.model), resolve_hand_model(arguments.hand_model)
    recognizer.warm_up()
    for max_hands in (1, 2):
        totals = [measure_video(path, recognizer, model_path, max_hands) for path in arguments.videos]
        frame_count, mediapipe_s, handcue_s = map(sum, zip(*totals, strict=True))
        print(
            f"--max-hands {max_hands}: MediaPipe {1000 * mediapipe_s / frame_count:.1f} ms a frame, "
            f"handcue {1000 * handcue_s / frame_count:.2f} ms ({handcue_s / mediapipe_s:.1%}), {frame_count} frames"
        )


if __name__ == "__main__":
    main()
