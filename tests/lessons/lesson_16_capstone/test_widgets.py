"""What lesson 16's pictures say, and what its prose says of them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tritonlab.benchmarks.timing import Timing
from tritonlab.capstone.accounts import Counts, StepCost, Times
from tritonlab.capstone.answers import Answers, Part
from tritonlab.capstone.calls import calls_of_a_step
from tritonlab.capstone.kernel_layers import BOTH_PASSES
from tritonlab.capstone.model import shapes
from tritonlab.capstone.sizes import SMALL
from tritonlab.checking.report import Report
from tritonlab.widgets.lesson_16_capstone import BLOCK, GRADIENTS, STAGES, adamw_moves, trained_with
from tritonlab.widgets.lesson_16_results import comparison_view, counts_view, times_view

HALF = Answers(
    {
        "matmul": Part(Report("matmul", "passed"), function=print),
        "attention": Part(Report("attention", "failed")),
    }
)


def test_the_map_names_the_calls_that_a_step_makes():
    drawn = Counter(training_windows=1, adamw_step=1)
    for index, stage in enumerate(STAGES):
        for _ in range(2 if index in BLOCK else 1):
            drawn.update(stage.forward)
            drawn.update({name: times for name, times in stage.backward.items() if name != BOTH_PASSES})
    made = calls_of_a_step(replace(SMALL, blocks=2))
    assert drawn == {name: sum(call.times for call in calls) for name, calls in made.items()}


def test_the_map_names_every_weight_in_the_order_of_the_list_of_gradients():
    assert [name for stage in STAGES for name in stage.weights] == list(shapes(SMALL))


def test_adamw_moves_by_lr_until_the_gradient_nears_eps():
    for scale, move in {1e4: 1, 1e-4: 1, 1e-8: 0.5}.items():
        assert np.allclose(adamw_moves(scale * GRADIENTS["steady"], corrected=True)[2], move, rtol=1e-3)
    assert adamw_moves(GRADIENTS["steady"], corrected=False)[2].max() > 2
    assert abs(adamw_moves(GRADIENTS["noise"], corrected=True)[2][10:]).mean() < 0.3


def test_each_planted_bug_shows_where_the_lesson_says():
    sound, doubled, stale = map(trained_with, ("none", "doubled", "stale means"))
    assert sound.wrong_gradients == stale.wrong_gradients == []
    assert max(sound.widest_gap, doubled.widest_gap) < 1e-3 < 0.1 < stale.widest_gap
    assert doubled.wrong_gradients == trained_with("race").wrong_gradients == ["tokens", "positions"]
    assert trained_with("lost term").wrong_gradients == list(sound.yours.errors)[:-2]
    assert trained_with("no causal mask").yours.losses[-1] < sound.yours.losses[-1] / 2


@pytest.mark.parametrize("difference", [0, 1])
def test_a_loss_that_is_not_a_number_is_reported(difference):
    sound = trained_with("none")
    losses = [*sound.yours.losses[:2], *[float("nan")] * (len(sound.yours.losses) - 2)]
    yours = replace(sound.yours, losses=losses, errors=dict.fromkeys(sound.yours.errors, float("nan")))
    html = comparison_view(replace(sound, yours=yours), HALF).view({"show": difference})["html"]
    assert "stopped being a number at step 3" in html and "10 of 10 gradients are off" in html
    assert '"nan' not in html


def test_a_comparison_with_no_kernel_of_the_students_says_that_it_proves_nothing():
    python_only = Answers({"training_windows": Part(Report("training_windows", "passed"), function=print)})
    assert "PyTorch with itself" in comparison_view(trained_with("none"), python_only).intro
    assert not comparison_view(trained_with("none"), HALF).intro


def test_counts_and_times_say_whose_they_are():
    counts = counts_view({"matmul": Counts(15, 4000, 1000)}, HALF)
    assert "These are not times. PyTorch stands in for <code>attention</code>" in counts.intro
    assert "4.00 kB (100%)" in counts.view({"show": 1})["html"]
    assert "Nothing to count" in repr(counts_view({}, HALF))

    ms = Timing(2.0, 2.0, 2.0)
    by_exercise = {"replay": {"matmul": 0.25}, "eager": {"matmul": 0.5, "attention": 1.5}}
    times = times_view(Times("A Card", StepCost(ms, None, 10**6), StepCost(ms, ms, 10**6), by_exercise), HALF)
    assert all(
        text in times.intro for text in ("A Card", "1 of 2 parts yours", "waits for the device", "1.00 MB")
    )
    assert "1.5 ms (75%)" in times.view({"method": 1})["html"]
