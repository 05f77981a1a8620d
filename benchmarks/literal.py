"""The baseline: the paper's equations as written, with a matrix product for every pair of points."""

import copy

import torch
from torch.nn import functional

from handcue.models.networks.grouping import gather_rows, get_previous_frames
from handcue.models.networks.motion_layer import MotionLayer
from handcue.models.networks.point_lstm import PointLSTM, update_lstm


class LiteralLSTM(PointLSTM):
    def forward(self, points, features, state, moved):
        weight = torch.cat([self.from_points.weight, self.from_features.weight, self.from_hidden.weight], dim=1)
        previous_frames, (_, hidden, cell), outputs = get_previous_frames(state.points, points) - moved, state, []
        for x, f, previous_points in zip(points.unbind(1), features.unbind(1), previous_frames.unbind(1), strict=True):
            pairs = self.find_neighbours(x, previous_points)
            inputs = [
                x.unsqueeze(2) - gather_rows(previous_points, pairs),
                _repeat_for_pairs(f, pairs),
                gather_rows(hidden, pairs),
            ]
            gates = functional.linear(torch.cat(inputs, dim=-1), weight, self.from_features.bias).chunk(4, dim=-1)
            hidden, cell = (virtual.amax(2) for virtual in update_lstm(gates, gather_rows(cell, pairs)))
            outputs.append(hidden)
        return torch.stack(outputs, dim=1), state


class LiteralMotion(MotionLayer):
    def forward(self, centroids, cloud, state, moved):
        window_points, pairs = self.search_window(centroids.points, cloud.points, state.points, moved)
        offsets = gather_rows(window_points, pairs) - functional.pad(centroids.points, (0, 1)).unsqueeze(-2)
        neighbour_features = gather_rows(
            torch.cat(self.get_window(0 * cloud.features[:, 0], cloud.features), dim=2), pairs
        )
        joined = self.own(_repeat_for_pairs(centroids.features, pairs)) + self.neighbour(neighbour_features)
        return (self.offset(offsets).relu() * joined.relu()).amax(-2), state


def create_literal_network(network):
    """Return a copy of a network with the paper's trunk, for whole clips from a fresh state."""
    network = copy.deepcopy(network)
    for stage in network.trunk.stages:
        stage.__class__ = {PointLSTM: LiteralLSTM, MotionLayer: LiteralMotion}.get(type(stage), type(stage))
    return network


def _repeat_for_pairs(features, pairs):
    return features.unsqueeze(-2).expand(*pairs.shape, -1)
