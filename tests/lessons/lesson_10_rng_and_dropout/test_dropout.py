"""Lesson 10 beyond the checker's cases: what the references refuse, huge tensors, and the lesson's claims."""

import math

import nbformat
import numpy as np
import pytest
import torch

from tests.answers import IMPORTS, ROOT, solution
from tritonlab.checking.judge import in_process, judge
from tritonlab.exercises import find_exercise
from tritonlab.exercises.common.dropout import ZERO_SEED
from tritonlab.exercises.lesson_10_rng_and_dropout.dropout_fast import four_words
from tritonlab.layout import Course
from tritonlab.references import load_reference
from tritonlab.runtime import machine, philox, routing

COURSE = Course(ROOT)
STREAMS = {"dropout": philox.rand, "dropout_fast": four_words}
both_dropouts = pytest.mark.parametrize("name", STREAMS)


def reference(name):
    routing.install()
    return load_reference(COURSE, find_exercise(name))


def cell(cell_id):
    cells = nbformat.read(COURSE.notebook(COURSE.source, "10-rng-and-dropout"), 4).cells
    return next(cell.source for cell in cells if cell.id == cell_id)


@both_dropouts
@pytest.mark.parametrize(
    ("x", "p", "seed", "says"),
    [
        *((torch.ones(4), p, 0, "p must be") for p in (-0.1, 1, 1.5, math.nan, math.inf, "0.5")),
        *((torch.ones(4), 0.5, seed, "seed must be") for seed in (-1, 2**63, 1.0, True, None)),
        (torch.ones(2, 3).T, 0.5, 0, "contiguous"),
        (torch.ones(4, dtype=torch.float64), 0.5, 0, "float32, float16 or bfloat16"),
    ],
)
def test_dropout_refuses(name, x, p, seed, says):
    with pytest.raises(ValueError, match=says):
        reference(name)(x, p, seed)


@pytest.mark.parametrize(
    ("name", "args", "says"),
    [
        ("dither", (torch.ones(4), 0), "2-D"),
        ("dither", (torch.ones(2, 4).half(), 0), "float32"),
        ("dither", (torch.ones(2, 4)[:, :3], 0), "contiguous"),
        ("dither", (torch.ones(2, 4), -1), "seed"),
        ("philox_round", ((1, 2, 3), (4, 5)), "counter"),
        ("philox_round", ((1, 2, 3, 4), (2**32, 5)), "key"),
    ],
)
def test_the_other_references_refuse(name, args, says):
    with pytest.raises(ValueError, match=says):
        reference(name)(*args)


@both_dropouts
def test_the_ends_of_p(name):
    x = torch.ones(32, device=machine.device())
    dropped = (reference(name)(x, 0, ZERO_SEED) == 0).nonzero().item()
    assert dropped == {"dropout": 6, "dropout_fast": 24}[name]
    # This p is below 1, but is 1 as a float32.
    assert reference(name)(x, 1 - 1e-12, 42).tolist() == [0] * 32


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
@both_dropouts
@pytest.mark.parametrize("power", [31, 32])
def test_dropout_stays_right_past_32_bit_offsets(name, power):
    n, seed = 2**power + 4099, 2**40 + 5
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 4 * n + 2**30:
        pytest.skip("not enough GPU memory")
    x = torch.ones(n, dtype=torch.float16, device="cuda")
    windows = [slice(max(0, edge - 4099), edge + 4099) for edge in (0, 2**31, 2**power)]
    for window in windows:
        x[window] = torch.from_numpy(np.arange(window.start, window.stop) % 251 + 1).to(x)
    out = reference(name)(x, 0.5, seed)
    for window in windows:
        keep = torch.from_numpy(STREAMS[name](seed, np.arange(window.start, window.stop)) > 0.5)
        assert torch.equal(out[window].cpu(), 2 * x[window].cpu() * keep)


@pytest.mark.parametrize(("name", "other"), [("dropout", "dropout_fast"), ("dropout_fast", "dropout")])
def test_one_dropout_earns_nothing_as_the_other(name, other):
    assert judge(find_exercise(name), in_process(reference(other))).score == 0


def test_the_unchanged_bugs_earn_nothing(define):
    module = define(IMPORTS + cell("buggy-dither").partition("\nblank =")[0])
    assert judge(find_exercise("dither"), in_process(module.buggy_dither)).score == 0


def test_dropping_everything_passes_the_classic_test_and_earns_nothing(define):
    routing.install()
    classic, lazy = cell("classic-run").partition("\nif check")[0], cell("drop-everything")
    module = define(f"{solution('dropout')}device = '{machine.device()}'\n{classic}\n{lazy}")
    assert module.run(n=4096, p=0.5, seed=123) is True
    assert module.run(function=module.drop_everything) is True
    assert judge(find_exercise("dropout"), in_process(module.drop_everything)).score == 0


def test_ten_of_the_notebooks_rounds_are_tl_rand(define):
    module = define(solution("philox_round") + cell("against-tl-rand").partition("\nif check")[0])
    for seed, offset in [(42, 0), (ZERO_SEED, 6), (2**63 - 1, 2**40 + 3)]:
        assert module.python_rand(seed, offset) == philox.rand(seed, [offset]).item()
