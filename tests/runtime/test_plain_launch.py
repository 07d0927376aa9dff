"""A launch outside any check raises where a check would report."""

import sys
import traceback
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
import triton
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure

from tritonlab import CudaKernel
from tritonlab.runtime import errors, pace, plain_launch, routing
from tritonlab.runtime.session import Options

SOURCE = """
@triton.jit
def kernel(x_ptr, out_ptr, n):
    pid, i = tl.program_id(0), tl.arange(0, 8)
    x = tl.load(x_ptr + i, mask=i < n)
    {}

def run(x, **options):
    out = x.new_zeros(8)
    kernel[(2,)](x, out, len(x), **options)
    return out
"""
X = -torch.arange(1.0, 6)


@pytest.fixture
def launch(define):
    routing.install()
    return lambda line, **options: define(SOURCE.format(line)).run(X, **options)


@pytest.mark.parametrize(
    ("line", "kind", "at"),
    [
        ("tl.store(out_ptr, pid)", errors.RaceError, "tl.store"),
        ("tl.store(out_ptr + pid, tl.max(x))", errors.UndefinedValueError, "tl.load"),
        ("tl.store(out_ptr + pid, tl.min(x))", errors.UndefinedValueError, "tl.load"),
        ("tl.store(out_ptr + pid * 8 + i, 0.0)", errors.OutOfBoundsError, "tl.store"),
        ("tl.store(out_ptr, tl.arange(0, 3))", CompilationError, "tl.store"),
        ("tl.static_assert(False)", CompileTimeAssertionFailure, "tl.static_assert"),
    ],
)
def test_a_fault_is_raised_from_the_users_line(launch, line, kind, at):
    with pytest.raises(kind) as caught:
        launch(line)
    frames = traceback.extract_tb(caught.tb)
    assert at in frames[-1].line
    assert not any("/tritonlab/runtime/" in frame.filename for frame in frames)
    assert "".join(traceback.format_exception(caught.value)).count("Traceback") == 1


def test_too_many_warps_are_tritons_own_error(launch):
    with pytest.raises(triton.OutOfResources, match="2,048 threads") as caught:
        launch("pass", num_warps=64)
    assert caught.value.site.code.startswith("kernel[")


def test_looking_for_faults_leaves_no_trace(launch, capsys):
    out = launch("print('here', pid); tl.atomic_add(out_ptr + i, x, mask=i < n)")
    assert out.tolist() == [-2, -4, -6, -8, -10, 0, 0, 0]
    assert capsys.readouterr().out.count("here") == 2


def test_only_a_notebooks_race_on_one_element_is_printed_and_not_raised(define, monkeypatch, capsys):
    routing.install()
    count = define("""
        @triton.jit
        def count(total_ptr):
            tl.store(total_ptr, tl.load(total_ptr) + 2)
    """).count
    with pytest.raises(errors.RaceError):
        count[(3,)](torch.zeros(1))
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))
    count[(3,)](total := torch.zeros(1))
    assert total.item() == 6
    assert "total_ptr" in capsys.readouterr().out
    with pytest.raises(errors.RaceError):
        count[(3,)](torch.zeros(2))


def test_cuda_blocks_race_too():
    kernel = CudaKernel("k", "__global__ void k(float* out) { out[threadIdx.x] = blockIdx.x; }")
    with pytest.raises(errors.RaceError, match="Two blocks write one element"):
        kernel[2, 4](torch.zeros(4))


def test_an_autotuner_keeps_its_choice_and_makes_no_second_trial(define):
    routing.install()
    module = define("""
        @triton.autotune(
            [triton.Config({"BLOCK": size}) for size in (8, 16, 32)], key=["key"],
            prune_configs_by={"early_config_prune": lambda configs, args, **_: configs[args["first"]:]},
        )
        @triton.jit
        def kernel(out_ptr, first, key, BLOCK: tl.constexpr):
            tl.atomic_add(out_ptr, BLOCK)
        """)
    totals = torch.zeros(3, dtype=torch.int32)
    for index, (first, key) in enumerate([(0, 2), (1, 2), (1, 3)]):
        module.kernel[(1,)](totals[index:], first, key)
    assert totals.tolist() == [2 * 8, 8, 2 * 16]


@pytest.mark.parametrize(("last", "is_a_race"), [("pid", False), ("pid - 1", True)])
def test_a_large_launch_in_place_is_searched_for_races_to_its_end(define, last, is_a_race):
    routing.install()
    kernel = define(f"""
        @triton.jit
        def kernel(x_ptr):
            pid, i = tl.program_id(0), tl.arange(0, 8192)
            tl.store(x_ptr + pid * 8192 + i, tl.load(x_ptr + tl.where(pid == 20, {last}, pid) * 8192 + i) + 1)
        """).kernel
    with pytest.raises(errors.RaceError) if is_a_race else nullcontext():
        kernel[(21,)](x := torch.zeros(21 * 8192))
        assert x.min() == x.max() == 1


def test_a_masked_lane_is_found_after_loads_are_no_longer_recorded(launch, monkeypatch):
    monkeypatch.setattr(plain_launch, "_OPTIONS", Options(forgets_loads_after=0))
    with pytest.raises(errors.UndefinedValueError):
        launch("tl.store(out_ptr + pid, tl.max(x))")


def test_in_a_suite_the_limit_on_work_is_for_one_program(launch, monkeypatch):
    monkeypatch.setattr(plain_launch, "budget", pace.Budget(60))
    monkeypatch.setattr(pace, "PROGRAM_WORK", 400)
    assert launch("for _ in range(100): tl.store(out_ptr + pid, 1.0)").sum() == 2
    with pytest.raises(errors.WorkLimitError, match="a loop that never ends"):
        launch("while tl.load(x_ptr) < pid - 1: pass")


def test_a_gluon_kernel_is_the_machines_limit(define):
    routing.install()
    module = define("""
        from triton.experimental import gluon

        @gluon.jit
        def kernel(x_ptr):
            pass
        """)
    with pytest.raises(errors.MachineLimitError, match="Gluon"):
        module.kernel[(1,)](X)
