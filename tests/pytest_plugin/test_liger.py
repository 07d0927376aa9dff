"""The plugin on a library that knows nothing of it: Liger-Kernel, as PyPI has it."""

import importlib.resources
import shutil

import pytest

from tests.pytest_plugin.running import run_pytest
from tritonlab.runtime import machine

pytestmark = pytest.mark.slow

#: For an operator: a text in its file, what replaces it, and what the report must say.
PLANTED = {
    "swiglu": (
        "dc_row = tl.load(dc_ptr + col_offsets, mask=mask, other=0)",
        "dc_row = tl.load(dc_ptr + col_offsets)",
        "Reads past the end",
    ),
    "softmax": (', other=-float("inf"), cache_modifier=".ca")', ")", "A masked lane reaches the result"),
    "geglu": (
        "tl.store(c + col_offsets, c_row, mask=mask)",
        "tl.store(c + col_offsets, c_row + 0 * tl.load(c + col_offsets, mask=mask, other=0), mask=mask)",
        "Uninitialised memory reaches the result",
    ),
    "tvd": (
        "tl.store(loss_ptr, loss_sum * scale)",
        "tl.atomic_add(loss_ptr - pid * loss_stride, 0.0); tl.store(loss_ptr, loss_sum * scale)",
        "atomically updates",
    ),
}


def test_its_operators_pass_forward_and_backward(tmp_path):
    result = run_pytest(tmp_path, "--tritonlab", "liger.py")
    assert (result.code, len(result.with_outcome("passed"))) == (0, 19), result.output


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_the_same_suite_passes_on_a_gpu_with_no_plugin(tmp_path):
    result = run_pytest(tmp_path, "liger.py")
    assert (result.code, len(result.with_outcome("passed"))) == (0, 19), result.output


def test_a_planted_fault_fails_its_own_test_and_no_other(tmp_path):
    copy = shutil.copytree(importlib.resources.files("liger_kernel"), tmp_path / "liger_kernel")
    lines = {}
    for name, (right, wrong, _) in PLANTED.items():
        source = (path := copy / "ops" / f"{name}.py").read_text()
        lines[name] = source[: source.index(right)].count("\n") + 1
        path.write_text(source.replace(right, wrong, 1))
    chosen = f"float32 and ({' or '.join(PLANTED)} or relu_squared)"
    result = run_pytest(tmp_path, "--tritonlab", "liger.py", "-k", chosen)
    assert result.with_outcome("passed") == {"test_forward_and_backward[relu_squared-float32]"}, result.output
    for name, (_, _, words) in PLANTED.items():
        outcome, report = result.tests[f"test_forward_and_backward[{name}-float32]"]
        assert outcome == "failure" and words in report, report
        assert f"liger_kernel/ops/{name}.py:{lines[name]}" in report, report
