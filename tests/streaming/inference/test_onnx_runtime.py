from concurrent.futures import ThreadPoolExecutor

import numpy as np

from handcue.streaming.inference.runtime import StepInput


def create_inputs(recognizer, count):
    """Return inputs that differ in their points and in their states."""
    runtime, motion = recognizer.runtime, np.array([0.1, 0, 0, 1 / 15], np.float32)
    shape = count, 2, recognizer.manifest.preprocessing.points, 3
    return [
        StepInput(second_m, motion, runtime([StepInput(first_m, motion, runtime.initial_state())])[0][1])
        for first_m, second_m in np.random.default_rng(0).normal(0, 0.04, shape).astype(np.float32)
    ]


def flatten_outputs(outputs):
    return [np.concatenate([scores.classes.ravel(), [scores.ended], state]) for scores, state in outputs]


def test_batch_gives_the_outputs_of_single_steps(recognizer):
    inputs = create_inputs(recognizer, 9)
    expected = flatten_outputs(recognizer.runtime([step_input])[0] for step_input in inputs)
    np.testing.assert_allclose(flatten_outputs(recognizer.runtime(inputs)), expected, atol=1e-5)


def test_threads_do_not_share_buffers(recognizer):
    inputs = create_inputs(recognizer, 40)
    expected = flatten_outputs(recognizer.runtime([step_input])[0] for step_input in inputs)
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda step_input: recognizer.runtime([step_input])[0], inputs))
    np.testing.assert_array_equal(flatten_outputs(outputs), expected)
