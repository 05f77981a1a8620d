"""The model step on ONNX Runtime."""

import math
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from handcue.streaming.core.errors import InputError
from handcue.streaming.core.frames import Floats
from handcue.streaming.inference.runtime import BATCH, Device, Scores, State, StepInput

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when ONNX Runtime initializes.
import onnxruntime

# A batch of this size costs about 40% less for each input. Larger batches gain little more.
CPU_BATCH_SIZE = 4


class _BoundStep(threading.local):
    """One thread's inputs and outputs for a session of a fixed batch size, bound once instead of at each step."""

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        inputs, outputs = session.get_inputs(), session.get_outputs()
        self._session, self._binding, batch_size = session, session.io_binding(), inputs[0].shape[0]
        self._points_m, self._motion = (np.zeros(item.shape, np.float32) for item in inputs[:2])
        self._classes, self._timing = (np.zeros((batch_size, *item.shape[1:]), np.float32) for item in outputs[:2])
        state_sizes = [math.prod(item.shape[1:]) for item in inputs[2:]]
        offsets = [0, *accumulate(state_sizes)]
        self.state_size = offsets[-1]
        buffers = np.zeros((2, batch_size * self.state_size), np.float32)

        def get_views(start: int, end: int) -> Floats:
            return buffers[:, batch_size * start : batch_size * end].reshape(2, batch_size, -1)

        tensors = [get_views(start, end) for start, end in pairwise(offsets)]
        for index, (bind, items, arrays) in enumerate(
            [
                (self._binding.bind_input, inputs, (self._points_m, self._motion)),
                (self._binding.bind_output, outputs, (self._classes, self._timing)),
            ]
        ):
            shapes = [array.shape for array in arrays] + [item.shape for item in inputs[2:]]
            for item, shape, array in zip(items, shapes, (*arrays, *(views[index] for views in tensors)), strict=True):
                bind(item.name, "cpu", 0, np.float32, shape, array.ctypes.data)
        # With one input, the tensors lie in the order of a flat state, so one copy moves all of them.
        ranges = pairwise(offsets) if batch_size > 1 else [(0, self.state_size)]
        self._state_parts = [
            (slice(start, end), get_views(start, end)[0], get_views(start, end)[1]) for start, end in ranges
        ]

    def run(self, inputs: Sequence[StepInput]) -> list[tuple[Scores, State]]:
        for index, (points_m, motion, state) in enumerate(inputs):
            self._points_m[index], self._motion[index] = points_m, motion
            for part, input_tensor, _ in self._state_parts:
                input_tensor[index] = state[part]
        self._session.run_with_iobinding(self._binding)
        states = np.concatenate([output_tensor for _, _, output_tensor in self._state_parts], axis=1)
        classes, timing = self._classes.copy(), self._timing.tolist()
        return [(Scores(classes[index], *timing[index]), states[index]) for index in range(len(inputs))]


class OnnxRuntime:
    """The CPU runtime. It runs each full group of CPU_BATCH_SIZE inputs as a batch. A state is one flat array."""

    def __init__(self, path: Path) -> None:
        session = open_session(path, "cpu", batch=1)
        # The bundle's directory may be gone by the time the first batch arrives.
        self._model = path.read_bytes()
        self.provider: str = session.get_providers()[0]
        self._single_step = _BoundStep(session)

    @cached_property
    def _batch_step(self) -> _BoundStep:
        return _BoundStep(open_session(self._model, "cpu", batch=CPU_BATCH_SIZE))

    def initial_state(self) -> Floats:
        return np.zeros(self._single_step.state_size, np.float32)

    def __call__(self, inputs: Sequence[StepInput]) -> list[tuple[Scores, State]]:
        results = []
        while inputs:
            step, count = (
                (self._batch_step, CPU_BATCH_SIZE) if len(inputs) >= CPU_BATCH_SIZE else (self._single_step, 1)
            )
            results += step.run(inputs[:count])
            inputs = inputs[count:]
        return results


def create_session_options(batch: int | None) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    # A step is too small to divide between threads. Streams run in parallel instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if batch:
        # A fixed batch size lets constant folding remove every shape computation.
        options.add_free_dimension_override_by_name(BATCH, batch)
    return options


def open_session(model: Path | bytes, device: Device, batch: int | None = None) -> onnxruntime.InferenceSession:
    provider: tuple[str, dict[str, str]] = "CPUExecutionProvider", {}
    if device == "cuda":
        # TF32 would change which neighbours are selected.
        provider = "CUDAExecutionProvider", {"use_tf32": "0"}
        # It prints to standard output, which may carry JSON events.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(model, create_session_options(batch), providers=[provider])
    except Exception as error:  # ONNX Runtime's errors have no other common base class.
        raise InputError(f"Cannot load the model on {device}: {error}") from error
    # A provider that cannot load only warns.
    session.disable_fallback()
    if session.get_providers()[0] != provider[0]:
        raise InputError(
            "--device cuda cannot start. It needs a Turing or later NVIDIA GPU, driver 580 or later, "
            'and: pip install ".[gpu]"'
        )
    return session
