"""`pytest --tritonlab`, on the suites in `suites/`."""

import ast
import re
import tomllib

import pytest

from tests.answers import ROOT
from tests.pytest_plugin.running import SUITES, run_pytest
from tritonlab.runtime import machine

CONFTEST = """
import torch
assert torch.cuda.is_available() and torch.ones(1).cuda().is_cuda
"""
AT_IMPORT = {
    "timed_at_import.py": "import triton\ntriton.testing.do_bench(list)\ndef test_never_collected(): pass",
    "stray_at_import.py": "from faults import with_fallback\nwith_fallback('stray')",
    "probe_at_import.py": "from faults import with_fallback\nwith_fallback('compile')\ndef test_probed(): pass",
}


def function_names(suite):
    nodes = ast.walk(ast.parse((SUITES / suite).read_text()))
    return {
        node.name for node in nodes if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    }


def cases_of(suite, result):
    names = function_names(suite)
    cases = {case: verdict for case, verdict in result.tests.items() if case.partition("[")[0] in names}
    assert {case.partition("[")[0] for case in cases} == names, result.output
    return cases


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """The faults go first, to show that they spoil nothing."""
    folder = tmp_path_factory.mktemp("suite")
    for name, text in {"conftest.py": CONFTEST, **AT_IMPORT}.items():
        (folder / name).write_text(text)
    suites = ["faults.py", "idioms.py", *AT_IMPORT]
    options = ["--tritonlab", "--tritonlab-seconds=3", "--continue-on-collection-errors"]
    return run_pytest(folder, *options, *suites, TRITON_INTERPRET="1")


def test_a_suite_for_cuda_passes_unchanged(result):
    assert {outcome for outcome, _ in cases_of("idioms.py", result).values()} == {"passed"}, result.output
    assert "tritonlab: standing in for an NVIDIA A100 (sm_80)" in result.output


def test_each_test_ends_as_its_name_says(result):
    outcomes = {"fails": "failure", "passes": "passed", "skips": "skipped", "xfails": "xfail"}
    for case, (outcome, report) in cases_of("faults.py", result).items():
        assert outcome == outcomes[re.match(r"test_([a-z]+)", case)[1]], (case, report)


def test_a_fault_has_a_short_report_that_names_its_line(result):
    source = (SUITES / "faults.py").read_text().splitlines()
    lines = {line.rpartition("  # ")[2]: number for number, line in enumerate(source, 1) if "  # " in line}
    for case, (outcome, report) in cases_of("faults.py", result).items():
        if outcome == "failure" and case != "test_fails_by_short":
            fault = re.search(r"([a-z]+)]?$", case)[1]
            assert report.splitlines()[0].endswith(f"at faults.py:{lines[fault]}"), (case, report)
            assert len(report.splitlines()) < 20, report
    assert "`faulty` left 2 of 12 elements of `out_ptr` unwritten" in result.output


def test_a_skip_says_why(result):
    summary = result.output.partition("skipped, since they need a real GPU")[2]
    for case in result.with_outcome("skipped") - {"timed_at_import"}:
        reason = re.search(r"\[(.*)]", case)[1]
        assert reason in result.tests[case][1] and reason in summary


def test_a_module_is_judged_for_what_it_launches_at_import(result):
    outcomes = [result.tests[name][0] for name in ("timed_at_import", "stray_at_import", "test_probed")]
    assert outcomes == ["skipped", "error", "passed"]
    assert "Reads past the end" in result.tests["stray_at_import"][1]


def test_without_the_flag_nothing_changes(tmp_path):
    (tmp_path / "plain.py").write_text(
        "import os, sys\n"
        "def test_untouched():\n"
        "    ours = {name for name in sys.modules if name.partition('.')[0] in ('torch', 'triton', 'tritonlab')}\n"
        "    assert ours == {'tritonlab', 'tritonlab.layout', 'tritonlab.systems', 'tritonlab.pytest_plugin'}\n"
        "    assert os.environ['TRITON_INTERPRET'] == '1' and 'TORCHDYNAMO_DISABLE' not in os.environ\n"
    )
    result = run_pytest(tmp_path, "plain.py", TRITON_INTERPRET="1")
    assert result.with_outcome("passed") == {"test_untouched"}, result.output
    fixtures = run_pytest(tmp_path, "plain.py", "--fixtures", "-v")
    # Pytest itself lists every plugin that is installed.
    output = re.sub(r"(?m)^plugins: .*", "", result.output + fixtures.output)
    assert "tritonlab" not in output.replace(str(ROOT), "").replace(str(tmp_path), "")


def test_the_entry_point_is_named_so_that_p_does_not_load_it_twice():
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"]
    assert points == {"tritonlab.pytest_plugin": "tritonlab.pytest_plugin"}


@pytest.mark.slow
def test_an_unknown_card_is_a_usage_error(tmp_path):
    result = run_pytest(tmp_path, "--tritonlab-card=T4", "idioms.py")
    assert result.code == pytest.ExitCode.USAGE_ERROR and "'T4' is too old" in result.output


@pytest.mark.slow
def test_another_card_under_xdist_and_beside_tritonlabs_own_calls(tmp_path):
    pytest.importorskip("xdist")
    (tmp_path / "conftest.py").write_text(CONFTEST)
    options = ["-p", "xdist", "-n", "1", "--tritonlab", "--tritonlab-card=h200"]
    result = run_pytest(tmp_path, *options, "hopper.py", "faults.py::TestWithUnittest")
    assert {outcome for outcome, _ in cases_of("hopper.py", result).values()} == {"passed"}, result.output
    assert "Reads past the end" in result.tests["test_fails_by_stray"][1]
    assert "NVIDIA H200 (sm_90)" in result.output


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_a_real_gpu_passes_the_same_suite_with_no_plugin(tmp_path):
    result = run_pytest(tmp_path, "idioms.py")
    assert {outcome for outcome, _ in cases_of("idioms.py", result).values()} == {"passed"}, result.output
