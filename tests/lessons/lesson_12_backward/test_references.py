"""What lesson 12's cases do not show: that its formulas are gradients, and how its references behave beyond them."""

import numpy as np
import pytest
import torch

import tritonlab
from kernels_ref.dropout import dropout
from kernels_ref.dropout_backward import dropout_backward
from kernels_ref.rmsnorm_backward import FEWEST_ROWS, TILE_ROWS, rmsnorm_backward
from kernels_ref.scaling_backward import scaling_backward
from kernels_ref.softmax_backward import softmax_backward
from kernels_ref.swiglu_backward import swiglu_backward
from kernels_ref.trainable_swiglu import trainable_swiglu
from tritonlab.exercises import find_exercise
from tritonlab.exercises.lesson_12_backward.cases import BROADCASTS, upstream
from tritonlab.exercises.lesson_12_backward.gradients import by_autograd

every_layout = pytest.mark.parametrize("layout", ["contiguous", "transposed", "sliced", *BROADCASTS])


def draw(layout="contiguous", seed=0, m=5):
    return upstream(m, 3, torch.float64, layout).draw(np.random.default_rng(seed))


@every_layout
def test_the_softmax_spec_is_autograds_gradient(layout):
    x, dy = draw(seed=1), draw(layout)
    (expected,) = by_autograd(lambda x: x.softmax(1), dy, x)
    torch.testing.assert_close(find_exercise("softmax_backward").spec(x.softmax(1), dy), expected)


@every_layout
def test_the_dropout_spec_is_the_gradient_of_lesson_10s(layout):
    x, dy = draw(seed=1), draw(layout)
    (expected,) = by_autograd(lambda x: find_exercise("dropout").spec(x, 0.3, 42), dy, x)
    torch.testing.assert_close(find_exercise("dropout_backward").spec(dy, 0.3, 42), expected)


def test_dropouts_two_kernels_draw_one_mask():
    ones = torch.ones(5, 3, device=tritonlab.setup())
    assert torch.equal(dropout_backward(ones[:1, :1].expand(5, 3), 0.3, 42), dropout(ones, 0.3, 42))


def test_more_partials_than_one_tile_are_all_added():
    m, device = FEWEST_ROWS * TILE_ROWS + 3, tritonlab.setup()
    x, residual, dy = (draw(seed=seed, m=m) for seed in range(3))
    _, expected = find_exercise("rmsnorm_backward").spec(x, residual, x[0], 1e-6, dy)
    x, residual, dy = (tensor.float().to(device) for tensor in (x, residual, dy))
    _, dweight = rmsnorm_backward(x, residual, x[0], 1e-6, dy)
    torch.testing.assert_close(dweight.cpu().double(), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("needs", [(True, True), (True, False), (False, True)])
def test_swiglu_trains_whichever_inputs_ask_for_a_gradient(needs):
    device, exact = tritonlab.setup(), [draw(seed=seed) for seed in range(3)]
    _, *expected = find_exercise("trainable_swiglu").spec(*exact)
    *inputs, dy = (tensor.float().to(device) for tensor in exact)
    trainable_swiglu(*map(torch.Tensor.requires_grad_, inputs, needs)).backward(dy)
    for tensor, needed, gradient in zip(inputs, needs, expected, strict=True):
        torch.testing.assert_close(tensor.grad, gradient.float().to(device) if needed else None)


X = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("function", "args", "says"),
    [
        (scaling_backward, ([[1.0]], [1.0], [1.0], [[1.0, 2.0]]), "dy must have 1 rows of 1"),
        (softmax_backward, (X, X.T), r"dy must have shape \(2, 3\)"),
        (softmax_backward, (X[:, :2], X[:, :2]), "y must be contiguous"),
        (dropout_backward, (X, 1.0, 0), "p must be"),
        (dropout_backward, (X[0], 0.5, 0), "must be 2-D"),
        (rmsnorm_backward, (X, X, X[0], 1e-6, X.half()), "one dtype"),
        (swiglu_backward, (X, X[:1], X), "up must have shape"),
    ],
)
def test_a_reference_refuses_what_its_contract_leaves_out(function, args, says):
    with pytest.raises(ValueError, match=says):
        function(*args)
