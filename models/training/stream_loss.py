"""The loss of a served model on a batch of streams."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from handcue.models.networks.gesture_network import Outputs
from handcue.models.training.targets import FALL_STEPS, MIN_ONSET_INTERVAL_STEPS, PULSE_STEPS, RISE_STEPS, Targets

PULSE_WEIGHT, CLASS_WEIGHT, UNIFORMITY_WEIGHT, TIMING_WEIGHT = 8.0, 0.5, 0.1, 0.3


def compute_stream_loss(
    outputs: Outputs, targets: Targets, variant_count: int, label_smoothing: float
) -> tuple[Tensor, Tensor]:
    """Return the loss, and the class accuracy just after gestures end. `targets` holds collated tensors."""
    classes, class_weights, has_variant, ended, idle, *_, pulse_labels, ago_s = map(torch.as_tensor, targets)
    class_logits = outputs.classes.float()
    label_logits = torch.unflatten(class_logits, -1, (-1, variant_count)).logsumexp(-1)
    cross_entropy = partial(functional.cross_entropy, reduction="none", label_smoothing=label_smoothing)
    class_losses = cross_entropy(label_logits.mT, classes // variant_count)
    class_losses = class_losses + cross_entropy(class_logits.mT, classes) * has_variant
    # Between gestures the classes should be uniform, so that a confident class is itself evidence of a gesture.
    uniformity_losses = -class_logits.log_softmax(-1).mean(-1) - math.log(class_logits.shape[-1])
    timing_losses = functional.smooth_l1_loss(outputs.ago_s.float(), ago_s, reduction="none", beta=0.2).sum(-1)
    timing_weights = (pulse_labels >= 0) * (outputs.ended.detach().sigmoid() + 0.05)
    loss = (
        PULSE_WEIGHT * compute_pulse_loss(outputs.ended.float(), label_logits, targets)
        + CLASS_WEIGHT * _compute_weighted_mean(class_losses, class_weights)
        + UNIFORMITY_WEIGHT * _compute_weighted_mean(uniformity_losses, idle)
        + TIMING_WEIGHT * _compute_weighted_mean(timing_losses, timing_weights)
    )
    is_correct = label_logits.argmax(-1) == classes // variant_count
    return loss, _compute_weighted_mean(is_correct.float(), ended)


def compute_pulse_loss(ended_logits: Tensor, label_logits: Tensor, targets: Targets) -> Tensor:
    """Return the negative log likelihood, for each step, of one pulse for each gesture and none elsewhere.

    `ended_logits` is (B, T) and `label_logits` is (B, T, labels). The likelihood sums over each pulse's onsets.
    """
    is_scored, groups, log_priors, pulse_labels = map(
        torch.as_tensor, (targets.is_scored, targets.onset_groups, targets.onset_log_priors, targets.pulse_labels)
    )
    low_losses = functional.softplus(ended_logits) * is_scored
    label_log_probabilities = label_logits.log_softmax(-1).gather(-1, pulse_labels.clamp(min=0).unsqueeze(-1))
    high_losses = functional.softplus(-ended_logits) - label_log_probabilities.squeeze(-1)
    # A pulse at an onset replaces the loss of being low around it by the loss of being high with the right label.
    gains = _sum_windows(low_losses, RISE_STEPS, PULSE_STEPS + FALL_STEPS) - _sum_windows(high_losses, 0, PULSE_STEPS)
    group_count = groups.shape[1] // MIN_ONSET_INTERVAL_STEPS + 1
    is_member = groups.unsqueeze(1) == torch.arange(1, group_count + 1, device=groups.device).unsqueeze(-1)
    priors = torch.where(is_member, log_priors.unsqueeze(1), -1e4).log_softmax(-1)
    gesture_gains = (gains.unsqueeze(1) + priors).logsumexp(-1) * is_member.any(-1)
    return (low_losses.sum() - gesture_gains.sum()) / low_losses.numel()


def _sum_windows(values: Tensor, before: int, length: int) -> Tensor:
    """Return the sum of `values` (B, T) over the steps from t - `before` to t + `length` - 1, for each step t."""
    return functional.pad(values, (before, length - 1)).unfold(1, before + length, 1).sum(-1)


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
