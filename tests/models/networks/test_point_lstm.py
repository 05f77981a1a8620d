"""The split-weight layers against the paper's equations, written out pair by pair on torch.nn.LSTMCell."""

import pytest
import torch
from torch.testing import assert_close

from handcue.models.networks.grouping import find_sparsest
from handcue.models.networks.motion_layer import Cloud, MotionLayer
from handcue.models.networks.point_lstm import PointLSTM, PointLSTMPSS
from handcue.models.networks.set_abstraction import InterFrame, IntraFrame

FRAMES, POINTS, FEATURES, HIDDEN = 4, 7, 5, 6


@pytest.fixture
def cloud():
    torch.manual_seed(0)
    return torch.randn(2, FRAMES, POINTS, 3), torch.randn(2, FRAMES, POINTS, FEATURES, requires_grad=True)


def create_reference_cell(layer):
    cell = torch.nn.LSTMCell(3 + FEATURES, HIDDEN)
    cell.weight_ih.data = torch.cat([layer.from_points.weight, layer.from_features.weight], dim=1).data
    cell.weight_hh.data = layer.from_hidden.weight.data
    cell.bias_ih.data, cell.bias_hh.data = layer.from_features.bias.data, torch.zeros(4 * HIDDEN)
    return cell


def assert_close_with_gradient(actual, expected, features):
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(y.square().sum(), features)[0] for y in (actual, expected)))


@pytest.mark.parametrize("k", [1, 3, POINTS])
def test_point_lstm_matches_equations_3_and_4(cloud, k):
    layer = PointLSTM(FEATURES, HIDDEN, k)
    lstm, expected = create_reference_cell(layer), []
    for points, features in zip(*cloud, strict=True):
        previous, h, c = torch.zeros(POINTS, 3), torch.zeros(POINTS, HIDDEN), torch.zeros(POINTS, HIDDEN)
        for x, f in zip(points, features, strict=True):
            states = []
            for i in range(POINTS):
                neighbours = (previous - x[i]).norm(dim=1).argsort()[:k]
                pairs = [lstm(torch.cat([x[i] - previous[j], f[i]]), (h[j], c[j])) for j in neighbours]
                states.append([torch.stack(virtual).amax(0) for virtual in zip(*pairs, strict=True)])
            h, c = map(torch.stack, zip(*states, strict=True))
            previous = x
            expected.append(h)

    actual, state = layer(*cloud, layer.initial_state(2, POINTS))
    assert_close_with_gradient(actual.flatten(0, 1), torch.stack(expected), cloud[1])
    assert_close(state.cell[-1], c)
    with torch.no_grad():
        assert_close(layer(*cloud, layer.initial_state(2, POINTS))[0], actual)


def test_shared_states_match_equations_5_and_6(cloud):
    layer = PointLSTMPSS(FEATURES, HIDDEN)
    lstm, expected = create_reference_cell(layer), []
    for points, features in zip(*cloud, strict=True):
        h = c = torch.zeros(HIDDEN)
        for x, f in zip(points, features, strict=True):
            virtual = [lstm(torch.cat([x[i], f[i]]), (h, c)) for i in range(POINTS)]
            virtual_h, virtual_c = map(torch.stack, zip(*virtual, strict=True))
            h, c = virtual_h.mean(0), virtual_c.mean(0)
            expected.append(virtual_h)

    actual, state = layer(*cloud, layer.initial_state(2, POINTS))
    assert_close_with_gradient(actual.flatten(0, 1), torch.stack(expected), cloud[1])
    assert_close((state.hidden[-1], state.cell[-1]), (h, c))


@pytest.mark.parametrize(("layer_type", "lag"), [(IntraFrame, 0), (InterFrame, 1)])
def test_set_abstraction_matches_maximum_over_pairs(cloud, layer_type, lag):
    points, features = cloud
    layer = layer_type(FEATURES, HIDDEN, centroids=4, k=3).eval()
    actual = layer(points, features, layer.initial_state(2, POINTS))[0] if lag else layer(points, features)

    weight = torch.cat([layer.own.weight, layer.neighbour.weight], dim=1)
    inputs, expected = torch.cat([points, features], dim=-1)[1], []
    for current in inputs[2, :4]:
        others = inputs[2 - lag]
        neighbours = (others[:, :3] - current[:3]).norm(dim=1).argsort()[:3]
        expected.append(
            layer.norm(torch.stack([weight @ torch.cat([current, others[j]]) for j in neighbours])).relu().amax(0)
        )
    assert_close_with_gradient(actual[1, 2], torch.stack(expected), features)


@pytest.mark.parametrize("look_ahead", [False, True])
def test_motion_layer_matches_maximum_of_products(cloud, look_ahead):
    (points, features), moved = cloud, torch.randn(2, FRAMES, 1, 3) * 0.3
    layer = MotionLayer(FEATURES, HIDDEN, 5, look_ahead)
    inputs = Cloud(points[:, :, :4], features[:, :, :4]), Cloud(*cloud), layer.initial_state(2, POINTS), moved
    layer(*inputs)  # Updates the batch norm statistics.
    actual, _ = layer.eval()(*inputs)

    positions, expected = (points + moved.cumsum(1))[1], []
    window = [(t, j) for t in (1, 2, 3)[: 2 + look_ahead] for j in range(POINTS)]
    for x, f in zip(positions[2, :4], features[1, 2], strict=False):
        pairs = sorted(window, key=lambda pair, x=x: (positions[pair] - x).norm())[:5]
        offsets = torch.stack([torch.cat([positions[t, j] - x, torch.tensor([t - 2])]) for t, j in pairs])
        joined = layer.own(f[None]) + layer.neighbour(torch.stack([features[1, t, j] for t, j in pairs]))
        expected.append((layer.offset(offsets).relu() * joined.relu()).amax(0))
    assert_close_with_gradient(actual[1, 2], torch.stack(expected), features)


def test_only_aligned_grouping_is_translation_invariant(cloud):
    previous = cloud[0][:, 0]
    now, current = previous + torch.tensor([3.0, 0, 0]), torch.arange(POINTS).expand(2, -1)
    direct, aligned = (PointLSTM(1, 1, k=1, aligned=aligned).find_neighbours for aligned in (False, True))
    assert torch.equal(aligned(now, previous)[..., 0], current)
    assert torch.equal(direct(now, previous)[..., 0], torch.cdist(now, previous).argmin(-1))
    assert not torch.equal(direct(now, previous)[..., 0], current)
    assert torch.equal(direct(previous, previous)[..., 0], current)


def test_centred_frames_with_displacement_match_uncentred_frames(cloud):
    (points, features), moved = cloud, torch.randn(2, FRAMES, 1, 3)
    moved[:, 0] = 0
    layer = PointLSTM(FEATURES, HIDDEN, k=3)
    assert_close(layer(points, features, moved=moved)[0], layer(points + moved.cumsum(1), features)[0])


def test_density_sampling_matches_equation_8(cloud):
    points = cloud[0][0, 0]
    distances = torch.cdist(points, points)
    radii = distances.sort().values[:, 2]
    density = torch.stack(
        [(-((row / r) ** 2)).exp().sum() / (POINTS * r**3) for row, r in zip(distances, radii, strict=True)]
    )
    assert find_sparsest(points, 3, k=2).flatten().tolist() == density.argsort()[:3].tolist()


@pytest.mark.parametrize("layer_type", [PointLSTM, PointLSTMPSS])
def test_detached_state_allows_second_backward_pass(cloud, layer_type):
    layer = layer_type(FEATURES, HIDDEN)
    outputs, state = layer(*cloud)
    outputs.sum().backward()
    next_outputs, _ = layer(*cloud, state.detach())
    next_outputs.sum().backward()
    assert_close(next_outputs, layer(*cloud, state)[0])


@pytest.mark.parametrize("layer_type", [PointLSTM, PointLSTMPSS])
@pytest.mark.parametrize(
    ("points_shape", "features_shape", "state_batch_size", "message"),
    [
        ((2, 7, 3), (2, 7, 5), 2, r"points must have shape \(batch, frames, points, 3\); got \(2, 7, 3\)"),
        ((2, 0, 7, 3), (2, 0, 7, 5), 2, "points must have shape"),
        ((2, 4, 7, 3), (2, 4, 7, 9), 2, r"features must have shape \(2, 4, 7, 5\); got \(2, 4, 7, 9\)"),
        ((2, 4, 7, 3), (2, 4, 7, 5), 1, r"state\.\w+ must have shape \(2, "),
    ],
)
def test_wrong_shape_error_names_argument(layer_type, points_shape, features_shape, state_batch_size, message):
    layer = layer_type(FEATURES, HIDDEN)
    with pytest.raises(ValueError, match=message):
        layer(torch.zeros(points_shape), torch.zeros(features_shape), layer.initial_state(state_batch_size, POINTS))
