import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch.testing import assert_close

from handcue.models.export import bundle_export, torch_runtime
from handcue.models.export.bundle_export import export_bundle
from handcue.models.export.parity_check import ExportError, generate_random_inputs
from handcue.models.export.torch_runtime import HAS_TORCHSCRIPT, TorchRuntime, load_torch_runtime
from handcue.models.networks.architecture import ARCHITECTURE
from handcue.models.networks.gesture_network import GestureNetwork
from handcue.models.networks.loading import load_network
from handcue.streaming import InputError
from handcue.streaming.core.preprocessing_config import Preprocessing
from handcue.streaming.inference.bundle import ONNX_STEP, Bundle, list_shipped_bundles
from handcue.streaming.inference.onnx_batched_runtime import OnnxBatchedRuntime
from handcue.streaming.inference.onnx_runtime import OnnxRuntime, open_session
from handcue.streaming.inference.runtime import StepInput
from tests.support.processes import invoke_cli

STEP_COUNT = 20
# With the shipped bundles, these cover every type of layer.
UNTRAINED_ARCHITECTURES = {
    "raw": {"name": "pointlstm-raw", "grouping": "aligned", "sampling": "density", "points": 32, "width": 8, "k": 4},
    "lstm": {"name": "baseline-lstm", "points": 32, "width": 8},
}
requires_torchscript = pytest.mark.skipif(not HAS_TORCHSCRIPT, reason="TorchScript needs torch 2.15 or older")


def create_untrained_model(fields):
    """Return a network with non-trivial batch norm statistics, and its manifest."""
    torch.manual_seed(0)
    network = GestureNetwork(ARCHITECTURE.validate_python(fields), 28)
    for _ in range(30):
        network(torch.randn(2, 4, 32, 3) * 0.04, torch.rand(2, 4, 4) * 0.2, network.initial_state(2))
    manifest = Bundle.open("pss").manifest.model_copy(
        update={
            "architecture": network.architecture.model_dump(mode="json", exclude_none=True),
            "preprocessing": Preprocessing(points=32),
            "state_shapes": {name: tuple(tensor.shape) for name, tensor in network.initial_state(1).flatten().items()},
        }
    )
    return network, manifest


def run_steps(runtime, points_m, motion):
    """Return the class probabilities (T, classes) and end probabilities (T,) of one stream."""
    state, results = runtime.initial_state(), []
    for frame in zip(points_m.numpy(), motion.numpy(), strict=True):
        ((scores, state),) = runtime([StepInput(*frame, state)])
        results.append(scores)
    return np.stack([scores.classes.ravel() for scores in results]), np.float32([scores.ended for scores in results])


@torch.no_grad()
def assert_matches_network(runtime, bundle):
    points_m, motion = (tensor.flip(0) for tensor in generate_random_inputs(40, bundle.manifest.preprocessing.points))
    network = load_network(bundle)
    outputs, _ = network(points_m[None], motion[None], network.initial_state(1))
    expected = outputs.classes[0].softmax(-1).numpy(), outputs.ended[0].sigmoid().numpy()
    assert_close(run_steps(runtime, points_m, motion), expected, atol=1e-4, rtol=0)


@pytest.fixture(scope="module", params=[*list_shipped_bundles(), *UNTRAINED_ARCHITECTURES])
def bundle(request, tmp_path_factory):
    if request.param not in UNTRAINED_ARCHITECTURES:
        return Bundle.open(request.param)
    network, manifest = create_untrained_model(UNTRAINED_ARCHITECTURES[request.param])
    return export_bundle(network, manifest, tmp_path_factory.mktemp(request.param), pytorch_formats=False)


@pytest.fixture(scope="module")
def exported_bundle(tmp_path_factory):
    invoke_cli("export", "default", "--out", directory := tmp_path_factory.mktemp("exported"))
    return Bundle.open(directory)


def test_export_command_writes_complete_bundle(exported_bundle):
    expected = {
        "manifest.json",
        "step.onnx",
        "step.pt2",
        "weights.npz",
        "rehearsal.npz",
        *["step.pt"] * HAS_TORCHSCRIPT,
    }
    assert {path.name for path in exported_bundle.directory.iterdir()} == expected


def test_cuda_without_device_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="needs a CUDA device"):
        load_torch_runtime(Bundle.open("pss"), "cuda")


def test_onnx_step_matches_network(bundle):
    assert_matches_network(OnnxRuntime(bundle.directory / ONNX_STEP), bundle)


def test_torch_runtime_matches_network(bundle):
    assert_matches_network(load_torch_runtime(bundle), bundle)


def test_exported_program_matches_network(exported_bundle):
    step = torch.export.load(exported_bundle.directory / "step.pt2").module()
    assert_matches_network(TorchRuntime(step, exported_bundle.manifest), exported_bundle)


@pytest.mark.torchscript
@requires_torchscript
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_file_matches_network(exported_bundle):
    step = torch.jit.load(exported_bundle.directory / "step.pt")
    assert_matches_network(TorchRuntime(step, exported_bundle.manifest), exported_bundle)


def test_torchscript_error_names_last_supported_release(monkeypatch):
    monkeypatch.setattr(torch_runtime, "HAS_TORCHSCRIPT", False)
    with pytest.raises(InputError, match=r"torch 2\.15 or older.*--runtime torch"):
        load_torch_runtime(Bundle.open("pss"), torchscript=True)


@pytest.mark.torchscript
def test_exported_files_contain_no_source_paths(exported_bundle):
    contents = {ONNX_STEP: (exported_bundle.directory / ONNX_STEP).read_bytes()}
    for path in exported_bundle.directory.glob("step.pt*"):
        with zipfile.ZipFile(path) as archive:
            contents |= {f"{path.name}/{name}": archive.read(name) for name in archive.namelist()}
    source_paths = [str(Path(module.__file__).parent.parent).encode() for module in (torch, bundle_export)]
    assert len(contents) > 1
    assert [name for name, data in contents.items() if any(path in data for path in source_paths)] == []


@torch.no_grad()
def test_later_frames_never_change_earlier_outputs(bundle):
    network = load_network(bundle)
    inputs = [tensor[None] for tensor in generate_random_inputs(STEP_COUNT, bundle.manifest.preprocessing.points)]
    modified_inputs = [torch.cat([tensor[:, :12], -tensor[:, 12:]], dim=1) for tensor in inputs]
    outputs, modified_outputs = (network(*pair, network.initial_state(1))[0] for pair in (inputs, modified_inputs))
    for output, modified_output in zip(outputs, modified_outputs, strict=True):
        assert torch.equal(output[:, :12], modified_output[:, :12])
        assert not torch.allclose(output[:, 12], modified_output[:, 12])


def test_state_shapes_match_manifest(bundle):
    state_inputs = open_session(bundle.directory / ONNX_STEP, "cpu", batch=1).get_inputs()[2:]
    assert [tuple(item.shape) for item in state_inputs] == list(bundle.manifest.state_shapes.values())


@pytest.mark.torchscript
@requires_torchscript
@pytest.mark.parametrize("name", list_shipped_bundles())
def test_torchscript_runtime_matches_network(name):
    assert_matches_network(load_torch_runtime(Bundle.open(name), torchscript=True), Bundle.open(name))


@pytest.mark.parametrize("runtime_name", ["onnx", "torch"])
def test_batched_runtime_matches_single_stream_runtime(bundle, runtime_name):
    """Streams join, skip steps and are replaced between batches."""
    single, rng = OnnxRuntime(bundle.directory / ONNX_STEP), np.random.default_rng(0)
    batched = (
        OnnxBatchedRuntime(bundle.directory / ONNX_STEP, "cpu")
        if runtime_name == "onnx"
        else load_torch_runtime(bundle)
    )
    point_count = bundle.manifest.preprocessing.points
    states = [(single.initial_state(), batched.initial_state()) for _ in range(7)]
    for _ in range(STEP_COUNT):
        states[rng.integers(7)] = single.initial_state(), batched.initial_state()
        indices = rng.permutation(7)[: rng.integers(1, 8)]
        frames = [(rng.standard_normal((point_count, 3), "f") * 0.04, rng.random(4, "f") * 0.2 + 0.02) for _ in indices]
        results = [
            runtime([StepInput(*frame, states[index][side]) for frame, index in zip(frames, indices, strict=True)])
            for side, runtime in enumerate([single, batched])
        ]
        for index, (expected, single_state), (actual, batched_state) in zip(indices, *results, strict=True):
            assert_close((actual.classes, actual.ended), (expected.classes, expected.ended), atol=1e-4, rtol=0)
            states[index] = single_state, batched_state


@pytest.mark.parametrize("name", list_shipped_bundles())
def test_shipped_bundle_is_under_five_megabytes(name):
    assert sum(path.stat().st_size for path in Bundle.open(name).directory.iterdir()) <= 5_000_000


def test_onnx_mismatch_writes_nothing(tmp_path):
    source = Bundle.open("pss")
    network = load_network(source)
    # Centring over time reads future frames, which a single step cannot reproduce.
    network.head.register_forward_hook(lambda _module, _inputs, output: output - output.mean(1, keepdim=True))
    with pytest.raises(ExportError, match="differs from PyTorch"):
        export_bundle(network, source.manifest, tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()


def test_failed_pytorch_format_keeps_onnx_bundle(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(bundle_export, "WRITERS", {"step.pt2": lambda *_: torch.missing_function()})
    (tmp_path / "step.pt2").write_bytes(b"from an earlier export")
    source = Bundle.open("pss")
    export_bundle(load_network(source), source.manifest, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["manifest.json", "step.onnx", "weights.npz"]
    assert "step.pt2 was not written" in caplog.text


def test_onnx_step_has_no_view_nodes_except_reshape(exported_bundle):
    graph = onnx.load(exported_bundle.directory / ONNX_STEP).graph
    operators = Counter(node.op_type for node in graph.node)
    assert operators.keys().isdisjoint({"Squeeze", "Unsqueeze"})
    assert operators["TopK"] == 3


def test_exported_onnx_step_accepts_any_batch_size(exported_bundle):
    session = open_session(exported_bundle.directory / ONNX_STEP, "cpu")
    rng = np.random.default_rng(0)
    inputs = {item.name: rng.standard_normal((3, *item.shape[1:]), np.float32) / 20 for item in session.get_inputs()}
    last_row_outputs = session.run(None, {name: array[2:] for name, array in inputs.items()})
    assert_close([array[2:] for array in session.run(None, inputs)], last_row_outputs, atol=1e-4, rtol=0)
