"""An ONNX pass that removes the nodes that change only a tensor's shape.

A step of a small network spends much of its time in ONNX Runtime's per-node overhead, and half of the exported
nodes are views: Reshape, Squeeze, Unsqueeze, and the Slice, Gather and Transpose of a time axis of length 1.

The pass distinguishes a tensor's logical shape (in the original graph) from its stored shape (in the new graph).
Both have the same row-major element order. A view only renames a stored tensor. Every other node runs on the
stored shape if that has the axis boundaries that the node needs, and otherwise gets one Reshape.
A boundary is identified by the product of the dimensions before it.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from handcue.streaming.inference.onnx_runtime import open_session

Shape = tuple[int, ...]
# A prime larger than any dimension represents the batch size, so that symbolic shapes use integer arithmetic.
SYMBOLIC_BATCH_SIZE = 2**31 - 1
RESHAPE_OPS = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"}
ELEMENTWISE_OPS = {
    *("Abs", "Cast", "Clip", "Exp", "Floor", "Neg", "Relu", "Sigmoid", "Sign", "Sqrt", "Tanh"),
    *("Add", "Div", "Max", "Mod", "Mul", "Pow", "Sub"),
}
REDUCE_OPS = {"ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum"}
# Operators on one axis, with the default of their `axis` attribute.
DEFAULT_AXES = {"Concat": 0, "Gather": 0, "Softmax": -1, "Split": 0, "TopK": -1}


class StoredTensor(NamedTuple):
    name: str
    shape: Shape


def eliminate_views(model: ModelProto) -> ModelProto:
    """Rewrite `model` in place and return it. The first axis of each input must be the variable batch size."""
    _GraphRewriter(model).rewrite_graph()
    return model


class _GraphRewriter:
    def __init__(self, model: ModelProto) -> None:
        self._graph = graph = model.graph
        self._constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._shapes = _measure_shapes(model) | {name: array.shape for name, array in self._constants.items()}
        source_names = *self._constants, *(value.name for value in graph.input)
        self._stored = {name: StoredTensor(name, self._shapes[name]) for name in source_names}
        self._reshaped: dict[StoredTensor, str] = {}
        self._output_names: dict[str, str] = {}
        self._nodes: list[NodeProto] = []

    def rewrite_graph(self) -> None:
        graph = self._graph
        for node in graph.node:
            self._rewrite_node(node)
        for name, stored_name in {output.name: self._get_logical(output.name) for output in graph.output}.items():
            self._name_output(stored_name, name)
        # The computations of the removed views' shapes are now dead code.
        used_names, live_nodes = {output.name for output in graph.output}, []
        for node in reversed(self._nodes):
            if used_names.intersection(node.output):
                used_names.update(node.input)
                live_nodes.append(node)
        for field in "node", "initializer", "value_info":
            graph.ClearField(field)
        graph.node.extend(reversed(live_nodes))
        graph.initializer.extend(
            numpy_helper.from_array(array, name) for name, array in self._constants.items() if name in used_names
        )

    def _name_output(self, stored_name: str, output_name: str) -> None:
        """Rename a node's result to `output_name`. A graph input, or a result that is renamed already, is copied."""
        if not any(stored_name in node.output for node in self._nodes):
            source_name = self._output_names.get(stored_name, stored_name)
            self._nodes.append(helper.make_node("Identity", [source_name], [output_name]))
            return
        self._output_names[stored_name] = output_name
        for node in self._nodes:
            for names in node.input, node.output:
                names[:] = [output_name if name == stored_name else name for name in names]

    def _rewrite_node(self, node: NodeProto) -> None:
        axis = self._get_single_axis(node)
        if self._is_view(node, axis):
            self._stored[node.output[0]] = self._stored[node.input[0]]
        elif node.op_type in ELEMENTWISE_OPS:
            self._rewrite_elementwise(node)
        elif axis is not None:
            self._rewrite_axis_node(node, axis)
        elif node.op_type == "Transpose":
            self._rewrite_transpose(node)
        elif node.op_type == "MatMul":
            self._rewrite_matmul(node)
        else:
            inputs = [name and self._get_logical(name) for name in node.input]
            self._add_node(node, inputs, [self._shapes.get(name, ()) for name in node.output])

    def _get_single_axis(self, node: NodeProto) -> int | None:
        """Return the non-negative axis of a node that operates on exactly one, or None."""
        if node.op_type in DEFAULT_AXES:
            axes = [_get_attributes(node).get("axis", DEFAULT_AXES[node.op_type])]
        elif node.op_type in REDUCE_OPS or node.op_type == "Slice":
            axes_names = node.input[3:4] if node.op_type == "Slice" else node.input[1:]
            axes = [axis for name in axes_names for axis in self._constants.get(name, np.zeros(0)).ravel().tolist()]
        else:
            return None
        return int(axes[0]) % len(self._shapes[node.input[0]]) if len(axes) == 1 else None

    def _is_view(self, node: NodeProto, axis: int | None) -> bool:
        if node.op_type in RESHAPE_OPS:
            return True
        if node.op_type == "Transpose":
            permutation = self._get_squeezed_permutation(node)
            return permutation == sorted(permutation)
        if node.op_type not in ("Gather", "Slice", "ReduceMax") or axis is None:
            return False
        input_shape, output_shape = self._shapes[node.input[0]], self._shapes[node.output[0]]
        return input_shape[axis] == 1 and math.prod(input_shape) == math.prod(output_shape)

    def _rewrite_elementwise(self, node: NodeProto) -> None:
        shape = self._shapes[node.output[0]]
        operands = [name for name in node.input if name and self._shapes[name]]
        # For each operand, the boundaries before the axes along which it is broadcast.
        spans = [(start, end) for start, end in pairwise(_get_boundaries(shape))]
        broadcast_spans = {
            name: [span for span, size in zip(spans, _pad(self._shapes[name], len(shape)), strict=True) if size == 1]
            for name in operands
        }
        required = set[int]()
        for operand_spans in broadcast_spans.values():
            required |= {start for start, end in operand_spans if start < end} ^ {
                end for start, end in operand_spans if start < end
            }
        layout = self._choose_layout(shape, operands, required)
        inputs = []
        for name in node.input:
            if name in broadcast_spans:
                operand_shape = tuple(
                    1 if any(start <= boundary < end for start, end in broadcast_spans[name]) else size
                    for boundary, size in zip(_get_boundaries(layout), layout, strict=False)
                )
                stored = self._stored[name]
                is_compatible = _pad(stored.shape, len(layout)) == operand_shape
                inputs.append(stored.name if is_compatible else self._reshape(name, operand_shape))
            else:
                inputs.append(name and self._get_logical(name))
        self._add_node(node, inputs, [layout])

    def _rewrite_axis_node(self, node: NodeProto, axis: int) -> None:
        shape = self._shapes[node.input[0]]
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        data_names = list(node.input if node.op_type == "Concat" else node.input[:1])
        before, after = _squeeze((outer,)), _squeeze((inner,))
        stored_shape = self._stored[node.input[0]].shape
        for index, size in enumerate(stored_shape):
            if size == shape[axis] and math.prod(stored_shape[:index]) == outer:
                before, after = stored_shape[:index], stored_shape[index + 1 :]
        inputs = [self._reshape(name, (*before, self._shapes[name][axis], *after)) for name in data_names]
        if node.op_type == "Gather":
            indices = self._stored[node.input[1]]
            self._add_node(node, [*inputs, indices.name], [(*before, *indices.shape, *after)], axis=len(before))
        elif node.op_type in REDUCE_OPS:
            self._add_node(node, [*inputs, self._add_constant([len(before)])], [(*before, *after)], keepdims=0)
        else:
            inputs += [self._get_logical(name) for name in node.input[len(data_names) :]]
            shapes = [(*before, self._shapes[name][axis], *after) for name in node.output]
            if node.op_type == "Slice":
                inputs[3] = self._add_constant([len(before)])
            self._add_node(node, inputs, shapes, **({} if node.op_type == "Slice" else {"axis": len(before)}))

    def _rewrite_transpose(self, node: NodeProto) -> None:
        source = self._reshape(node.input[0], _squeeze(self._shapes[node.input[0]]))
        permutation = self._get_squeezed_permutation(node)
        self._add_node(node, [source], [_squeeze(self._shapes[node.output[0]])], perm=permutation)

    def _rewrite_matmul(self, node: NodeProto) -> None:
        left, right, output = (self._shapes[name] for name in (*node.input, *node.output))
        shapes: list[tuple[int, ...]]
        if len(right) == 2:  # ONNX Runtime fuses a 2-D product with the following bias, batch norm and ReLU.
            shapes = [(math.prod(left[:-1]), left[-1]), right, (math.prod(left[:-1]), right[-1])]
        elif left[:-2] == right[:-2]:
            shapes = [(*_squeeze(shape[:-2]), *shape[-2:]) for shape in (left, right, output)]
        else:
            shapes = [left, right, output]
        self._add_node(node, list(map(self._reshape, node.input, shapes[:2], strict=True)), shapes[2:])

    def _get_squeezed_permutation(self, node: NodeProto) -> list[int]:
        shape = self._shapes[node.input[0]]
        kept_axes = [axis for axis, size in enumerate(shape) if size > 1]
        return [kept_axes.index(axis) for axis in _get_attributes(node)["perm"] if axis in kept_axes]

    def _choose_layout(self, shape: Shape, operands: Iterable[str], required_boundaries: set[int]) -> Shape:
        """Return the stored shape of a full-size operand that has `required_boundaries`, else a minimal shape."""
        for stored in map(self._stored.__getitem__, operands):
            boundaries = _get_boundaries(stored.shape)
            if boundaries[-1] == math.prod(shape) and required_boundaries.issubset(boundaries):
                return stored.shape
        return tuple(end // start for start, end in pairwise(sorted({1, math.prod(shape), *required_boundaries})))

    def _get_logical(self, name: str) -> str:
        return self._reshape(name, self._shapes[name])

    def _reshape(self, name: str, shape: Shape) -> str:
        """Return the name of a tensor with the elements of the logical value `name` in `shape`."""
        stored = self._stored[name]
        if stored.shape == shape:
            return stored.name
        if (key := StoredTensor(stored.name, shape)) not in self._reshaped:
            target = self._add_constant([-1 if size % SYMBOLIC_BATCH_SIZE == 0 else size for size in shape])
            self._reshaped[key] = f"reshaped_{len(self._reshaped)}"
            self._nodes.append(helper.make_node("Reshape", [stored.name, target], [self._reshaped[key]]))
        return self._reshaped[key]

    def _add_constant(self, values: Sequence[int]) -> str:
        name = f"integers_{'_'.join(map(str, values))}"
        self._constants[name] = np.array(values, np.int64)
        return name

    def _add_node(self, node: NodeProto, inputs: Sequence[str], shapes: Iterable[Shape], **attributes: Any) -> None:
        outputs = [name and f"stored_{name}" for name in node.output]
        self._stored |= zip(node.output, map(StoredTensor, outputs, shapes, strict=True), strict=True)
        self._nodes.append(helper.make_node(node.op_type, inputs, outputs, **_get_attributes(node) | attributes))


def _measure_shapes(model: ModelProto) -> dict[str, Shape]:
    """Run `model` at batch sizes 1 and 2 to get every value's shape. Static inference leaves some unknown."""
    probe = copy.deepcopy(model)
    output_names = [name for node in probe.graph.node for name in node.output if name]
    probe.graph.ClearField("output")
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, output_names))
    session = open_session(probe.SerializeToString(), "cpu")

    def run_probe(batch_size: int) -> dict[str, Shape]:
        inputs = {item.name: np.ones((batch_size, *item.shape[1:]), np.float32) for item in session.get_inputs()}
        values = inputs | dict(zip(output_names, session.run(output_names, inputs), strict=True))
        return {name: array.shape for name, array in values.items()}

    single, double = run_probe(1), run_probe(2)
    return {
        name: tuple(a if a == b else a * SYMBOLIC_BATCH_SIZE for a, b in zip(shape, double[name], strict=True))
        for name, shape in single.items()
    }


def _get_attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _get_boundaries(shape: Shape) -> list[int]:
    return list(accumulate(shape, mul, initial=1))


def _squeeze(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _pad(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape
