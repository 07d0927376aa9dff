"""With no GPU, `race` and `measure` put the student's forecast beside the course's measurements."""

import functools
import re
from dataclasses import replace

import pytest
import torch

from kernels_ref.matmul import matmul
from kernels_ref.softmax import softmax
from tests.benchmarks.workloads import SUITE, change_workload, pretend
from tritonlab import measure, race
from tritonlab.benchmarks import shipped, survey
from tritonlab.notebook import measuring, racing
from tritonlab.notebook.typical_case import hollow_inputs
from tritonlab.runtime import cards, machine, routing
from tritonlab.runtime.forecast import card_file
from tritonlab.runtime.forecast.estimate import estimate
from tritonlab.runtime.forecast.result import known_error
from tritonlab.units import time_text


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    routing.install()
    pretend(monkeypatch, gpu=False)


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(measuring, "_passes", lambda benchmark, function: True)


def on_an_h100(function, *shapes):
    args = [torch.empty(shape, dtype=torch.bfloat16, device="meta") for shape in shapes]
    return estimate(functools.partial(function, *args), card_file.find("H100"))


def bar_of(forecast):
    return rf"yours \(estimate\) about [\d.]+%, {time_text(forecast.ms)}"


def test_the_forecast_is_for_the_size_and_the_card_of_the_measurements(shown, monkeypatch):
    monkeypatch.setattr(machine, "chosen", cards.find("H200"))
    race("softmax"), measure("softmax")
    small, large = on_an_h100(softmax, (16, 1024)), on_an_h100(softmax, (8192, 4096))
    for page in shown:
        assert page.startswith(f"Your kernel, estimated: about {time_text(large.ms)} on an H100")
        assert re.search(bar_of(large) + r" (the reference|Triton) 90%, 50.1 µs", page)
        assert known_error("H100", is_shipped=True) in page
        assert survey.load().provenance in page
        assert 'tritonlab.forecast("softmax")' in page
    assert re.search(bar_of(small), shown[1])


def test_the_limit_and_only_the_first_advice_are_given(unchecked, shown):
    def second_try(a, b):
        return matmul(a, b)

    race("matmul", second_try)
    expected = on_an_h100(matmul, (4096, 4096), (4096, 4096))
    assert f"What holds it back: {expected.limit}." in shown[0]
    assert [one.title for one in expected.advice if one.title in shown[0]] == [expected.advice[0].title]
    assert "tritonlab.forecast(second_try, *args)" in shown[0]


def test_where_the_survey_has_no_figures_the_size_is_the_headline(unchecked, shown):
    race("softmax_backward", lambda y, dy: softmax(y))
    assert re.search(bar_of(on_an_h100(softmax, shipped.load().of("softmax_backward").shape)), shown[0])


def test_a_wrong_answer_is_not_forecast(shown):
    race("softmax", lambda x: softmax(x)[:1])
    assert shown[0].startswith("Not your kernel. There is no GPU here to time it. Yours is forecast once")
    assert "estimate" not in shown[0]


def test_a_call_with_no_triton_kernel_gets_the_reason(unchecked, shown, monkeypatch):
    monkeypatch.setitem(globals(), "softmax", lambda x: x + 1)
    race("softmax"), measure("softmax")
    for page in shown:
        assert page.startswith("Not your kernel.")
        assert "Nor can yours be forecast. It launches no Triton kernel" in page


def test_a_forecast_that_leaves_work_out_is_not_drawn(unchecked, shown, monkeypatch):
    partial = replace(on_an_h100(softmax, (16, 1024)), is_whole=False, caveats=["It takes a lock."])
    monkeypatch.setattr(measuring, "estimate", lambda call, rates: partial)
    race("softmax")
    assert "Nor can yours be forecast. It takes a lock." in shown[0]
    assert "estimate" not in shown[0]


def test_inputs_that_cannot_be_made_without_values_get_the_reason(unchecked, shown, monkeypatch):
    change_workload(monkeypatch, "softmax", arguments=lambda random, *shape: (random(*shape).nonzero(),))
    race("softmax")
    assert re.search(r"Nor can yours be forecast. \w.* Measured on", shown[0])


def test_with_no_shipped_figures_the_forecast_stands_alone(unchecked, shown, monkeypatch):
    for module in (measuring, racing):
        monkeypatch.setattr(module, "is_courses_own", lambda name: True)
    race("softmax"), measure("softmax")
    for page, size in zip(shown, ("16,384 × 4,096", "8,192 × 4,096"), strict=True):
        assert page.startswith("Estimate: about")
        assert f"For {size} bfloat16." in page
        assert "Measured on" not in page


def test_a_function_with_its_own_arguments_is_forecast(shown):
    measure(softmax, torch.empty(16, 1024, dtype=torch.bfloat16, device="meta"), against=torch.abs)
    assert shown[-1].startswith("Estimate: about")


def test_attentions_lengths_keep_their_values():
    q, _, _, lengths, _ = hollow_inputs(SUITE["attention"].workload, (4, 32, 4096, 128))
    assert q.is_meta
    assert lengths.tolist() == [4096] * 4


@pytest.mark.parametrize("name", ["rope", "paged_decode", "expert_matmul"])
def test_indices_keep_their_values_at_a_real_size(name):
    workload = SUITE[name].workload
    args = hollow_inputs(workload, workload.headline[0])
    assert any(arg.is_meta for arg in args)
    assert {arg.is_meta for arg in args if not arg.is_floating_point()} == {False}
