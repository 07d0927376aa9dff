"""The model on PyTorch's stand-ins, which needs no kernel."""

from dataclasses import replace

import pytest
import torch

from tests.answers import ROOT
from tritonlab.capstone.calls import calls_of_a_step
from tritonlab.capstone.comparison import train_both, train_pytorch
from tritonlab.capstone.kernel_layers import BOTH_PASSES, KernelLayers
from tritonlab.capstone.planted_bugs import QUICK
from tritonlab.capstone.sizes import SMALL
from tritonlab.capstone.stand_ins import STAND_INS
from tritonlab.capstone.text import ALPHABET
from tritonlab.capstone.writing import guesses, write
from tritonlab.checking.compare import compare, from_spec
from tritonlab.exercises import find_exercise
from tritonlab.layout import Course
from tritonlab.references import load_reference
from tritonlab.runtime.backward import with_gradients
from tritonlab.runtime.observe import copy_to

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", STAND_INS)
def test_a_stand_in_keeps_its_exercises_contract(name):
    exercise, calls = find_exercise(name), calls_of_a_step(SMALL)[name]
    assert calls and exercise.differentiated == (name == BOTH_PASSES)
    spec = exercise.spec or load_reference(Course(ROOT), exercise)
    for call in calls:
        args = copy_to(call.args, CPU)
        if exercise.differentiated:
            result = tuple(x.detach() for x in with_gradients(STAND_INS[name], exercise.parameters, *args))
        else:
            result = STAND_INS[name](*args)
        assert compare(result, from_spec(replace(exercise, spec=spec), call.args))[0] is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_two_blocks_of_stand_ins_follow_pytorch(dtype):
    comparison = train_both(STAND_INS, replace(SMALL, blocks=2, dtype=dtype), CPU)
    assert comparison.wrong_gradients == []
    assert comparison.widest_gap < 4 * torch.finfo(dtype).eps
    assert len(ALPHABET) == 30
    assert comparison.yours.losses[0] == pytest.approx(3.4, abs=0.1)


def test_a_gradient_that_is_not_a_number_is_wrong():
    def broken(dy, indices, n_rows):
        return torch.full((n_rows, dy.shape[1]), torch.nan)

    comparison = train_both({**STAND_INS, "embedding_backward": broken}, SMALL, CPU)
    assert comparison.wrong_gradients == ["tokens", "positions"]


def test_a_students_own_layers_are_trained_and_judged():
    class Doubling(KernelLayers):
        def embed(self, *args):
            rows = super().embed(*args)
            return 2 * rows - rows.detach()

    assert train_both(STAND_INS, SMALL, CPU, layers=Doubling).wrong_gradients == ["tokens", "positions"]


def test_a_trained_model_writes_and_guesses():
    trainer = train_pytorch(QUICK, CPU).trainer
    text = write(trainer, "the ", 40)
    assert len(text) == 44 and text.startswith("the ")
    assert text == write(trainer, "the ", 40) != write(trainer, "the ", 40, seed=1)
    assert guesses(trainer, "and th")[-1] == guesses(trainer, "and th", STAND_INS)[-1] == "e"
    assert guesses(trainer, "and th") == guesses(trainer, "and the mill")[:6]


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda trainer: write(trainer, "The"), r"never seen \['T'\]"),
        (lambda trainer: write(trainer, ""), "at least one character"),
        (lambda trainer: write(trainer, "the", temperature=0), "above 0"),
        (lambda trainer: guesses(trainer, "the " * 9), "from 1 to 12 characters"),
    ],
)
def test_text_that_the_model_cannot_take_is_refused(call, says):
    with pytest.raises(ValueError, match=says):
        call(train_pytorch(QUICK, CPU).trainer)
