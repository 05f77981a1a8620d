import pytest
import torch
from torch.testing import assert_close

from handcue.models.networks.architecture import ARCHITECTURE, NAMES, POSE_NAMES
from handcue.models.networks.clip_network import ClipNetwork
from handcue.models.networks.gesture_network import GestureNetwork
from handcue.models.training.recipe import RECIPES, load_recipe

OPTIONS = [
    *({"name": name} for name in NAMES),
    {"name": "pointlstm-early", "shared_states": True},
    {"name": "pointlstm-late", "grouping": "aligned", "sampling": "density"},
    {"name": "pose-traversal", "dimensions": 2, "layers": 3},
]


def create_small_architecture(options, **overrides):
    sizes = {"layout": "shrec22"} if options["name"] in POSE_NAMES else {"trunk": "paper", "points": 22, "k": 3}
    torch.manual_seed(0)
    return ARCHITECTURE.validate_python({"width": 8, "frame_width": 16} | sizes | options | overrides)


def generate_inputs():
    return torch.randn(2, 6, 22, 3) * 0.04, torch.rand(2, 6, 4) * 0.2 + 0.02


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@torch.no_grad()
def test_stepwise_outputs_match_whole_sequence(options):
    network = GestureNetwork(create_small_architecture(options), 5).eval()
    points, motion = generate_inputs()
    sequence_outputs, state = network(points, motion, network.initial_state(2))[0], network.initial_state(2)
    for t in range(6):
        step_outputs, state = network(points[:, t : t + 1], motion[:, t : t + 1], state)
        assert_close(step_outputs.classes[:, 0], sequence_outputs.classes[:, t])


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_clip_network_fits_two_clips_and_uses_every_parameter(options):
    network = ClipNetwork(create_small_architecture(options, clip_frames=6), 2)
    clips, optimizer = generate_inputs(), torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(15):
        optimizer.zero_grad()
        (loss := torch.nn.functional.cross_entropy(network(*clips), torch.tensor([0, 1]))).backward()
        optimizer.step()
    assert loss < 0.1
    assert [name for name, weights in network.named_parameters() if weights.grad is None] == []


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("baseline", 0.9),
        ("pointlstm-raw", 0.9),
        ("pointlstm-early", 1),
        ("pointlstm-middle", 1.2),
        ("pointlstm-late", 2.2),
    ],
)
def test_parameter_count_matches_paper_table_4(name, millions):
    network = ClipNetwork(load_recipe("paper", [f"architecture.name={name}"]).architecture, 28)
    assert sum(weights.numel() for weights in network.parameters()) == pytest.approx(millions * 1e6, rel=0.1)


def test_every_shipped_recipe_loads():
    assert {load_recipe(path.stem).kind for path in RECIPES.iterdir()} == {"points", "joints"}
