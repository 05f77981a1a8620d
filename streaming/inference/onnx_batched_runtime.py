"""The model step for a GPU: all waiting tracks as one batch, with their states kept on the device."""

import weakref
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import numpy as np
import onnx
from onnx import TensorProto, helper

from handcue.streaming.inference.onnx_runtime import open_session
from handcue.streaming.inference.runtime import BATCH, Device, Scores, State, StepInput

# This must follow the import of onnx_runtime, which disables telemetry.
from onnxruntime import OrtValue  # isort: skip


@dataclass(eq=False)
class StateRow:
    """A track's row in the state pools. Row 0 stays zero, and is the initial state."""

    index: int = 0


class OnnxBatchedRuntime:
    def __init__(self, path: Path, device: Device) -> None:
        self._session, self._device, self._lock = open_session(_add_state_pools(path), device), device, Lock()
        self.provider: str = self._session.get_providers()[0]
        self._pools = {
            item.name: OrtValue.ortvalue_from_numpy(np.zeros((1, *item.shape[1:]), np.float32), device)
            for item in self._session.get_inputs()[4:]
        }
        self._row_count, self._free_rows = 1, deque[int]()

    def initial_state(self) -> StateRow:
        return StateRow()

    def __call__(self, inputs: Sequence[StepInput]) -> list[tuple[Scores, State]]:
        points_m, motion, states = zip(*inputs, strict=True)
        with self._lock:
            binding = self._session.io_binding()
            feed = {
                "points_m": np.stack(points_m),
                "motion": np.stack(motion),
                "read_rows": np.array([state.index for state in states], np.int64),
                "write_rows": np.array([[state.index or self._allocate_row(state)] for state in states], np.int64),
            }
            for name, array in feed.items():
                binding.bind_cpu_input(name, array)
            binding.bind_output("classes")
            binding.bind_output("timing")
            for name, pool in self._pools.items():
                binding.bind_ortvalue_input(name, pool)
                binding.bind_output(f"next_{name}", self._device)
            self._session.run_with_iobinding(binding)
            classes, timing, *pools = binding.get_outputs()
            self._pools = dict(zip(self._pools, pools, strict=True))
        results = zip(classes.numpy().copy(), timing.numpy().tolist(), states, strict=True)
        return [(Scores(probabilities, *times), state) for probabilities, times, state in results]

    def _allocate_row(self, state: StateRow) -> int:
        if not self._free_rows:
            self._pools = {
                name: OrtValue.ortvalue_from_numpy(np.concatenate([pool.numpy()] * 2), self._device)
                for name, pool in self._pools.items()
            }
            self._free_rows.extend(range(self._row_count, 2 * self._row_count))
            self._row_count *= 2
        state.index = self._free_rows.pop()
        weakref.finalize(state, self._free_rows.append, state.index)
        return state.index


def _add_state_pools(path: Path) -> bytes:
    """Return the model at `path`, changed to read each state from rows of a pool and to write it back."""
    model = onnx.load(path)
    graph = model.graph
    reads, writes = [], []
    for state, next_state in zip(graph.input[2:], graph.output[2:], strict=True):
        pool = f"pool_{state.name}"
        reads.append(helper.make_node("Gather", [pool, "read_rows"], [state.name]))
        writes.append(helper.make_node("ScatterND", [pool, "write_rows", next_state.name], [f"next_{pool}"]))
        state.name, next_state.name = pool, f"next_{pool}"
        for value in state, next_state:
            value.type.tensor_type.shape.dim[0].dim_param = "rows"
    graph.input.insert(2, helper.make_tensor_value_info("read_rows", TensorProto.INT64, [BATCH]))
    graph.input.insert(3, helper.make_tensor_value_info("write_rows", TensorProto.INT64, [BATCH, 1]))
    for read in reads:
        graph.node.insert(0, read)
    graph.node.extend(writes)
    return bytes(model.SerializeToString())
