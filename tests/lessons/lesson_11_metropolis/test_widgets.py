import math
import re
from itertools import pairwise

import nbformat
import numpy as np
import pytest
import torch

from tests.answers import ROOT, solution
from tritonlab.runtime import machine, routing
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.lesson_11_metropolis import chains, proposals, random_numbers
from tritonlab.widgets.lesson_11_metropolis.targets import BELL, TWO_MODES

STARTS = torch.linspace(-4, 4, 64)[:, None]


@pytest.mark.parametrize(("target", "mean", "variance"), [(BELL, 0, 1), (TWO_MODES, 0.8, 3.61)])
def test_targets_are_densities_with_the_stated_moments(target, mean, variance):
    x = np.linspace(-9, 9, 2001)
    moments = [np.trapezoid(target.density(x) * (x - mean) ** power, x) for power in range(3)]
    assert moments == pytest.approx([1, 0, variance], abs=1e-9)
    assert (target.mean, target.variance) == pytest.approx((mean, variance))


def test_the_walk_follows_the_rule_and_shows_every_kind_of_decision():
    moves = proposals.walk(BELL, 1.5)
    for move, following in pairwise(moves):
        assert move.accepted == (move.u < math.exp((move.x**2 - move.proposal**2) / 2))
        assert following.x == (move.proposal if move.accepted else move.x)
    for step, lead in [(1, "Downhill: rejected."), (2, "Downhill: accepted."), (3, "Uphill: accepted.")]:
        assert lead in proposals.draw_proposals(BELL, 1.5, step)


def test_only_long_steps_cross_the_valley():
    assert all(move.x > 0 for move in proposals.walk(TWO_MODES, 0.3))
    assert any(move.x < 0 for move in proposals.walk(TWO_MODES, 4))


def test_acceptance_follows_theory_and_the_best_step_accepts_44_per_cent():
    runs = chains.sweep(BELL)
    for size, run in runs.items():
        assert run.acceptance == pytest.approx(2 / math.pi * math.atan(2 / size), abs=0.015)
    assert max(runs, key=lambda size: runs[size].effective_size) == 2.4
    for size, text in [(0.1, "Too small."), (2.4, "About right.</b> 44%"), (50, "Too large.")]:
        assert text in chains.draw_step_size(BELL, size)


def test_r_hat_exposes_chains_that_stay_in_their_modes():
    runs = chains.sweep(TWO_MODES)
    assert runs[0.4].acceptance > 0.7
    assert runs[0.4].r_hat > 2
    assert runs[4].r_hat < chains.R_HAT_LIMIT
    assert (runs[4].draws < 0).mean() == pytest.approx(0.3, abs=0.04)


def test_normals_and_their_guards():
    assert "radius 2.15 at 45° gives 1.52 and 1.52" in random_numbers.draw_normals(0.1, 0.125)
    assert "0.1 gives −1.28" in random_numbers.draw_normals(0.1, 0.125)
    assert "radius 5.68" in random_numbers.draw_normals(0, 0)
    assert "0 gives −5.29" in random_numbers.draw_normals(0, 0)


@pytest.mark.parametrize(
    ("layout", "variance", "correlations", "lead"),
    [
        ("separate counters", 1, [0, 0], "Sound."),
        ("same counter", 1.2, [-0.67, 0], "Biased."),
        ("seed + 1", 0.88, [0, -0.67], "Biased."),
    ],
)
def test_a_shared_stream_spoils_the_variance_but_not_the_acceptance_rate(
    layout, variance, correlations, lead
):
    run = recorded.load("streams")[layout]
    assert run["variance"] == pytest.approx(variance, abs=0.02)
    assert run["acceptance"] == pytest.approx(0.705, abs=0.015)
    assert run["correlations"] == pytest.approx(correlations, abs=0.03)
    assert lead in random_numbers.draw_streams(layout)


def cell(edition, cell_id):
    cells = nbformat.read(ROOT / edition / "11-metropolis/11-metropolis.ipynb", 4).cells
    return next(cell.source for cell in cells if cell.id == cell_id)


@pytest.fixture
def shown(monkeypatch, define):
    pages = []
    monkeypatch.setattr(markup, "present", lambda html, text: pages.append(html))

    def run(source=None, step_size=4.0, n_steps=600):
        code = define(f"{source or solution('sample')}\n\n{cell('source', 'two-modes')}")
        chains.show_chains(
            code.sample, code.two_modes, STARTS, step_size=step_size, seed=2024, n_steps=n_steps
        )
        return re.sub(r"<[^>]+>", " ", pages.pop())

    return run


def test_the_timid_run_fails_and_the_bold_one_finds_both_modes(shown):
    assert "The chains disagree." in shown(step_size=0.3, n_steps=300)
    assert "The chains agree. " in shown()


@pytest.mark.parametrize(
    ("old", "new", "n_steps", "says"),
    [
        ("< log_p_new - log_p", "< 0.2 * (log_p_new - log_p)", 400, "on the wrong answer"),
        ("trace_ptr + rows", "trace_ptr + chains", 20, "Is every step"),
        ("trace_ptr + rows", "trace_ptr + 1 + rows", 20, "past the end"),
        ("n_accepted += accept.to(tl.int32)", "n_accepted += 2", 20, "must be between 0 and 20"),
        ("return trace, n_accepted", "return trace", 20, "The result must be"),
        ("< log_p_new - log_p", "> 1", 20, "The chains disagree."),
    ],
)
def test_a_faulty_sampler_is_explained(shown, old, new, n_steps, says):
    assert old in solution("sample")
    assert says in shown(solution("sample").replace(old, new), n_steps=n_steps)


def test_the_stub_is_not_started(shown):
    imports = "import torch\nimport triton\nimport triton.language as tl\n"
    assert "not started" in shown(imports + cell("release", "answer-sample"))


def test_too_short_a_run_is_refused(shown):
    with pytest.raises(ValueError, match="at least 8 steps"):
        shown(n_steps=7)


@pytest.mark.skipif(not machine.has_gpu(), reason="needs a GPU")
def test_the_last_sampler_weighs_the_modes_on_a_gpu(define):
    routing.install()
    code = define(f"{solution('sample')}\n\n{cell('source', 'two-modes')}")
    trace, _ = code.sample(code.two_modes, STARTS.repeat(64, 1).cuda(), 4.0, 2024, 1000)
    assert (trace[200:] < 0).float().mean().item() == pytest.approx(0.3, abs=0.005)
