import re

import pytest
import torch

from tritonlab.exercises.lesson_12_backward.gradients import by_autograd
from tritonlab.widgets.lesson_12_backward.flows import FLOWS, evaluate
from tritonlab.widgets.lesson_12_backward.partials import TERMS, draw_partials, scratch_traffic
from tritonlab.widgets.lesson_12_backward.passes import draw_flow

FORWARD = {
    "softmax": lambda x: x.softmax(0),
    "dropout": lambda x: x * torch.tensor([1, 0, 1]) / 0.75,
    "RMSNorm": lambda s: torch.nn.functional.rms_norm(s, (3,), torch.tensor([1, 2, 0.5]).double(), 0),
}


def at_the_end(operation, upstream, mistaken):
    flow = FLOWS[operation]
    return draw_flow(operation, upstream, mistaken, len(flow.nodes(flow.dy, mistaken)))


@pytest.mark.parametrize("operation", FLOWS)
def test_the_small_steps_agree_with_autograd(operation):
    dy = (0.3, -1.7, 2.2)
    first, *_, last = nodes = FLOWS[operation].nodes(dy, False)
    values = evaluate(nodes)
    x = torch.from_numpy(values[first.name])
    (expected,) = by_autograd(FORWARD[operation], torch.tensor(dy), x)
    assert values["y"] == pytest.approx(FORWARD[operation](x).numpy())
    assert values[last.name] == pytest.approx(expected.numpy())
    assert FLOWS[operation].by_nudging(dy) == pytest.approx(expected.numpy())


@pytest.mark.parametrize("operation", FLOWS)
def test_nudging_exposes_each_mistake(operation):
    assert "Nudging agrees." in at_the_end(operation, "the example", False)
    assert "Nudging disagrees." in at_the_end(operation, "the example", True)


def test_a_step_outlines_what_it_reads_and_hides_what_is_to_come():
    html = draw_flow("softmax", "the example", False, 7)
    assert "dtotal = -sum(dy * y) / total" in html
    assert len(re.findall(r'class="cell[^"]* focus', html)) == 1 + 3 + 3 + 1
    assert 'data-tip="dx' not in html
    assert "Nudging" not in html


@pytest.mark.parametrize(
    ("rows", "programs", "last"), [(1, 10, "1 row"), (4, 3, "2 rows"), (64, 1, "10 rows")]
)
def test_the_partials_add_up_to_the_same_gradient(rows, programs, last):
    html = draw_partials(rows, 10)
    partials = re.findall(r"partial, column 0.*?>([−\d]+)</text>", html)
    assert len(partials) == programs
    assert sum(int(text.replace("−", "-")) for text in partials) == TERMS[:, 0].sum()
    assert f"Program {programs - 1} takes {last} " in html


def test_a_partial_for_every_row_doubles_the_bytes():
    assert (scratch_traffic(1), scratch_traffic(16)) == (1, 1 / 16)
