"""`show_draws`: what it calls a repeat, what it calls unused, and how it copes with size and failure."""

import re
import textwrap

import pytest
import torch

from tests.answers import IMPORTS
from tritonlab import show_draws
from tritonlab.widgets.kit.explorer import Explorer

KERNEL = """
@triton.jit
def kernel(out_ptr, n, seed, BLOCK: tl.constexpr):
    pid = tl.program_id(0)
    lanes = tl.arange(0, BLOCK)
    i = pid * BLOCK + lanes
{body}
    tl.store(out_ptr + i, y, mask=i < n)

def noise(x, seeds, block):
    outs = [torch.empty_like(x) for _ in seeds]
    for out, seed in zip(outs, seeds):
        kernel[(triton.cdiv(len(x), block),)](out, len(x), seed, BLOCK=block)
    return outs
"""


@pytest.fixture
def view(define, monkeypatch):
    def go(body, n=10, seeds=(42,), block=4):
        shown = []
        monkeypatch.setattr(Explorer, "present", lambda explorer, text: shown.append(explorer))
        module = define(IMPORTS + KERNEL.format(body=textwrap.indent(body, "    ")))
        show_draws(module.noise, torch.zeros(n), list(seeds), block=block)
        return shown[0] if shown else None

    return go


def cells(explorer, state="", **picks):
    figure = explorer.view(picks)["html"].partition("tl-legend")[0]
    return len(re.findall(rf'<g class="cell c\d {state}', figure))


@pytest.mark.parametrize(
    ("body", "repeats", "unused"),
    [
        ("y = tl.rand(seed, i)", 0, 2),
        ("y = tl.rand(seed, lanes)", 10, 2),
        ("y = tl.rand(seed + pid, lanes)", 0, 2),
        ("y = tl.rand(seed + (pid.to(tl.int64) << 32), lanes)", 0, 2),
        ("y = tl.rand(seed, (pid.to(tl.int64) << 32) + lanes)", 0, 2),
        ("y = tl.rand(seed, i % n)", 0, 2),
        ("y = tl.rand(seed, i) + tl.rand(seed, i + n)", 0, 4),
        ("spare = tl.rand(seed, i)\ny = tl.rand(seed, i)", 0, 14),
        ("_, _, c, _ = tl.rand4x(seed, i)\ny = c + tl.rand(seed, i)", 0, 4),
        ("y = tl.randn(seed, i) + tl.rand(seed, i)", 20, 4),
        ("y = tl.rand(seed, pid * 0)", 3, 0),
        ("y = tl.sum(tl.rand(seed, i[:, None] * 2 + tl.arange(0, 2)[None, :]), 1)", 0, 4),
    ],
)
def test_only_words_that_reach_the_result_count_as_repeats(view, body, repeats, unused):
    explorer = view(body)
    assert (cells(explorer, "twice"), cells(explorer, "masked")) == (repeats, unused)
    assert ("No number is used twice" in explorer.view({})["html"]) == (repeats == 0)


def test_a_script_is_told_of_a_repeat(define, capsys):
    module = define(IMPORTS + KERNEL.format(body="    y = tl.rand(seed, lanes)"))
    (finding,) = show_draws(module.noise, torch.zeros(10), [42], block=4).findings
    assert (finding.kind, finding.site.code) == ("wrong-distribution", "tl.rand(seed, lanes)")
    assert "10 draws share their numbers" in capsys.readouterr().out


def test_hovering_gives_the_pair_its_numbers_and_its_twin(view):
    explorer = view("y = tl.rand(seed, lanes)")
    assert cells(explorer, program=2) == 4
    html = explorer.view({"program": 2})["html"]
    assert "program 1, lane 0, line 13\nseed 42, counter 0\nword 0: 0.774080  repeated" in html
    assert "also drawn by program 0, lane 0, line 13 and 1 more" in html


def test_repeats_are_found_across_launches(view):
    explorer = view("y = tl.rand(seed + pid, lanes)", n=8, seeds=(7, 8))
    assert [cells(explorer, "twice", launch=1, program=program) for program in (1, 2)] == [4, 0]


def test_a_large_run_is_summarised_and_paged_with_nothing_called_a_repeat(view):
    explorer = view("y = tl.rand(seed, lanes)", n=50_000, seeds=(2**63 - 1,), block=1024)
    html = explorer.view({"page": 10**6, "label": 1})["html"]
    assert "50,176 draws from 1 seed" in html
    assert "1,024 different (seed, counter) pairs" in html
    assert (cells(explorer), cells(explorer, "twice")) == (160, 0)


def test_a_stopped_run_shows_its_fault_and_its_draws_so_far(view):
    explorer = view("y = tl.rand(seed, i)\ntl.store(out_ptr + i, y)")
    assert "out-of-bounds-write" in explorer.intro
    assert "stopped too soon" in explorer.view({})["html"]


def test_it_says_when_there_is_nothing_to_draw(view, capsys):
    assert view("y = i") is None
    show_draws("nowhere")
    no_draws, undefined = capsys.readouterr().out.splitlines()
    assert "no kernel called `tl.rand`" in no_draws
    assert "`nowhere` is not defined" in undefined
