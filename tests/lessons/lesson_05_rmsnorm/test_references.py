import pytest
import torch

from kernels_ref.add_and_rmsnorm import add_and_rmsnorm
from kernels_ref.inverse_rms import inverse_rms
from kernels_ref.residual_rmsnorm import residual_rmsnorm
from kernels_ref.rmsnorm_row import rmsnorm_row

X, WEIGHT = torch.ones(2, 3), torch.ones(3)


@pytest.mark.parametrize(
    ("reference", "args", "says"),
    [
        (rmsnorm_row, ([1.0], [1.0, 2.0], 1e-6), "weight must have 1 values"),
        (inverse_rms, (torch.ones(2, 6)[:, :3], 1e-6), "x must be contiguous"),
        (inverse_rms, (X, 0.0), "eps must be"),
        (residual_rmsnorm, (X, X, WEIGHT, float("nan")), "eps must be"),
        (residual_rmsnorm, (X, X[:1], WEIGHT, 1e-6), "residual must have shape"),
        (residual_rmsnorm, (X, X, WEIGHT[:2], 1e-6), "weight must have shape"),
        (residual_rmsnorm, (X, X, WEIGHT.half(), 1e-6), "weight must be torch.float32"),
        (residual_rmsnorm, (X, WEIGHT.expand(2, 3), WEIGHT, 1e-6), "residual must be contiguous"),
        (add_and_rmsnorm, (X, X, WEIGHT, 1e-6), "x must be float16"),
    ],
)
def test_a_reference_refuses_what_its_contract_leaves_out(reference, args, says):
    with pytest.raises(ValueError, match=says):
        reference(*args)
