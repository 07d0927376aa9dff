"""`show` as a debugger: every line and its variables, and where a picked element came from."""

import html
import json
import os
import re
import subprocess
import sys

import pytest
import torch

from tests.answers import IMPORTS, ROOT, solution
from tritonlab import check, cost, show
from tritonlab.runtime import cards, machine
from tritonlab.runtime.debugger import replay
from tritonlab.widgets.kit.explorer import Explorer

LINES, ORIGINS = 1, 2
SOURCE = """
@triton.jit
def centred(x, mean):
    shifted = x + mean
    return shifted

@triton.jit
def means(x_ptr, mean_ptr, n, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        total += tl.load(x_ptr + row * n + columns, mask=columns < n, other=0.0)
    tl.store(mean_ptr + row, tl.sum(total) / n)

@triton.jit
def finish(x_ptr, mean_ptr, out_ptr, n):
    rows, columns = tl.arange(0, 2)[:, None], tl.arange(0, 8)[None, :]
    pointers = x_ptr + rows * n + columns
    x = tl.load(pointers, mask=columns < n)
    y = centred(x, tl.load(mean_ptr + rows))
    tl.store(out_ptr + rows * n + columns, y, mask=columns < n)

def centre(x):
    mean, out = torch.empty(2, device=x.device), torch.empty_like(x)
    means[(2,)](x, mean, x.shape[1], 4)
    finish[(1,)](x, mean, out, x.shape[1])
    return out

def reference(x):
    return x - x.mean(1, keepdim=True)
"""
X = torch.tensor([[1.0, 2, 3, 4, 5, 6], [10, 20, 30, 40, 50, 60]])


class Screen:
    """An open debugger, used as the browser uses it."""

    def __init__(self, explorer):
        self.explorer, self.view = explorer, explorer.view({})

    def move(self, **picks):
        self.view = self.explorer.view(self.view["picks"] | picks)
        return self

    def pick(self, start):
        """The first cell whose tip starts so, or button or line with that text."""
        for tag, text in re.findall(
            r"(<[^>]*data-pick=[^>]*>)(?=(.*?)</(?:div|button)>)?", self.view["html"], re.DOTALL
        ):
            if f'data-tip="{start}' in tag or ("data-tip" not in tag and start in html.unescape(text)):
                return self.move(**json.loads(html.unescape(re.search('data-pick="(.*?)"', tag)[1])))
        raise AssertionError(f"nothing to pick at {start}")

    @property
    def text(self):
        picture = re.sub(r'<div class="tl-source">.*?</div></div>', "", self.view["html"])
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", picture)).split())

    @property
    def tips(self):
        return list(map(html.unescape, re.findall('data-tip="([^"]*)"', self.view["html"])))

    def control(self, name):
        return next(control for control in self.view["controls"] if control["name"] == name)


@pytest.fixture
def debug(monkeypatch):
    def opened(*args, **kwargs):
        explorers = []
        monkeypatch.setattr(Explorer, "present", lambda explorer, text: explorers.append(explorer))
        shown = show(*args, **kwargs)
        screen = Screen(explorers[0])
        screen.findings = shown.findings
        return screen

    return opened


@pytest.fixture
def module(define):
    return define(SOURCE)


def test_every_line_is_a_step_and_so_is_each_turn(debug, module):
    screen = debug(module.centre, X).move(view=LINES, program=2)
    first = int(screen.control("line")["text"].split()[0])
    lines = [screen.move(line=i).control("line")["text"] for i in range(screen.control("line")["count"])]
    assert [int(line.split()[0]) - first for line in lines] == [0, 1, 2, 3, 4, 5, 3, 4, 5, 3, 6]
    assert "Turn 1 of 2" in screen.move(line=5).text
    assert "total float32 [4] 0 10 1 20 2 30 3 40" in screen.text
    screen.pick("next turn")
    assert "It reads x[1, 4:6] , in 2 of 4 lanes" in screen.text
    assert "total[0] = 10 + 50 = 60" in screen.text
    assert "total[1] = 80\nwas 20" in screen.tips
    for scalar in ("start = 4 int32", "BLOCK = 4 constexpr", "x_ptr = x + 0 pointer to float32"):
        assert scalar in screen.text


def test_a_helpers_lines_pointers_and_undefined_lanes_are_shown(debug, module):
    screen = debug(module.centre, X).move(view=LINES, launch=1).pick("x = tl.load(pointers")
    assert "pointers pointer to float32 [2, 8], offsets in x" in screen.text
    assert {"pointers[1, 2] = x + 8\npoints at x[1, 2]", "pointers[1, 6] = x + 12\noutside the tensor"} < {
        *screen.tips
    }
    screen.pick("shifted = x + mean")
    assert "This is in centred , called from line" in screen.text
    assert "shifted[1, 0] = 45" in screen.tips
    assert sum(tip.startswith("shifted[") and "undefined" in tip for tip in screen.tips) == 4


def test_an_element_is_followed_through_a_broadcast_scratch_a_reduction_and_a_loop(debug, module):
    screen = debug(module.centre, X).move(launch=1).pick("out[1, 2]")
    steps = [
        "out[1, 2] = 65",
        "shifted[1, 2] = 30 + 35 = 65",
        "centred(x, tl.load(mean_ptr + rows)) for centred mean[1, 0] = load(mean[1]) = 35",
        "Program 1 of means",
        "mean[1] = sum(60, 80, 30, 40) / 6",
    ]
    places = [screen.text.index(step) for step in [*steps, "turn 2 of 2", "turn 1 of 2"]]
    assert places == sorted(places)
    assert "It came from x[1, 0:6] ." in screen.text
    assert "Program 0 of means" not in screen.text
    assert "It came from x[1, 1:6:4] ." in screen.pick("total[1] = 80").text


@pytest.mark.parametrize(
    ("value", "sources"),
    [
        ("tl.dot(a, b)", "a[2, 0:16] and b[0:16, 3]"),
        ("tl.where(j < 3, a, b)", "b[2, 3]"),
        ("tl.where(a > 0, b, 0.0)", "a[2, 3] and b[2, 3]"),
        ("tl.trans(a) * tl.max(b, 0)[None, :]", "a[3, 2] and b[0:16, 3]"),
        ("tl.cumsum(a, 1) + tl.cumsum(b, 0, reverse=True)", "a[2, 0:4] and b[2:16, 3]"),
        ("tl.gather(a, 15 - j + 0 * i, 1)", "a[2, 12]"),
        ("tl.split(tl.join(a, b))[1]", "b[2, 3]"),
        ("tl.load(a_ptr + (b * 5).to(tl.int32))", "a[0, 5] and b[2, 3]"),
        ("tl.extra.libdevice.pow(a, b)", "a[2, 3] and b[2, 3]"),
        ("tl.make_tensor_descriptor(b_ptr, [16, 16], [16, 1], [16, 16]).load([1, 0])", "b[3, 3]"),
    ],
)
def test_an_element_comes_from_just_the_elements_that_it_should(debug, define, monkeypatch, value, sources):
    monkeypatch.setattr(
        machine, "chosen", cards.find("A100")
    )  # A later card's descriptors need an allocator.
    kernel = define(f"""
        import triton.language.extra.libdevice

        @triton.jit
        def kernel(a_ptr, b_ptr, out_ptr):
            i, j = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
            a, b = tl.load(a_ptr + i * 16 + j), tl.load(b_ptr + i * 16 + j)
            tl.store(out_ptr + i * 16 + j, {value})
        """).kernel
    screen = debug(kernel[(1,)], *(torch.ones(16, 16) for _ in range(3))).pick("out[2, 3]")
    assert f"It came from {sources} ." in " ".join(screen.text.split())


def test_the_lines_behind_a_nan_stay_with_its_lane(define):
    kernel = define("""
        @triton.jit
        def kernel(x_ptr, out_ptr):
            i = tl.arange(0, 4)
            p = tl.load(x_ptr + i, i < 3, other=0.0)
            terms = p * tl.log(p)
            tl.store(out_ptr, tl.sum(terms))
        """).kernel
    assert "p[1] = load(x[1]) = 0" in show(kernel[(1,)], torch.tensor([0.5, 0, 0.5]), torch.ones(1)).text
    assert "p[3] = " in show(kernel[(1,)], torch.ones(3), torch.ones(1)).text


def test_against_marks_what_is_wrong_and_opens_on_it(debug, module):
    screen = debug(module.centre, X, against=module.reference)
    assert [finding.kind for finding in screen.findings] == ["wrong-value"]
    assert "out[0, 0] is 4.5, and should be -2.5." in screen.text
    assert screen.view["html"].count(' wrong"') == 12
    assert "out[0, 1] is 5.5" in screen.pick("next wrong").text
    assert debug(module.centre, X, against=lambda x: x + x.mean(1, keepdim=True)).findings == []


def test_a_functions_own_against_is_left_to_it(debug, module):
    assert debug(lambda x, against: module.centre(against(x)), X, against=torch.neg).findings == []


@pytest.mark.slow
def test_a_failed_check_says_how_to_open_its_smallest_input(debug, define, module, monkeypatch):
    report = check(module.centre, against=module.reference, inputs=lambda n=4: (X[:, :n].clone(),), n=[2, 5])
    assert "`show(check(...))` steps through" in str(report)
    assert "out[0, 0] is 2.5, and should be -0.5." in debug(report).text

    vector_add = define(solution("vector_add").replace("x + y", "x - y")).vector_add
    assert '`show("vector_add")`' in str(report := check("vector_add"))
    assert "out[0] = 4 - 8 = -4" in debug(report).text
    assert "out[0] = 4 - 8 = -4" in show("vector_add").text
    assert show(vector_add, X[0], X[1]).findings == [], "only a name says that it is the exercise"
    monkeypatch.setitem(globals(), "vector_add", vector_add)
    screen = debug("vector_add", X[0], X[1])
    assert screen.control("step")["shown"], "a lesson's text speaks of it"
    assert "out[0] is -9, and should be 11." in screen.move(view=ORIGINS).text


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("tl.where(i < 2, x, -float('inf'))", None),
        ("tl.where(x > 0, tl.log(x), 0.0)", None),
        ("tl.where(i < 2, -float('inf'), -tl.exp(x * 100))", "exp(200) is too large"),
        ("x / x", "0 divided by 0"),
    ],
)
def test_only_what_arithmetic_made_and_stored_is_a_finding(define, value, found):
    kernel = define(f"""
        @triton.jit
        def kernel(x_ptr):
            i = tl.arange(0, 4)
            x = tl.load(x_ptr + i)
            tl.store(x_ptr + i, {value})
        """).kernel
    findings = show(kernel[(1,)], torch.tensor([-1.0, 0, 2, 3])).findings
    assert [found in finding.message for finding in findings] == [True] * bool(found)


def test_only_the_program_that_is_looked_at_is_traced(debug, define, monkeypatch):
    traced, trace = [], replay.Replay.trace
    monkeypatch.setattr(
        replay.Replay, "trace", lambda self, program: traced.append(program) or trace(self, program)
    )
    screen = debug(define(solution("vector_add")).vector_add, torch.ones(800), torch.ones(800))
    assert traced == []
    screen.move(view=LINES, program=71).move(line=3).move(view=ORIGINS, column=799)
    assert traced == [70, 99]


def test_a_program_that_was_stopped_or_is_too_long_shows_its_lines_so_far(debug, define, module, monkeypatch):
    stray = define(SOURCE.replace("pointers, mask=columns < n", "pointers")).centre
    text = debug(stray, X).move(view=LINES, launch=1, line=99).text
    assert "tl.load(pointers) The program was stopped here" in text
    monkeypatch.setattr(replay, "_LARGEST_TRACE", 20_000)
    screen = debug(module.centre, X)
    assert "too long to follow" in screen.move(view=LINES, line=99).text
    assert "is not followed" in screen.move(view=ORIGINS).text


def test_a_helper_that_is_redefined_later_does_not_change_the_picture(debug, define, module):
    screen = debug(module.centre, X)
    module.centred = define(SOURCE.replace("x + mean", "x * mean")).centred
    assert "shifted[0, 0] = 1 + 3.5" in screen.move(view=ORIGINS).text


@pytest.mark.parametrize("command", [show, cost])
def test_every_tensor_is_copied_and_what_is_shared_stays_so(define, command):
    kernel = define("""
        @triton.jit
        def kernel(x_ptr):
            tl.store(x_ptr, tl.load(x_ptr) + 1)
        """).kernel
    seen = []

    def bump(first, *, named, nested):
        for tensor in (first, named, nested["deep"][0]):
            kernel[(1,)](tensor)
        seen.append(first.tolist())

    x = torch.zeros(2)
    command(bump, x, named=x, nested={"deep": [x[1:]]})
    assert (x.tolist(), seen[0]) == ([0, 0], [2, 1])


def test_arguments_that_share_memory_keep_their_names_and_their_figures(define):
    add, x = define(solution("vector_add")).vector_add, torch.ones(8)
    assert cost(add, x, x).tensors == cost(add, x, x.clone()).tensors


@pytest.mark.slow
def test_a_script_needs_no_ipython_and_gets_text(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        IMPORTS
        + """
import sys
sys.modules.update(dict.fromkeys(["IPython", "anywidget", "ipywidgets", "traitlets", "pydantic"]))
from tritonlab import check, cost, show

@triton.jit
def kernel(x_ptr):
    breakpoint()
    tl.store(x_ptr, tl.program_id(0))

for command in (show, cost):
    print("returned", [finding.kind for finding in command(kernel[(2,)], torch.ones(1)).findings])
print(check("vector_add", lambda x, y: kernel[(2,)](x)).status)
"""
    )
    typed = "p x_ptr\ncontinue\ncontinue\n" * 2
    done = subprocess.run(
        [sys.executable, script],
        input=typed,
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
    )
    assert done.returncode == 0, done.stderr
    for words, times in [
        ("-> tl.store", 4),
        ("x_ptr + 0", 2),
        ("Programs 0 and 1 both write", 2),
        ("returned ['race']", 2),
    ]:
        assert done.stdout.count(words) == times, done.stdout
    assert "remove this line" in done.stdout
