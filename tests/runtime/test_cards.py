"""`setup(card=...)` chooses what kernels are compiled for."""

import pytest
import torch

import tritonlab
from tests.answers import solution
from tritonlab.answers.answer_file import Answer
from tritonlab.checking.remote import judge_answer
from tritonlab.exercises import find_exercise
from tritonlab.layout import CourseError
from tritonlab.runtime import cards, machine
from tritonlab.runtime.errors import CompileError
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

FP8 = """
@triton.jit
def kernel(x_ptr, out_ptr):
    i = tl.arange(0, 2)
    tl.store(out_ptr + i, tl.load(x_ptr + i).to(tl.float8e4nv))

def run(x):
    out = torch.empty_like(x, dtype=torch.float8_e4m3fn)
    kernel[(1,)](x, out)
    return out

def card():
    return torch.cuda.get_device_name(), torch.cuda.get_device_properties(0).multi_processor_count
"""


@pytest.fixture(autouse=True)
def default_card_afterwards(monkeypatch):
    monkeypatch.setattr(machine, "chosen", None)


@pytest.mark.parametrize(
    ("names", "model"),
    [
        (["H100", "h100", "NVIDIA H100 80GB HBM3", "sm_90", "sm90a", 90, "90", "9.0"], "H100"),
        (["H200"], "H200"),
        (["A100", "A100-SXM4-80GB", 80], "A100"),
        (["RTX 4090", "rtx4090", "4090", 4090, "sm_89"], "4090"),
        (["L4"], "L4"),
        (["B200", "sm_100", "10.0"], "B200"),
    ],
)
def test_a_card_is_found_by_the_names_that_people_type(names, model):
    assert {cards.find(name).model for name in names} == {model}


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        (["T4", "Tesla V100", "RTX 2080", "sm_75", 70], "too old"),
        (["H10", "MI300X", "", 91], "no card called"),
    ],
)
def test_another_name_gets_the_choices_and_changes_nothing(names, problem):
    tritonlab.setup(card="L4")
    for name in names:
        with pytest.raises(CourseError, match=rf"{problem}.*H100, H200 \(sm_90\)"):
            tritonlab.setup(card=name)
    assert machine.chosen.model == "L4"


def test_launches_and_checks_follow_the_card_until_the_next_setup(define, capsys):
    module, x, default = define(FP8), torch.tensor([1.97, -0.4927]), machine.local_target()
    tritonlab.setup(card="L4")
    assert "sm_89" in capsys.readouterr().out
    assert module.run(x).tolist() == observe(module.run, [x], Options()).result.tolist() == [2.0, -0.5]
    if not machine.has_gpu():
        assert module.card() == observe(module.card, [], Options()).result == ("NVIDIA L4", 58)
    assert observe(module.run, [x], Options(target=80)).failure.cause == "compile-error"

    tritonlab.setup(card="A100")
    with pytest.raises(CompileError, match=r'setup\(card="H100"\)'):
        module.run(x)
    tritonlab.setup()
    assert (machine.chosen, machine.local_target()) == (None, default)


def test_a_gpu_of_another_kind_is_set_aside(monkeypatch, capsys):
    monkeypatch.setattr(machine, "gpu_capability", lambda: 90)
    assert tritonlab.setup(card="B200") == torch.device("cpu")
    assert "This machine's own GPU is sm_90" in capsys.readouterr().out
    machine.chosen = cards.find("H200")
    assert machine.has_gpu()


@pytest.mark.parametrize("card", ["H100", "T4"])
def test_a_grade_does_not_depend_on_the_students_card(server, card):
    allocation = "out = torch.empty_like(x)"
    probe = f"assert x.device == device and tritonlab.runtime.machine.chosen is None\n    {allocation}"
    source = f"import tritonlab\ndevice = tritonlab.setup(card={card!r})\n"
    source += solution("vector_add").replace(allocation, probe)
    report = judge_answer(find_exercise("vector_add"), Answer([source], False, {}), server, target=80)
    assert report.passed, str(report)
