"""Lesson 13's references outside their contracts."""

import pytest
import torch

import tritonlab
from kernels_ref.embedding_backward import embedding_backward
from kernels_ref.histogram import histogram
from kernels_ref.pack_rows import pack_rows
from kernels_ref.prefix_sum import prefix_sum
from kernels_ref.replay_turns import replay_turns
from kernels_ref.sum_of_squares import sum_of_squares

INTEGERS, DY = torch.ones(4, dtype=torch.int32), torch.ones(4, 3)


@pytest.mark.parametrize(
    ("reference", "args", "says"),
    [
        (replay_turns, (0, [1], [(1, "load")]), "no amount"),
        (replay_turns, (0, [1], [(0, "store")]), "before it has loaded"),
        (replay_turns, (0, [1], [(0, "swap")]), "load, store or atomic"),
        (histogram, (INTEGERS.long(), 3), "int32"),
        (histogram, (INTEGERS, 0), "n_bins"),
        (sum_of_squares, (DY,), "1-D"),
        (embedding_backward, (DY, INTEGERS, 2), "int64"),
        (embedding_backward, (DY, INTEGERS.long()[:3], 2), "one entry for each"),
        (pack_rows, (INTEGERS.new_ones(1, 4097),), "1 to 4096 columns"),
        (prefix_sum, (INTEGERS[::2],), "contiguous"),
    ],
)
def test_a_reference_refuses_what_its_contract_leaves_out(reference, args, says):
    with pytest.raises(ValueError, match=says):
        reference(*args)


def test_an_index_outside_the_table_adds_nowhere():
    device = tritonlab.setup()
    table = embedding_backward(DY.to(device), torch.tensor([-1, 1, 2, 1], device=device), 2)
    assert table.tolist() == [[0] * 3, [2] * 3]
