"""pdb in a kernel, driven by a script of commands."""

import bdb
import io
import pdb
import re
import sys

import pytest
import torch

from tritonlab.runtime import routing
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options

SOURCE = """
import pdb

@triton.jit
def doubled(x):
    twice = x + x
    return twice

{decorator}
@triton.jit
def kernel(x_ptr, out_ptr, DEBUG: tl.constexpr):
    i = tl.arange(0, 4)
    x = tl.load(x_ptr + i, mask=i < 3)
    if DEBUG:
        {stop}
    y = doubled(x)
    z = y - 1
    tl.store(out_ptr + i, z, mask=i < 3)

def run(x, debug=True):
    out = torch.empty_like(x)
    kernel[(1,)](x, out, debug)
    return out
"""
STOPS = ["breakpoint()", "pdb.set_trace()", "import pdb; pdb.set_trace()"]
X = torch.tensor([1.0, 2.0, 3.0])


@pytest.fixture
def session(define, monkeypatch, capsys):
    """Calls the wrapper with these commands typed at pdb, and returns what pdb printed."""

    def set_trace():
        pdb.Pdb(nosigint=True, readrc=False).set_trace(sys._getframe(1))

    def go(commands, stop="breakpoint()", decorator="", edit=("", "")):
        routing.install()
        monkeypatch.setattr(pdb, "set_trace", set_trace)  # In place of pytest's.
        monkeypatch.setattr(sys, "breakpointhook", set_trace)
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(commands) + "\n"))
        module = define(SOURCE.format(stop=stop, decorator=decorator).replace(*edit))
        assert module.run(X).tolist() == [1, 3, 5]
        return capsys.readouterr().out

    return go


def lines_in(output):
    return re.findall(r"^(?:\(Pdb\) )?> .*\)(\w+)\(\).*\n-> (.*)", output, re.MULTILINE)


@pytest.mark.parametrize("stop", STOPS)
def test_it_stops_once_in_the_kernels_own_frame(session, stop):
    """The masked load has no `other`, so the launch is made twice more."""
    output = session(["p x", "list", "continue"], stop)
    assert [function for function, _ in lines_in(output)] == ["kernel"]
    assert re.search(r"\[ ?1\., +2\., +3\., nan\]  fp32\[4\]", output)
    assert "x = tl.load(x_ptr + i, mask=i < 3)" in output


def test_next_and_step_go_through_the_users_lines_alone(session):
    assert lines_in(session(["step", "step", "step", "return", "next", "step", "step", "continue"]))[1:] == [
        ("doubled", "def doubled(x):"),
        ("doubled", "twice = x + x"),
        ("doubled", "return twice"),
        ("doubled", "return twice"),
        ("kernel", "z = y - 1"),
        ("kernel", "tl.store(out_ptr + i, z, mask=i < 3)"),
        ("kernel", "tl.store(out_ptr + i, z, mask=i < 3)"),
    ]


def test_expressions_mean_what_they_would_in_the_kernel_or_else_in_numpy(session):
    output = session(
        ["next", "p x_ptr + i", "tl.sum(i)", "p x[1] * 10", "p missing", "p tl.load(x_ptr + i)", "continue"]
    )
    for expected in ("x_ptr + [0, 1, 2, 3]", "6  int32", "20.0", "NameError", "lane 3 (offset 3)"):
        assert expected in output


def test_a_helper_stops_and_an_autotuners_trial_does_not(session):
    tuned = "@triton.autotune([triton.Config({}, num_warps=w) for w in (1, 2)], [])"
    output = session(
        ["continue"], "pass", tuned, ("    return twice", "    pdb.set_trace()\n    return twice")
    )
    assert [function for function, _ in lines_in(output)] == ["doubled"]


def test_quitting_is_not_the_machines_fault(session):
    with pytest.raises(bdb.BdbQuit):
        session(["quit"])


@pytest.mark.parametrize("stop", STOPS)
def test_an_observed_call_refuses_it_even_after_it_was_debugged(session, stop):
    session(["continue"], stop)
    run = next(m for name, m in reversed(sys.modules.items()) if name.startswith("student_")).run
    failure = observe(run, [X], Options()).failure
    assert (failure.cause, failure.site.code) == ("compile-error", stop)
    assert "remove this line" in failure.message


def test_a_breakpoint_that_a_constexpr_switches_off_is_fine_as_on_a_gpu(define):
    module = define(SOURCE.format(stop="breakpoint()", decorator=""))
    assert observe(module.run, [X, False], Options()).failure is None


def test_a_breakpoint_in_a_wrapper_cannot_hang_an_observed_call():
    for stop in (lambda: breakpoint(), lambda: pdb.set_trace()):
        assert observe(stop, [], Options()).failure.title == "A breakpoint is left in"
