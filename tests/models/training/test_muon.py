import pytest
import torch
from torch.testing import assert_close

from handcue.models.training.muon import Muon, orthogonalize_matrix


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_orthogonalization_keeps_singular_vectors_and_equalizes_singular_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * 100
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    diagonal = left.T @ orthogonalize_matrix(matrix) @ right.T
    assert_close(diagonal, diagonal.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < diagonal.diag().min() <= diagonal.diag().max() < 1.3


def test_steps_match_torch_muon_within_bfloat16_precision():
    torch.manual_seed(0)
    initial, gradients = torch.randn(16, 24), torch.randn(5, 16, 24)
    actual, expected = initial.clone(), initial.clone()
    optimizers = Muon([actual], 0.01, 0.1), torch.optim.Muon([expected], 0.01, 0.1, adjust_lr_fn="match_rms_adamw")
    for gradient in gradients:
        actual.grad, expected.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (actual - expected).norm() < 0.03 * (expected - initial).norm()


def test_zero_gradient_applies_only_weight_decay():
    matrix = torch.ones(4, 4)
    matrix.grad = torch.zeros(4, 4)
    Muon([matrix], 0.1, 0.5).step()
    assert_close(matrix, torch.full((4, 4), 0.95))
