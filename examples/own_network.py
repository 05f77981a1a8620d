"""PointLSTM inside another PyTorch network: python examples/own_network.py

It learns the direction in which a synthetic point cloud rotates.
"""

import torch
from torch import nn

from handcue.models import PointLSTM


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(3, 16)
        self.lstm = PointLSTM(in_features=16, hidden_size=32, k=2)
        self.head = nn.Linear(32, 2)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        """Return the logits for `points` (batch, frames, points, 3), which may be in any order within a frame."""
        # To continue a stream, pass the returned state to the next call.
        hidden, _state = self.lstm(points, self.embed(points).relu())
        return self.head(hidden[:, -1].mean(1))


def generate_rotating_clouds(cloud_count: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(2, (cloud_count,))
    angles = 6.3 * torch.rand(cloud_count, 1, 8) + 0.15 * torch.arange(6)[:, None] * (2 * labels[:, None, None] - 1)
    return torch.stack([angles.cos(), angles.sin(), torch.rand(cloud_count, 1, 8).expand(-1, 6, -1)], dim=-1), labels


torch.manual_seed(0)
network = Classifier()
optimizer = torch.optim.Adam(network.parameters(), 0.02)
for _ in range(200):
    points, labels = generate_rotating_clouds(32)
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(points), labels).backward()
    optimizer.step()
points, labels = generate_rotating_clouds(500)
print(f"Accuracy: {(network(points).argmax(1) == labels).float().mean():.0%}")
