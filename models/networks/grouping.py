"""Nearest-neighbour search, and the gathers and pooling that use its indices."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def find_nearest(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """Return the indices (..., M, k) of the `k` points (..., N, 3) that are nearest to each query (..., M, 3)."""
    # -|q - p|^2 / 2 without |q|^2, which is constant for one query.
    points = points.detach()
    with torch.autocast(points.device.type, enabled=False):
        similarity = queries.detach() @ points.mT - 0.5 * (points * points).sum(-1).unsqueeze(-2)
    return similarity.topk(k, sorted=False).indices


def gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """Return the rows (..., M, k, C) of `values` (..., N, C) at `indices` (..., M, k)."""
    frame_indices = indices.flatten(0, -3)
    row_offsets = torch.arange(frame_indices.shape[0], device=indices.device).view(-1, 1, 1) * values.shape[-2]
    rows = values.flatten(0, -2).index_select(0, (frame_indices + row_offsets).flatten())
    return rows.view(*indices.shape, values.shape[-1])


def pool_max(values: Tensor) -> Tensor:
    """Return the maximum (..., C) of `values` (..., N, C)."""
    if not values.requires_grad:
        return values.amax(-2)
    return values.gather(-2, _compute_argmax(values).unsqueeze(-2)).squeeze(-2)


def gather_max(neighbours: Tensor, *values: Tensor, combine: Callable[..., Tensor] = lambda rows: rows) -> Tensor:
    """Return the maximum (..., M, C) over `neighbours` (..., M, k) of `combine`, which receives each of `values`
    (..., N, C) gathered to (..., M, k, C). The backward pass covers only the maxima, so it is k times smaller."""
    with torch.no_grad():
        pairs = combine(*(gather_rows(rows, neighbours) for rows in values))
    if not (torch.is_grad_enabled() and any(rows.requires_grad for rows in values)):
        return pairs.amax(-2)
    max_indices = neighbours.gather(-1, _compute_argmax(pairs))
    return combine(*(rows.gather(-2, max_indices).unsqueeze(-2) for rows in values)).squeeze(-2)


def subtract_centroid(points: Tensor) -> Tensor:
    """Eq. 7: aligned grouping searches between two frames (..., N, 3) that are both centred."""
    return points - points.mean(-2, keepdim=True)


def find_sparsest(points: Tensor, count: int, k: int) -> Tensor:
    """Eq. 8 with a Gaussian weight: return the indices (..., count, 1) of the points (..., N, 3) of lowest density."""
    squared_distances = (points.unsqueeze(-2) - points.unsqueeze(-3)).square().sum(-1)
    squared_radii = squared_distances.topk(k + 1, largest=False).values[..., -1:] + 1e-9
    density = (-squared_distances / squared_radii).exp().sum(-1, keepdim=True) / squared_radii**1.5
    return density.topk(count, dim=-2, largest=False).indices


def get_previous_frames(previous: Tensor, frames: Tensor) -> Tensor:
    """Return frame t - 1 for each of `frames` (B, T, ...). `previous` (B, ...) is the frame before the first."""
    if frames.shape[1] == 1:
        return previous.unsqueeze(1)
    return torch.cat([previous.unsqueeze(1), frames[:, :-1]], dim=1)


def get_next_frames(frames: Tensor) -> Tensor:
    """Return frame t + 1 for each of `frames` (B, T, ...), with the last frame repeated."""
    return torch.cat([frames[:, 1:], frames[:, -1:]], dim=1)


def _compute_argmax(values: Tensor) -> Tensor:
    """Return `values.argmax(-2)` by channels-last pooling, which is several times faster on a CPU."""
    image = values.detach().flatten(0, -3).unsqueeze(1).permute(0, 3, 1, 2)
    indices: Tensor = functional.max_pool2d(image, (1, values.shape[-2]), return_indices=True)[1]
    return indices.view(*values.shape[:-2], -1)
