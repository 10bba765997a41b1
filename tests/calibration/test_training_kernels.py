"""The trainer's 8-bit products. Only training needs PyTorch, so without it this is skipped."""

import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("rows", [1, 7, 50])
def test_a_packed_product_is_added_and_is_near_the_exact_one(rows):
    from calibration.training.integers import DTYPE, Packed

    torch.manual_seed(0)
    weights, x, before = torch.randn(128, 256), torch.randn(rows, 256), 16 * torch.randn(rows, 128)
    found = Packed(weights).add_product(x.to(DTYPE), before.to(DTYPE).clone()).float()
    exact = x @ weights.T
    assert (found - before - exact).norm() < 0.03 * exact.norm()
