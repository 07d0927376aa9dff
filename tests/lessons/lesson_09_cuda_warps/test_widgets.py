import itertools

import numpy as np
import pytest
import torch

from tests.answers import solution
from tritonlab import CudaKernel, cost
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options
from tritonlab.widgets.kit import markup
from tritonlab.widgets.lesson_09_cuda_warps.block import LOGITS, draw_block, draw_reuse
from tritonlab.widgets.lesson_09_cuda_warps.block_model import ROW, fold, row_sum, softmax_reductions
from tritonlab.widgets.lesson_09_cuda_warps.shuffles import draw_shuffles

FOLD = """
__global__ void fold(float* values) {{
    float value = values[threadIdx.x];
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_{}_sync(0xffffffff, value, offset);
    values[threadIdx.x] = value;
}}
"""


@pytest.mark.parametrize("shuffle", ["down", "xor"])
def test_the_model_folds_as_cuda_does(shuffle):
    kernel = CudaKernel("fold", FOLD.format(shuffle))

    def folded(values):
        kernel[1, 32](values)
        return values

    run = observe(folded, [torch.tensor(ROW[:32]).float()], Options())
    assert run.result.tolist() == fold(ROW[:32], shuffle)[-1].tolist()


def test_only_lane_0_has_the_sum_unless_the_shuffle_is_a_butterfly():
    total = ROW[:32].sum()
    assert np.flatnonzero(fold(ROW[:32], "down")[-1] == total).tolist() == [0]
    for step in range(6):
        assert f"made of {2**step} of the 32 values." in draw_shuffles("down", step, 0)
    assert f"Lane 0 holds {total}." in (html := draw_shuffles("down", 5, 0)) and "only lane 0 has it" in html
    assert "made of 31 of the 32 values, with some counted more than once" in draw_shuffles("down", 5, 1)
    assert f"Lane 31 holds {32 * ROW[31]}." in draw_shuffles("down", 5, 31)
    assert f"Lane 9 holds {total}." in (html := draw_shuffles("xor", 5, 9)) and "every lane has it" in html


@pytest.mark.parametrize(
    ("threads", "partials"), [(256, [64, 44, 32, 32, 32, 32, 32, 32]), (128, [96, 76, 64, 64])]
)
def test_a_block_has_a_partial_for_each_warp(threads, partials):
    block = row_sum(np.ones(300), threads, "none", slow=False)[-1].block
    assert (block.partials.tolist(), block.out) == (partials, 300)


def test_with_the_barrier_no_timing_matters():
    for threads, n, slow in itertools.product((128, 256), (100, 300, 420), (False, True)):
        ticks = row_sum(ROW[:n], threads, "none", slow)
        assert ticks[-1].block.out == ROW[:n].sum()
        (passed,) = (tick for tick in ticks if "barrier" in tick.steps)
        assert set(passed.steps) == {"barrier"} and not np.isnan(passed.block.partials).any()


@pytest.mark.parametrize("n", [100, 300, 420])
@pytest.mark.parametrize(
    ("threads", "bug", "slow", "says"),
    [
        (256, "none", True, "<b>Right.</b>"),
        (256, "no barrier", False, "Right, by luck."),
        (128, "no barrier", False, "Right, by luck."),
        (256, "no barrier", True, "read <code>partials[1]</code>, which nothing had written"),
        (128, "no barrier", True, "read <code>partials[1]</code>, which nothing had written"),
        (256, "barrier in warp 0", False, "warps that never come"),
        (256, "kWarps = 8", False, "Right, by luck."),
        (128, "kWarps = 8", False, "read <code>partials[4]</code>, <code>partials[5]</code>"),
    ],
)
def test_the_lessons_experiments_on_bugs(threads, n, bug, slow, says):
    assert says in draw_block(threads, n, bug, slow, tick=-1)


def test_a_tick_names_each_threads_columns_and_each_warps_step():
    html = draw_block(256, 300, "none", False, 4)
    assert "thread 43\nits columns: 43, 299" in html and 'thread 44\nits columns: 44"' in html
    assert (
        "Each of warps 0, 1 writes its partial. Each of warps 2, 3, 4, 5, 6, 7 waits at the barrier." in html
    )


@pytest.mark.parametrize(
    ("extra_barrier", "slow", "says"),
    [
        (False, False, "by luck"),
        (False, True, "<b>Wrong."),
        (True, False, "<b>Right."),
        (True, True, "<b>Right."),
    ],
)
def test_reused_scratch_needs_a_third_barrier(extra_barrier, slow, says):
    assert says in draw_reuse(extra_barrier, slow)
    block = softmax_reductions(LOGITS, extra_barrier, slow)[-1].block
    result = np.exp(LOGITS - block.tops[:, None]) / block.values
    truth = np.exp(LOGITS) / np.exp(LOGITS).sum()
    assert result.sum() == pytest.approx(1)
    assert (result[1] < truth[1] / 10).all() if "Wrong" in says else np.allclose(result, truth)


def test_the_softmax_reads_its_row_three_times_and_is_not_called_autotuned(define, monkeypatch):
    pages = []
    monkeypatch.setattr(markup, "present", lambda html, text: pages.append(html))
    cost(define(solution("cuda_softmax")).cuda_softmax, torch.ones(1, 256), 128)
    assert "3,072 (3.00×)" in pages[0]
    assert "autotuned" not in pages[0]
