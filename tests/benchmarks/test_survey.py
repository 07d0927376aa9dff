import pytest
import torch

from scripts import survey as script
from tests.benchmarks import mock_cuda
from tests.benchmarks.workloads import MEASURED, SUITE, change_workload
from tritonlab.benchmarks import ceilings, survey, timing
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.checking.judge import in_process, judge
from tritonlab.exercises import find_exercise
from tritonlab.runtime import machine
from tritonlab.runtime.simulated_gpu import SimulatedGPU, SimulatedKernel


def test_a_failed_step_spoils_no_other_and_the_file_reads_back(monkeypatch, tmp_path):
    launch = mock_cuda.install(monkeypatch, SimulatedGPU({"add": SimulatedKernel(0.5, 0.25)}, compile_ms=400))

    def add(x, y):
        launch("add")
        return x + y

    monkeypatch.setattr(ceilings, "measure", lambda: Ceilings(1000, 100))
    monkeypatch.setattr(script, "HARNESS_SIZES", (8,))
    monkeypatch.setattr(script, "MORE_SHAPES", {})
    change_workload(monkeypatch, "vector_add", pytorch=add, small_and_large=((8,),))
    change_workload(monkeypatch, "softmax", small_and_large=((2, 8),))
    *_, result = script.measure(
        {"softmax": {"Triton": torch.exp}, "vector_add": {"Triton": add}}, lambda: add
    )

    (failure,) = result.failures
    assert failure.startswith("softmax (2, 8): NotTimedError")
    assert [(job.workload, job.n_bytes, job.flops) for job in result.comparisons] == [("vector_add", 96, 8)]
    samples = result.harnesses[0].samples
    assert samples["no warm-up"][0] > 400
    assert {name: ms[-1] for name, ms in samples.items()} == pytest.approx(
        {"no warm-up": 0.526, "no synchronise": 0.02, "host's clock": 0.526, "flush timed": 0.62,
         "warm cache": 0.25, "careful": 0.5}, rel=0.02,
    )  # fmt: skip
    script.save(result, tmp_path / "survey.json")
    assert survey.load(tmp_path / "survey.json") == result


def test_the_shipped_survey_is_whole_and_describes_the_present_method():
    shipped = survey.load()
    assert shipped.failures == []
    assert shipped.about["method"] == timing.DESCRIPTIONS | {
        "ceilings": ceilings.DESCRIPTION,
        "harnesses": script.HARNESSES,
    }
    assert {job.workload for job in shipped.comparisons} == set(MEASURED)
    for name in MEASURED:
        shapes = {*SUITE[name].workload.small_and_large, *script.MORE_SHAPES.get(name, ())}
        assert {job.size for job in shipped.of(name)} == set(map(SUITE[name].size_text, shapes))


def test_the_lessons_wasteful_kernel_has_right_values_and_fails_every_group(tmp_path):
    exercise, wasteful = find_exercise("swiglu"), script.wasteful_swiglu(tmp_path)
    report = judge(exercise, in_process(wasteful))
    assert {group.failure.findings[0].kind for group in report.groups} == {"extra-work"}
    assert "`silu` only carries values" in report.findings[0].message


@pytest.mark.skipif(machine.has_gpu(), reason="needs a machine with no GPU")
def test_the_script_refuses_to_time_an_interpreter(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        script.main(["--output", str(tmp_path / "survey.json")])
    assert "needs an NVIDIA GPU" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
