"""Model-written slips in kernels that are in no lesson, and what is said of each."""

import linecache

import numpy as np
import pytest
import torch
import triton
from packaging.version import Version

from tests.answers import ROOT, solution
from tests.sweep import kernels
from tritonlab.answers.answer_file import Answer
from tritonlab.checking.compare import Expectation
from tritonlab.checking.judge import in_process, judge
from tritonlab.checking.remote import judge_answer
from tritonlab.checking.report import Finding, Mismatch
from tritonlab.checking.slips.symptoms import describe_symptoms
from tritonlab.checking.trial import Trial
from tritonlab.course.marking.hidden import load_hidden
from tritonlab.exercises import find_exercise
from tritonlab.exercises.inputs import Tensor, exactly, normal
from tritonlab.exercises.model import Case, Exercise
from tritonlab.layout import Course
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.recording import Launch, Recording
from tritonlab.sweep.judge import sweep
from tritonlab.widgets.views.report import report_html

# fmt: off
SOURCES = {
    "shift": """
@triton.jit
def leaky(x):
    return tl.where(x > 0, x, 0.5 * x)

@triton.jit
def kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = i < n
    x = tl.load(x_ptr + (i + n - 1) % n, mask=mask).to(tl.float32)
    y = tl.load(y_ptr + i, mask=mask)
    tl.store(out_ptr + i, leaky(x) - y, mask=mask)

def shift(x, y):
    out, n = torch.empty_like(x), len(x)
    kernel[(triton.cdiv(n, 16),)](x, y, out, n, BLOCK=16)
    return out
""",
    "spread": """
@triton.jit
def kernel(x_ptr, stride_m, stride_n, out_ptr, m, n, eps, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.arange(0, BLOCK)
    mask = (rows[:, None] < m) & (columns[None, :] < n)
    x = tl.load(x_ptr + rows[:, None] * stride_m + columns[None, :] * stride_n, mask, -float("inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x, axis=1)[:, None])
    mean = tl.sum(weights, axis=1) / n
    tl.store(out_ptr + rows, tl.sqrt(mean + eps), rows < m)

def spread(x):
    (m, n), out = x.shape, x.new_empty(len(x))
    kernel[(triton.cdiv(m, 8),)](x, x.stride(0), x.stride(1), out, m, n, 1e-3, 8, 8)
    return out
""",
    "product": """
@triton.jit
def kernel(a_ptr, b_ptr, c_ptr, m, n, k, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    inner = tl.arange(0, TILE)
    a_ptrs = a_ptr + rows * k + inner[None, :]
    b_ptrs = b_ptr + inner[:, None] * n + columns
    acc = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        a = tl.load(a_ptrs, (rows < m) & (start + inner[None, :] < k), 0.0)
        b = tl.load(b_ptrs, (start + inner[:, None] < k) & (columns < n), 0.0)
        acc += tl.dot(a, b, input_precision="ieee")
        a_ptrs += TILE
        b_ptrs += TILE * n
    tl.store(c_ptr + rows * n + columns, acc, (rows < m) & (columns < n))

def product(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    kernel[(triton.cdiv(m, 16), triton.cdiv(n, 16))](a, b, c, m, n, k, 16)
    return c
""",
}


def exercise(name, parameters, spec, *cases):
    return Exercise(name, parameters, "", spec=spec, cases=cases, hints=("A hint.",), tolerance=lambda *_: 3e-5)


def shifted(x, y):
    return torch.nn.functional.leaky_relu(x.roll(1), 0.5) - y


EXERCISES = {one.id: one for one in (
    exercise(
        "shift", ("x", "y"), shifted,
        *(Case("float32", Tensor((n,)), Tensor((n,))) for n in (2, 5, 21, 37)),
        Case("float16", *[Tensor((21,), torch.float16)] * 2),
    ),
    exercise(
        "spread", ("x",), lambda x: ((x - x.amax(1, True)).exp().mean(1) + 1e-3).sqrt(),
        *(Case("plain", Tensor(shape, values=normal(-3))) for shape in ((2, 3), (7, 5), (19, 7))),
        Case("views", Tensor((7, 5), strides=(2, 14))),
        Case("float16", Tensor((19, 7), torch.float16)),
    ),
    exercise(
        "product", ("a", "b"), torch.matmul,
        *(Case("all", Tensor((m, k)), Tensor((k, n))) for m, n, k in ((2, 3, 5), (5, 19, 21), (35, 19, 37))),
    ),
)}
DOT = 'tl.dot(a, b, input_precision="ieee")'
TUNED = (
    "@triton.jit\ndef kernel",
    "@triton.autotune([triton.Config({}, num_warps=w) for w in (4, 2)], key=[])\n@triton.jit\ndef kernel",
)
IN_PLACE = (*TUNED, "leaky(x) - y", "tl.load(out_ptr + i, mask) + leaky(x) - y", "empty_like", "zeros_like")
CAST = ("    mask = i < n\n", "    mask = i < n\n    y_ptr = y_ptr.to(tl.pointer_type(tl.float32))\n")
NO_STRIDES = ("stride_m, stride_n, ", "", "x.stride(0), x.stride(1), ", "", "* stride_m", "* n", " * stride_n", "")
SIGN = ("leaky(x) - y", "leaky(x) + y")

#: The kernel, the edits that spoil it, and two things that the one lead must say.
QUICK = {
    "a sign": ("shift", SIGN, "A sign is wrong", "`leaky(x) - y` in place of `leaky(x) + y` on line 18"),
    "a negative remainder": ("shift", ("i + n - 1", "i - 1"), "keeps the sign", "((i - 1) % n + n) % n"),
    "in a helper": ("shift", ("x, 0.5 * x", "0.5 * x, x"), "second argument", "line 10, in `leaky`"),
    "a grid": ("shift", ("triton.cdiv(n, 16)", "1"), "too few programs", "`triton.cdiv(n, BLOCK)`"),
    "trial runs": ("shift", IN_PLACE, "trial runs", 'restore_value=["out_ptr"]'),
    "an axis": ("spread", ("weights, axis=1", "weights, axis=0"), "wrong axis", "`tl.sum(weights, axis=1)`"),
    "no strides": ("spread", NO_STRIDES, "`x` has strides (2, 14)", "a contiguous `x`"),
}
SLOW = {
    "a pointer cast": ("shift", CAST, "A cast of a pointer", "`y_ptr` in place of"),
    "bytes": ("shift", ("y_ptr + i", "y_ptr + i * 4"), "not bytes", "`y_ptr + i` in place of"),
    "an edge": ("shift", ("i < n", "i <= n"), "at its edge", "mask = i < n`"),
    "a block's start": ("shift", (") * BLOCK +", ") +"), "starts in the wrong place", "tl.program_id(0) * BLOCK"),
    "no mask": ("shift", ("i, mask=mask)", "i)"), "should be masked", "`mask=mask`"),
    "arguments": ("shift", ("(x, y, out, n", "(y, x, out, n"), "`x_ptr` and `y_ptr` are mixed up", "line 22"),
    "one tensor twice": ("shift", ("load(y_ptr", "load(x_ptr"), "never uses `y_ptr`", "y_ptr + i"),
    "brackets": ("shift", ("(i + n - 1) % n", "i + (n - 1) % n"), "wrong order", "(i + (n - 1)) % n"),
    "no axis": ("spread", ("tl.max(x, axis=1)[:, None]", "tl.max(x)"), "with no axis", "keep_dims=True"),
    "a broadcast": ("spread", ("=1)[:, None]", "=1)[None, :]"), "spread along", "tl.max(x, axis=1)[:, None]"),
    "no broadcast": ("spread", ("=1)[:, None]", "=1)"), "spread along", "With `tl.max(x, axis=1)[:, None]`"),
    "padding": ("spread", ('-float("inf")', "0.0"), "masked off count", '-float("inf")'),
    "the block's length": ("spread", ("/ n", "/ BLOCK"), "`BLOCK` counts the lanes", "axis=1) / n`"),
    "a base": ("spread", ("tl.exp", "tl.exp2"), "base 2", "With `tl.exp("),
    "a minimum": ("spread", ("tl.max", "tl.min"), "", "With `tl.max(x, axis=1)`"),
    "no epsilon": ("spread", (" + eps", ""), "never uses `eps`", "+ eps"),
    "no root": ("spread", ("tl.sqrt(mean + eps)", "mean + eps"), "", "tl.sqrt(mean + eps), rows < m)` in place"),
    "n - 1": ("spread", ("/ n", "/ (n - 1)"), "", "With `tl.sum(weights, axis=1) / n`"),
    "16 bits": ("spread", ("weights, axis", "weights.to(tl.float16), axis"), "16 bits", "to(tl.float32)"),
    "strides": ("spread", ("x.stride(0), x.stride(1)", "x.stride(1), x.stride(0)"), "stride_m", "mixed up"),
    "a stride": ("spread", ("x.stride(0),", "x.stride(1),"), "`stride_m` the wrong value", "`x.stride(0)`"),
    "a short block": ("spread", ("8, 8)", "8, 4)"), "does not cover `n`", "next_power_of_2(n)"),
    "a star": ("product", (DOT, "a * b"), "not a matrix product", DOT),
    "tf32": ("product", (DOT, "tl.dot(a, b)"), "tf32", '`input_precision="ieee"`'),
    "a transpose": ("product", ("(a, b, input", "(a, tl.trans(b), input"), "wrong way round", DOT),
    "no sum": ("product", ("acc +=", "acc ="), "throws away", "`acc + tl.dot"),
    "a reset": ("product", ("        acc +=", "        acc = tl.zeros_like(acc)\n        acc +="), "throws away", "line 19 taken out"),  # noqa: E501
    "no advance": ("product", ("        b_ptrs += TILE * n\n", ""), "not advanced", "b_ptrs + start * n"),
    "a short advance": ("product", ("+= TILE * n", "+= TILE"), "wrong amount", "b_ptrs += TILE * n"),
    "a lost result": ("product", ("a_ptrs += TILE", "tl.add(a_ptrs, TILE)"), "thrown away", "a_ptrs = tl.add"),
    "a lost product": ("product", (f"acc += {DOT}", DOT.replace("b,", "b, acc,")), "thrown away", "acc = tl.dot"),
    "grid axes": ("product", ("program_id(1)", "program_id(0)"), "axis of the grid", "With `tl.program_id(1)`"),
    "a loop's end": ("product", ("range(0, k,", "range(0, m,"), "another axis", "range(0, k, TILE)"),
    "half a mask": ("product", ("acc, (rows < m) & (columns < n)", "acc, rows < m"), "lacks", "(columns < n)"),
}
# fmt: on


def spoilt(source, edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


@pytest.fixture
def judged(define):
    def run(name, edits):
        return judge(EXERCISES[name], in_process(getattr(define(spoilt(SOURCES[name], edits)), name)))

    return run


def leads(report):
    return report.findings[0].leads


@pytest.mark.parametrize(
    ("name", "edits", "cause", "cure"),
    [pytest.param(*row, id=label) for label, row in QUICK.items()]
    + [pytest.param(*row, id=label, marks=pytest.mark.slow) for label, row in SLOW.items()],
)
def test_a_slip_is_named_with_its_cure_and_nothing_else_is(judged, name, edits, cause, cure):
    report = judged(name, edits)
    assert len(leads(report)) == 1 and cause in leads(report)[0] and cure in leads(report)[0], str(report)


def test_the_finding_points_at_the_slip_and_the_page_shows_the_lead(judged):
    report = judged(*QUICK["an axis"][:2])
    site = report.findings[0].site
    assert "mean = " in linecache.getline(site.file, site.line)
    assert "A reduction runs along the wrong axis" in report_html(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edits", "said", "unsaid"),
    [
        ("softmax", ("tl.max(x, axis=0)", "tl.maximum(x, 0)"), "reduce one block", "Only index"),
        ("matmul", ("acc += tl.dot(a, b)", "tl.dot(a, b, acc)"), "thrown away", "last step along K"),
    ],
)
def test_a_slip_in_an_exercise_is_not_put_down_to_another(define, name, edits, said, unsaid):
    source = spoilt(solution(name), edits)
    message = judge(find_exercise(name), in_process(getattr(define(source), name))).findings[0].message
    assert said in message and unsaid not in message


def test_a_grid_with_too_few_axes_is_named(judged):
    finding = judged("product", ("16), triton.cdiv(n", "16) * triton.cdiv(n", "16))]", "16),)]")).findings[0]
    assert "has no axis 1" in finding.message and "program_id(1)" in finding.site.code


def test_a_pointer_cast_is_not_put_down_to_the_mask(judged):
    explanation = judged("shift", CAST).findings[0].explanation
    assert (
        "holds float16, but the pointer was cast to float32" in explanation and "The mask" not in explanation
    )


def test_a_mask_with_the_wrong_limit_is_not_put_down_to_a_missing_other(judged):
    finding = judged("shift", ("y_ptr + i, mask=mask", "y_ptr + i, mask=i < n - 1")).findings[0]
    assert finding.kind == "undefined-value" and "Give `other`" not in finding.message
    assert finding.site.code.startswith("y = ") and "`mask=i <= n - 1` in place of" in finding.message


@pytest.mark.slow
@pytest.mark.skipif(Version(triton.__version__) >= Version("3.9"), reason="it has no block pointers")
@pytest.mark.parametrize("advance", ["", "block = tl.advance(block, (8, 0))"])
def test_a_block_pointer_is_advanced_along_its_loop(define, advance):
    source = f"""
    @triton.jit
    def kernel(x_ptr, out_ptr, n):
        block, total = tl.make_block_ptr(x_ptr, (2, n), (n, 1), (0, 0), (2, 8), (1, 0)), 0.0
        for _ in range(0, n, 8):
            total += tl.sum(tl.load(block, boundary_check=(0, 1), padding_option="zero"))
            {advance}
        tl.store(out_ptr, total)

    def add(x):
        out = x.new_empty(())
        kernel[(1,)](x, out, x.shape[1])
        return out
    """
    task = exercise("add", ("x",), torch.sum, *(Case("all", Tensor((2, n))) for n in (5, 11, 27)))
    assert "(0, 8)" in leads(judge(task, in_process(define(source).add)))[0]


def test_a_configuration_is_named_by_what_tells_it_from_the_others(judged):
    assert "the one with `num_warps=4`." in judged("shift", (*TUNED, *SIGN)).findings[0].explanation


@pytest.mark.slow
def test_each_of_two_slips_is_named_for_its_own_group(judged):
    narrow = ("weights, axis", "weights.to(x_ptr.dtype.element_ty), axis", "/ n", "* 1e5 / n / 1e5")
    first, second = leads(report := judged("spread", (*NO_STRIDES, *narrow)))
    assert "strides" in first and second.startswith('Another fault shows in the group "float16"')
    assert "16 bits" in report.groups[-1].failure.findings[0].leads[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edits"),
    [
        pytest.param("shift", ("leaky(x) - y", "tl.sin(x) * y"), id="a remainder that does no harm"),
        pytest.param(
            "shift", (*IN_PLACE, "leaky(x) -", "tl.sin(x) -"), id="trial runs that are not the only fault"
        ),
        pytest.param(
            "spread", (*NO_STRIDES, "tl.sqrt(", "tl.sin("), id="strides that are not the only fault"
        ),
        pytest.param("product", (DOT, "tl.dot(a, b) + 3"), id="tf32 that is not the only fault"),
    ],
)
def test_a_change_that_does_not_mend_the_result_is_not_offered(judged, name, edits):
    report = judged(name, edits)
    assert not report.passed and "the result is right" not in str(report)


def test_a_change_that_mends_only_a_tiny_input_is_not_believed(define):
    """2 * 2 is 2 + 2."""
    two = Tensor((1,), values=exactly([2]))
    cases = Case("all", two, two), Case("all", Tensor((21,)), Tensor((21,)))
    task = exercise("shift", ("x", "y"), lambda x, y: x * y * (1 + (x - 2).sin()), *cases)
    assert "With `" not in str(judge(task, in_process(define(SOURCES["shift"]).shift)))


@pytest.mark.slow
def test_a_change_that_the_compiler_refuses_is_not_offered(define):
    """Converting the loaded value alone would change the type of `total` inside the loop."""
    source = """
    @triton.jit
    def kernel(x_ptr, out_ptr, n):
        total = tl.load(x_ptr).to(x_ptr.type.element_ty)
        for i in range(1, n):
            total += tl.load(x_ptr + i)
        tl.store(out_ptr, total)

    def add(x):
        out = x.new_empty(1)
        kernel[(1,)](x, out, len(x))
        return out
    """
    cases = (Case("all", Tensor((n,), torch.float16, normal(1, 0.1))) for n in (301, 401))
    task = exercise("add", ("x",), lambda x: x.sum(0, keepdim=True), *cases)
    assert "after the load of `x_ptr + i`" not in str(judge(task, in_process(define(source).add)))


def test_the_search_leaves_the_kernel_as_it_was(define):
    module = define(spoilt(SOURCES["shift"], SIGN))
    first, second = (str(judge(EXERCISES["shift"], in_process(module.shift))) for _ in range(2))
    assert first == second and "leaky(x) + y" in module.kernel.src


def test_a_search_that_goes_wrong_costs_no_verdict(define):
    runner = in_process(define(spoilt(SOURCES["shift"], SIGN)).shift)

    def breaking(args, options):
        if options.repair:
            raise OSError
        return runner(args, options)

    report = judge(EXERCISES["shift"], breaking)
    assert report.to_json() == judge(EXERCISES["shift"], runner, explains=False).to_json()


@pytest.mark.parametrize("is_grade", [False, True])
def test_neither_a_right_answer_nor_a_grade_is_searched(define, is_grade):
    task, repairs = find_exercise("scale_add"), []
    source = spoilt(solution("scale_add"), (" + y", " - y") * is_grade)
    runner = in_process(define(source).scale_add)

    def watching(args, options):
        repairs.append(options.repair)
        return runner(args, options)

    report = judge(task, watching, hidden=load_hidden(Course(ROOT), task, seed=1) if is_grade else None)
    assert report.passed != is_grade and not any(repairs)


@pytest.mark.slow
def test_the_exam_names_a_slip_without_its_line_or_its_cure(define):
    function = define(spoilt(solution("sequence_sum"), ("< length", "<= length"))).sequence_sum
    reports = [judge(find_exercise("sequence_sum"), in_process(function), explains=e) for e in (True, False)]
    assert leads(reports[0]) == ["A comparison is off by one at its edge."]
    assert reports[0].findings[0].site == reports[1].findings[0].site


@pytest.mark.slow
def test_a_slip_is_found_through_a_worker(server):
    answer = Answer([spoilt(solution("softmax"), ("tl.max(", "tl.min("))], False, {})
    assert "With `tl.max(x, axis=0)`" in str(judge_answer(find_exercise("softmax"), answer, server))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "edits", "choices", "said", "unsaid"),
    [
        (kernels.ATTENTION, ("total * fade +", "total +"), {"d": 32}, "is not rescaled", "many small changes"),
        (kernels.LAYER_NORM, ("n, eps, BLOCK=", "n, eps * 10, BLOCK="), {}, "With 1e-05 for it", "in place of"),
        (kernels.QUANTISE, ("tl.floor(x * (127 / top) + 0.5)", "x * (127 / top)"), {}, "does not round", "many small"),
        # The first sum needs no mask, since its masked lanes were loaded as 0.
        (
            kernels.LAYER_NORM, ("tl.where(mask, x - tl.sum(x, 0) / n, 0.0)", "x - tl.sum(x, 0) / n"), {},
            "tl.where(mask, centred * centred, 0)", "tl.where(mask, x, 0)",
        ),
    ],
    ids=["rescaling", "epsilon", "rounding", "one of two sums"],
)  # fmt: skip
def test_the_real_cause_is_preferred_to_a_change_that_happens_to_work(
    define, source, edits, choices, said, unsaid
):
    own = define(kernels.edited(source, *edits))
    message = sweep(own.f, own.g, own.make, dtype=torch.float32, **choices).findings[0].message
    assert said in message and unsaid not in message


@pytest.mark.slow
def test_a_sweep_finds_a_second_slip_on_larger_inputs(define):
    function = define(spoilt(SOURCES["shift"], (*SIGN, "triton.cdiv(n, 16)", "1"))).shift
    report = sweep(function, shifted, lambda n=12: (torch.randn(n), torch.randn(n)))
    assert "A sign is wrong" in leads(report)[0] and "too few programs" in leads(report)[1], str(report)


RANDOM = np.random.default_rng(0)
RIGHT, WEIGHT, NOISE = RANDOM.normal(size=(4, 11)), RANDOM.normal(size=11), RANDOM.normal(size=(4, 11))


@pytest.mark.parametrize(
    ("got", "said"),
    [
        (-RIGHT, "with its sign flipped"),
        (RIGHT * 11 / 10, "times 1.1, which here equals `n / (n - 1)`."),
        (RIGHT * 8 / 11, "equals `BLOCK / n`."),
        (RIGHT + 3, "plus 3."),
        (RIGHT * (1 + (NOISE > 0)), "Each wrong element is the expected one times 2."),
        (RIGHT / WEIGHT, "divided by `weight`"),
        (WEIGHT + 0 * RIGHT, "equal to `weight`"),
        (RIGHT.T.reshape(4, 11), "transposed"),
        (np.roll(RIGHT, 1, 1), "one place too late along axis 1"),
        (RANDOM.permutation(RIGHT.ravel()).reshape(4, 11), "in the wrong places"),
        (RIGHT * NOISE[:, :1], "Each row is the expected one times a factor"),
        (RIGHT + NOISE * (np.arange(11) >= 8), "Only the first block of `BLOCK` = 8 along axis 1 is right"),
        (RIGHT + NOISE * (np.arange(4) > 0)[:, None], "Only index 0 along axis 0, the first, is right"),
        (RIGHT * (1 + NOISE / 1000), "The errors are small"),
        (NOISE, ""),
        (-RIGHT + NOISE / 4, ""),
        (RIGHT + NOISE * (NOISE > 0), ""),
    ],
)
def test_a_plain_fact_is_stated_only_where_it_holds(got, said):
    launch = Launch("kernel", (4,), None, {"n": "11", "BLOCK": "8"}, constants=["BLOCK"])
    task = exercise("scale", ("weight",), torch.neg, Case("all", 0))
    trial = Trial(
        Run(recording=Recording(launches=[launch])),
        Expectation(task, [torch.from_numpy(WEIGHT)], None),
        [Finding("wrong-value", "", "")],
        Mismatch(got, RIGHT, got != RIGHT),
    )
    symptoms = describe_symptoms(trial, [])
    assert said in symptoms and bool(symptoms) == bool(said)
