import contextvars
import os
import subprocess
import sys
import warnings

import pytest
import torch

from tests.answers import IMPORTS, ROOT
from tritonlab.runtime import errors, machine, routing
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

SCALE = """
@triton.jit
def helper(x):
    return x * 2

@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n)
    tl.store(out_ptr + i, helper(x), mask=i < n)

def run(x):
    out = torch.empty_like(x)
    kernel[(triton.cdiv(len(x), 8),)](x, out, len(x), BLOCK=8)
    return out
"""
STORE = "    tl.store(out_ptr + i, helper(x), mask=i < n)"
X = torch.arange(17.0)


def failure_of(define, *edits, x=X, options=None):
    source = SCALE
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return observe(define(source).run, [x], options or Options()).failure


def test_a_scratch_launch_on_cpu_tensors_works(define):
    routing.install()
    assert torch.equal(define(SCALE).run(X), 2 * X)


def test_a_stray_scratch_store_gives_a_message_and_touches_nothing(define):
    routing.install()
    kernel, memory = define(SCALE).kernel, torch.zeros(32)
    with pytest.raises(errors.OutOfBoundsError) as caught:
        kernel[(3,)](torch.ones(24), memory[:17], 24, BLOCK=8)
    assert "Writes past the end of `out`" in caught.value._render_traceback_()[0]
    assert "program 2 covers offsets 16 to 23" in str(caught.value)
    assert not memory[16:].any()


def test_recording_names_program_lane_line_and_value(define):
    (launch,) = observe(define(SCALE).run, [X], Options()).recording.launches
    last = launch.accesses[-1]
    assert (launch.grid, last.program, last.op, last.pointer) == ((3,), 2, "store", "out_ptr")
    assert last.offsets.tolist() == list(range(16, 24))
    assert last.active.tolist() == [True] + [False] * 7
    assert last.values[0] == 32
    assert (last.site.line, last.site.code) == (
        (IMPORTS + SCALE).splitlines().index(STORE) + 1,
        STORE.strip(),
    )


def test_interpreting_leaves_triton_and_the_module_as_they_were(define):
    import triton.language as tl

    module = define(SCALE)
    before = [dict(vars(owner)) for owner in (module, tl, tl.core, tl.tensor)]
    assert observe(module.run, [X], Options()).failure is None
    assert [dict(vars(owner)) for owner in (module, tl, tl.core, tl.tensor)] == before


def test_a_redefined_helper_is_compiled_and_run(define):
    module = define(SCALE)
    for on_gpu in {False, machine.has_gpu()}:
        for factor in (2, 3):
            module.helper = define(SCALE.replace("x * 2", f"x * {factor}")).helper
            assert torch.equal(observe(module.run, [X], Options(on_gpu=on_gpu)).result, factor * X)
    module.helper = define(SCALE.replace("x * 2", "x + tl.arange(0, 3)")).helper
    assert observe(module.run, [X], Options()).failure.cause == "compile-error"


@pytest.mark.parametrize(
    ("edit", "line", "words"),
    [
        ((STORE, "    for k in range(n):\n        x = x.to(tl.float16)"), "for k", "one type and shape"),
        ((STORE, "    for k in range(n):\n        break"), "break", "no `break`"),
        ((STORE, "    if x > 0:\n        x = x + 1"), "if x > 0", "`tl.where`"),
        ((STORE, "    x = x if x > 0 else -x\n" + STORE), "x = x if x > 0", "`tl.where`"),
        (("@triton.jit\ndef helper(x):\n    return x * 2", "K = 2\n@triton.jit\ndef helper(x):\n    return x * K"),
         "x * K", "as an argument"),
        (("@triton.jit\ndef helper", "def helper"), "helper(x)", "`@triton.jit`"),
        (("helper(x), mask", "np.exp(x), mask"), "np.exp", "np is not defined"),
        (("BLOCK: tl.constexpr", "BLOCK"), "tl.arange", "tl.constexpr"),
        (("helper(x), mask", "tl.exp(x.to(tl.float16)), mask"), "tl.exp", "tl.float32"),
    ],
)  # fmt: skip
def test_what_interprets_but_does_not_compile_is_a_compile_error(define, edit, line, words):
    failure = failure_of(define, edit)
    assert failure.cause == "compile-error"
    assert line in failure.site.code
    assert words in failure.message


def test_an_argument_of_one_is_a_constant_as_in_a_real_launch(define):
    edit = ("mask=i < n)\n    tl", "mask=i < n.to(tl.int64))\n    tl")
    assert failure_of(define, edit) is None
    assert "`n` is 1" in failure_of(define, edit, x=X[:1]).message


def test_shared_memory_is_limited_by_the_target(define):
    module = define("""
        @triton.jit
        def kernel(x_ptr, out_ptr):
            i = tl.arange(0, 256)[:, None] * 128 + tl.arange(0, 128)[None, :]
            j = tl.arange(0, 128)[:, None] * 256 + tl.arange(0, 256)[None, :]
            product = tl.dot(tl.load(x_ptr + j), tl.load(x_ptr + i))
            tl.store(out_ptr, tl.sum(product))

        def run(x):
            kernel[(1,)](x, x.new_empty(1), num_warps=16)
        """)
    x = torch.zeros(256 * 128, dtype=torch.float16)
    assert observe(module.run, [x], Options(target=80)).failure is None
    assert "sm_86 has 101,376" in observe(module.run, [x], Options(target=86)).failure.message


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("(triton.cdiv(len(x), 8),)", "(3)"), "with the comma"),
        (("triton.cdiv(len(x), 8)", "len(x) / 8"), "must hold integers"),
        (("(triton.cdiv(len(x), 8),)", "(3,), 128"), "in a flat tuple"),
        (("(triton.cdiv(len(x), 8),)", "(1, 70000)"), "65,535"),
        ((", BLOCK=8", ""), "kernel() missing 1 required positional argument: 'BLOCK'"),
        (("BLOCK=8", "BLOCK=8, BLOCK_SIZE=8"), "BLOCK_SIZE"),
    ],
)
def test_a_bad_launch_names_its_cause(define, edit, words):
    failure = failure_of(define, edit)
    assert failure.cause == "error"
    assert words in failure.message
    assert failure.site.code.startswith("kernel[")


def test_what_cannot_be_interpreted_is_the_machines_limit(define):
    assembly = 'tl.inline_asm_elementwise("abs.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)'
    assert failure_of(define, ("x * 2", assembly)).cause == "machine"


def test_limits_stop_endless_loops(define):
    limits = Options(work_limit=1000, host_seconds=0.2)
    in_kernel = failure_of(define, (STORE, "    while n > 0:\n        x += 1"), options=limits)
    on_host = failure_of(define, ("    return out", "    while True:\n        len(x.shape)"), options=limits)
    assert (in_kernel.cause, in_kernel.site.code) == ("timeout", "while n > 0:")
    assert on_host.cause == "timeout"


ACCUMULATE = """
@triton.autotune([triton.Config({{"BLOCK": 32}}), triton.Config({{"BLOCK": 64}})], key=[]{extra})
@triton.heuristics({{"EVEN": lambda args: args["n"] % 2 == 0}})
@triton.jit
def kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.atomic_add(out_ptr, tl.sum(tl.load(x_ptr + i, mask=i < n, other=0)))

def run(x):
    out = x.new_zeros(1)
    kernel[(1,)](x, out, len(x))
    return out
"""


@pytest.mark.parametrize(
    ("extra", "times"), [("", 2), (', reset_to_zero=["out_ptr"]', 1), (', restore_value=["out_ptr"]', 1)]
)
def test_autotune_reruns_a_kernel_and_its_own_copies_are_exempt(define, extra, times):
    module = define(ACCUMULATE.format(extra=extra))
    for config, block in enumerate(["32", "64"]):
        run = observe(module.run, [X], Options(config=config))
        assert (run.result.item(), run.configs) == (times * X.sum(), 2)
        assert [launch.scalars["BLOCK"] for launch in run.recording.launches] == [block]
        assert run.recording.host_operations == []


@pytest.mark.parametrize(
    "extra", [', reset_to_zero=["out_ptr"]', ', pre_hook=lambda args, **_: args["out_ptr"].zero_()']
)
def test_only_a_call_that_tunes_is_reset(define, extra):
    module = define(ACCUMULATE.format(extra=extra).replace("x.new_zeros(1)", "x.new_full((1,), 100)"))
    first = observe(module.run, [X], Options(config=1))
    (tuning,) = first.tunings
    later = observe(module.run, [X], Options(remembered={tuning.key: tuning.chosen}))
    assert (first.result.item(), tuning.resets) == (X.sum(), True)
    assert (later.result.item(), later.tunings) == (100 + X.sum(), [])
    assert [launch.scalars["BLOCK"] for launch in later.recording.launches] == ["64"]


def test_a_warning_is_not_repeated_by_every_observed_call():
    observe(len, [X], Options())
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("default")
        for _ in range(3):
            observe(lambda: warnings.warn("once", stacklevel=1), [], Options())
    assert [str(warning.message) for warning in shown] == ["once"]


@pytest.mark.parametrize("on_host", [True, False])
def test_tensor_descriptors(define, on_host):
    module = define(f"""
        from triton.tools.tensor_descriptor import TensorDescriptor

        @triton.jit
        def kernel(x, out_ptr, ON_HOST: tl.constexpr):
            source = x if ON_HOST else tl.make_tensor_descriptor(x, [3, 4], [4, 1], [4, 4])
            tl.store(out_ptr + tl.arange(0, 4), tl.sum(source.load([0, 0]), axis=1))

        def run(x):
            out = x.new_empty(4)
            kernel[(1,)](TensorDescriptor.from_tensor(x, [4, 4]) if {on_host} else x, out, {on_host})
            return out
        """)
    run = observe(module.run, [torch.arange(12.0).view(3, 4)], Options(target=80))
    assert run.failure is None
    assert run.result.tolist() == [6, 22, 38, 0]


def test_a_descriptor_that_the_kernel_makes_needs_an_allocator_on_hopper(define):
    module = define("""
        @triton.jit
        def kernel(x_ptr):
            rows = tl.make_tensor_descriptor(x_ptr, [4, 4], [4, 1], [4, 4])
            rows.store([0, 0], rows.load([0, 0]) + 1)

        def run(x, allocates):
            if allocates:
                triton.set_allocator(lambda size, *_: x.new_empty(size))
            kernel[(1,)](x)
        """)

    def failure(allocates):
        return (
            contextvars.Context().run(observe, module.run, [torch.zeros(16), allocates], Options(90)).failure
        )

    assert "triton.set_allocator" in failure(False).message
    assert failure(True) is None


def test_tensor_memory_is_limited_on_blackwell(define):
    module = define("""
        @triton.jit
        def kernel(x_ptr):
            rows, inner = tl.arange(0, 256)[:, None], tl.arange(0, 16)[None, :]
            first, second = tl.zeros((256, 256), tl.float32), tl.zeros((256, 256), tl.float32)
            for start in range(0, 4096, 16):
                a, b = tl.load(x_ptr + start + rows + inner), tl.load(x_ptr + rows * 16 + inner)
                first, second = tl.dot(a, b.T, first), tl.dot(b, a.T, second)
            tl.store(x_ptr + rows, tl.sum(first * second, 1, keep_dims=True))

        def run(x):
            kernel[(1,)](x, num_warps=8)
        """)
    failure = observe(module.run, [torch.zeros(8192, dtype=torch.float16)], Options(100)).failure
    assert "columns of tensor memory, and sm_100 has 512" in failure.message


def run_script(script, **variables):
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    environment = {**os.environ, **variables, "PYTHONPATH": search_path}
    return subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)


def test_triton_interpret_does_no_harm(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        IMPORTS
        + SCALE.replace("x * 2", "x * 0 + tl.sum(tl.arange(0, 4)) + tl.arange(0, 4).max()")
        + "import os, tritonlab\ntritonlab.setup()\nos.environ['TRITON_INTERPRET'] = '1'\n"
        + "print(run(torch.ones(3)).tolist(), type(triton.jit(run)).__name__)\n"
        + "kernel[(1,)](torch.ones(3), torch.ones(3), 8, BLOCK=8)\n"
    )
    result = run_script(script, TRITON_INTERPRET="1")
    assert "[9.0, 9.0, 9.0] JITFunction" in result.stdout, result.stderr
    assert "Reads past the end of `x`" in result.stderr


def test_a_first_launch_after_setup_warns_of_nothing(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(IMPORTS + SCALE + "import tritonlab\nrun(torch.ones(3, device=tritonlab.setup()))\n")
    result = run_script(script)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr


@pytest.mark.skipif("EXPECTED_TRITON" not in os.environ, reason="only `make test-all` swaps Triton")
def test_the_swapped_triton_is_the_one_under_test():
    import triton

    assert triton.__version__ == os.environ["EXPECTED_TRITON"]
