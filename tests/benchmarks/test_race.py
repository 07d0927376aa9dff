"""`race` as a student calls it, on a simulated card whose true times are known."""

import re

import pytest
import torch

from kernels_ref.softmax import softmax
from tests.answers import ROOT
from tests.benchmarks import mock_cuda
from tests.benchmarks.workloads import MEASURED, SUITE, change_workload, hand_out_only, pretend
from tritonlab import race, references, role
from tritonlab.benchmarks import shipped, survey
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.timing import Timing
from tritonlab.notebook import measuring
from tritonlab.runtime import machine
from tritonlab.runtime.simulated_gpu import SimulatedGPU, SimulatedKernel
from tritonlab.widgets.views.race import race_html


@pytest.fixture
def no_gpu(monkeypatch):
    pretend(monkeypatch, gpu=False)


@pytest.fixture
def mine(monkeypatch):
    """An add that takes 0.25 ms, on a card whose limit for it is 0.1 ms."""
    times = {"mine": 0.25, "reference": 0.125, "tuned": 0.11, "eager": 0.5}
    launch = mock_cuda.install(
        monkeypatch, SimulatedGPU({k: SimulatedKernel(v, v) for k, v in times.items()})
    )

    def add_by(kernel):
        return lambda x, y: (launch(kernel), x + y)[1]

    change_workload(monkeypatch, "vector_add", pytorch=add_by("eager"), smaller=(1000,))
    monkeypatch.setattr(references, "load_reference", lambda course, exercise: add_by("reference"))
    monkeypatch.setattr(references, "load_tuned", lambda course, exercise: None)
    pretend(monkeypatch, gpu=True)
    monkeypatch.setattr(measuring, "local_ceilings", lambda: Ceilings(0.12, 1))
    monkeypatch.setattr(measuring, "_passes", lambda exercise, function: function is not None)
    monkeypatch.chdir(ROOT)
    add = add_by("mine")
    add.tuned = add_by("tuned")
    return add


def test_three_entrants_and_the_limit(mine, shown):
    race("vector_add", mine)
    (page,) = shown
    assert page.startswith("Your kernel. Measured just now on this machine's Mock Card. vector_add")
    assert "the card's limit: 100 µs yours 40%, 250 µs PyTorch 20%, 500 µs the reference 80%, 125 µs" in page
    assert "Yours runs at 2.00 times the speed of PyTorch, and 0.50 times the speed of the reference." in page


def test_a_workloads_note_goes_with_the_times(mine, shown, monkeypatch):
    change_workload(monkeypatch, "vector_add", note="Nobody checks the carry.")
    race("vector_add", mine)
    assert shown[0].startswith("Your kernel.") and shown[0].endswith("Nobody checks the carry.")


def test_a_card_that_is_too_old_for_the_exercise_is_named(mine, shown, monkeypatch):
    monkeypatch.setattr(machine, "local_target", lambda: 89)
    race("fp8_matmul", mine)
    assert "This GPU is too old to time yours: fp8_matmul needs sm_90 or later." in shown[0]


def test_a_tuned_reference_enters_too(mine, shown, monkeypatch):
    monkeypatch.setattr(references, "load_tuned", lambda course, exercise: mine.tuned)
    race("vector_add", mine)
    assert "the reference 80%, 125 µs the tuned one 91%, 110 µs" in shown[0]
    assert "of PyTorch, 0.50 times the speed of the reference, and 0.44 times" in shown[0]


def test_a_tuned_reference_that_fails_on_this_card_does_not_stop_the_race(mine, shown, monkeypatch):
    monkeypatch.setattr(references, "load_tuned", lambda course, exercise: lambda x, y: 1 / 0)
    race("vector_add", mine)
    assert "The tuned one was not timed. ZeroDivisionError" in shown[0]
    assert "yours 40%" in shown[0]


@pytest.mark.parametrize("has_lessons", [True, False])
def test_without_the_references_pytorch_and_the_limit_remain(has_lessons, mine, shown, monkeypatch, tmp_path):
    if has_lessons:
        (tmp_path / "release" / "01-a").mkdir(parents=True)
        (tmp_path / "release" / "01-a" / "01-a.ipynb").touch()
    monkeypatch.setattr(
        references, "load_reference", lambda course, _: references.load_function(course, "no", "no")
    )
    monkeypatch.chdir(tmp_path)
    race("vector_add", mine)
    assert "The references are not installed." in shown[0]
    assert "yours 40%, 250 µs PyTorch 20%, 500 µs Yours runs" in shown[0]


def test_an_answer_that_is_unfinished_or_wrong_at_full_size_is_not_timed(mine, shown):
    race("vector_add")
    race("vector_add", lambda x, y: mine(x, y) * (torch.arange(len(x)) < 999))
    assert shown[0].startswith("Not your kernel. Yours is timed once")
    assert shown[1] == "Not timed: yours is outside the tolerance in 1 of 1,000 elements."


def test_another_function_that_fails_is_named_in_the_call_to_check(mine, shown, monkeypatch):
    def second_try(x, y): ...

    monkeypatch.setattr(measuring, "_passes", lambda exercise, function: False)
    race("vector_add", second_try)
    assert 'check("vector_add", second_try)' in shown[0]


@pytest.mark.parametrize("name", SUITE)
def test_with_no_gpu_and_no_answer_the_courses_figures_stand_alone(name, no_gpu, shown, monkeypatch):
    monkeypatch.delitem(globals(), name, raising=False)
    race(name)
    (page,) = shown
    assert "There is no GPU here to time it. Yours is forecast once check(" in page
    assert page.startswith("Not your kernel.")
    assert (survey if name in MEASURED else shipped).load().provenance in page
    best = shipped.load().of(name)
    assert f"{best.peers['eager'].ms / best.reference.ms:.2f} times the speed of PyTorch" in page
    assert SUITE[name].workload.note in page
    assert ("leaves out the making of random" in page) == bool(SUITE[name].workload.random_faults)
    assert name not in MEASURED or SUITE[name].size_text(SUITE[name].workload.small_and_large[-1]) in page


@pytest.mark.parametrize("name", ["matmul", "attention"])
def test_an_exercise_that_a_hand_out_lacks_is_shown_and_not_timed(name, mine, shown, monkeypatch):
    hand_out_only(monkeypatch, "swiglu")
    race(name, mine)
    assert shown[0].startswith("Not your kernel. Its lesson has not been handed out")
    assert shipped.load().of(name).size_text in shown[0]


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: race("sofmax"), "There is a race for vector_add"),
        (lambda: race("cuda_metropolis_step"), "There is a race for vector_add"),
        (lambda: race(torch.ones(3)), "Name an exercise"),
        (lambda: race("softmax", torch.ones(3)), "makes its own inputs"),
    ],
)
def test_a_call_that_cannot_be_served_says_why(call, says, shown):
    call()
    assert says in shown[0]


def test_nothing_runs_during_grading(shown):
    with role.Grading():
        race(softmax)
    assert shown == []


@pytest.mark.parametrize("floor_ms", [1.05, 1, 0.3, 0.2, 0.04, 0.001])
def test_bars_are_in_proportion_and_long_enough_to_compare(floor_ms):
    page = race_html("job", {"a": Timing(1, 1, 1), "b": Timing(2, 2, 2)}, floor_ms, "")
    first, second = (float(width) + 2 for width in re.findall(r'<rect [^>]*width="([\d.]+)"', page))
    assert first == pytest.approx(2 * second, rel=1e-3)
    assert 100 <= first <= 520


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_on_a_gpu_an_answer_races(shown, monkeypatch):
    monkeypatch.chdir(ROOT)
    race(softmax)
    assert shown[0].startswith("Your kernel.")
    assert int(re.search(r"the reference (\d+)%", shown[0])[1]) > 50
