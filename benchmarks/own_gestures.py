"""Adds gestures from ten real takes each with `handcue train --keep-labels`, and scores them on uncut streams.

python benchmarks/own_gestures.py shrec21 DIR skeleton circle,deny,knob [--none-seconds 60] [--split validation]
python benchmarks/own_gestures.py ipn_hand DIR landmarks open_twice

The takes are cut from training streams, one from each. The bundle must not have learned the labels as gestures.
"""

import argparse
import resource
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from handcue.models.data.samples import UNSCORED
from handcue.models.datasets.registry import DATASETS
from handcue.models.evaluation.event_metrics import list_confusions, score_recordings
from handcue.models.evaluation.label_report import summarize_labels
from handcue.models.evaluation.sequence_runner import run_sequence
from handcue.streaming import Recognizer, save_recording

TAKE_COUNT = 10
# Non-gesture recordings are cut from the gaps between annotations, with this margin.
GAP_MARGIN_S, MIN_GAP_S = 1, 4


def save_takes(sequences, labels, non_gesture_s, directory):
    for label in labels:
        (directory / label).mkdir()
        clips = {clip.subject: clip for one in sequences for clip in one.extract_clips() if clip.label == label}
        for subject, clip in list(clips.items())[:TAKE_COUNT]:
            save_recording(directory / label / f"{subject}.npz", clip.frames)
    (directory / "none").mkdir()
    for index, sequence in enumerate(sequences):
        annotations = sorted(sequence.annotations, key=lambda annotation: annotation.start_s)
        start_s, end_s = annotations[0].end_s + GAP_MARGIN_S, annotations[1].start_s - GAP_MARGIN_S
        if non_gesture_s > 0 and end_s - start_s >= MIN_GAP_S:
            frames = [frame for frame in sequence.frames if start_s <= frame.time_s <= end_s]
            save_recording(directory / "none" / f"{index}.npz", frames)
            non_gesture_s -= end_s - start_s


def relabel_sequence(sequence, built_in_labels, added_labels):
    """Keep the annotations of added and built-in gestures, and ambiguous ones as UNSCORED."""
    names = {label: built_in for label, (built_in, _) in built_in_labels.items()} | {one: one for one in added_labels}
    annotations = (replace(one, label=names[one.label]) for one in sequence.annotations if one.label in names)
    return replace(sequence, annotations=tuple(annotations))


def print_scores(title, model, sequences, added_labels):
    recognizer = Recognizer.load(model)
    results = [run_sequence(recognizer, sequence) for sequence in sequences]
    by_label = summarize_labels(list_confusions(results), recognizer.manifest.labels)
    built_in = [result for label, result in by_label.items() if label not in added_labels]
    found, total = sum(one.detected_count for one in built_in), sum(one.performed_count for one in built_in)
    score = score_recordings(results)
    print(f"{title}: built-in found {found} of {total}, {sum(one.false_count for one in built_in)} false or wrong")
    print(f"  all labels: {score.false_per_minute:.2f} false per minute in {score.non_gesture_minutes:.1f} minutes")
    for label in added_labels:
        if result := by_label.get(label):
            counts = f"{result.detected_count} of {result.performed_count}"
            print(f"  {label}: found {counts}, {result.false_count} false or wrong")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", choices=["shrec21", "ipn_hand"])
    parser.add_argument("root", type=Path)
    parser.add_argument("model")
    parser.add_argument("labels", type=lambda text: text.split(","))
    parser.add_argument("--none-seconds", type=float, default=0, help="Seconds of non-gesture recordings.")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--out", type=Path, help="Keep the bundle in this directory.")
    arguments = parser.parse_args()
    dataset = DATASETS[arguments.dataset]
    sequences = [
        relabel_sequence(sequence, dataset.built_in_labels, arguments.labels)
        for sequence in dataset.read(arguments.root, arguments.split, "joints").sequences
    ]
    with TemporaryDirectory() as temporary_name:
        (takes := Path(temporary_name, "takes")).mkdir()
        bundle = arguments.out or Path(temporary_name, "bundle")
        training_sequences = dataset.read(arguments.root, "train", "joints").sequences
        order = np.random.default_rng(0).permutation(len(training_sequences))
        save_takes([training_sequences[index] for index in order], arguments.labels, arguments.none_seconds, takes)
        options = ["--data", takes, "--out", bundle, "--init", arguments.model, "--keep-labels"]
        subprocess.run([sys.executable, "-m", "handcue.service.cli", "train", *options], check=True)
        print(f"Training took {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]):.0f} s of processor time")
        # The base cannot know the added gestures, so its events during them are not scored.
        unscored = dict.fromkeys(arguments.labels, (UNSCORED, ""))
        identity = {one.label: (one.label, "") for sequence in sequences for one in sequence.annotations}
        base_sequences = [relabel_sequence(sequence, identity | unscored, ()) for sequence in sequences]
        print_scores("Before", arguments.model, base_sequences, ())
        print_scores("After", bundle, sequences, arguments.labels)


if __name__ == "__main__":
    main()
