"""Pictures of the capstone's results: whose parts it has, how it learned, and what a step costs."""

import math
from collections.abc import Callable, Mapping

from tritonlab.capstone.accounts import Counts, StepCost, Times
from tritonlab.capstone.answers import THIS_LESSON, Answers, Part
from tritonlab.capstone.comparison import Comparison
from tritonlab.checking.wording import dtype_name
from tritonlab.units import count, plain, size_text, time_text
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.chart import Axis, Bars, Chart, around
from tritonlab.widgets.kit.explorer import Buttons, Explorer, switch
from tritonlab.widgets.views.report import finding_html
from tritonlab.widgets.views.speed import with_spread

_YOURS, _PYTORCH = 0, 1
_ERRORS = Axis(
    "error against float64, as a share of the gradient's length", 1e-8, 10, (1e-8, 1e-6, 1e-4, 1e-2, 1),
    lambda error: markup.minus(f"1e{round(math.log10(error))}".replace("1e0", "1")), logarithmic=True,
)  # fmt: skip
_FEW_STEPS = 30
_VERDICTS = {
    "passed": "✓ yours",
    "failed": "✗ failing",
    "not-started": "○ missing",
    "unavailable": "! cannot run here",
}


def _part_row(name: str, part: Part) -> list[str]:
    report, lesson = part.report, part.lesson
    place = f'<a href="../{lesson}/{lesson}.ipynb">{lesson[:2]}</a>' if lesson else "not handed out"
    detail = finding_html(report.findings[0]) if report.findings else ""
    if report.status == "unavailable":
        detail = markup.paragraph(report.note)
    verdict = _VERDICTS[report.status] + ("" if report.passed else ", so PyTorch stands in")
    return [f"<code>{name}</code>", "above" if lesson == THIS_LESSON else place, verdict + detail]


def show_answers(answers: Answers) -> None:
    lead, missing = f"{answers.share} parts are yours.", len(answers.parts) - len(answers.own)
    advice = "To bring one in, make it pass its own check, save its notebook and run this cell again."
    rows = [_part_row(name, part) for name, part in answers.parts.items()]
    lines = [f"{name}: {part.report.status}" for name, part in answers.parts.items()]
    heading = markup.note(lead, advice, "warn") if missing else markup.note(lead, "", "good")
    table = markup.table(("Exercise", "Lesson", "In the model"), rows)
    markup.present(heading + table, "\n".join([lead, *lines]))


def _curves(title: str, curves: Mapping[int, list[float]]) -> str:
    """By colour. A second curve is dashed and has smaller dots, so that two which agree can both be seen."""
    values = [value for curve in curves.values() for value in curve if math.isfinite(value)] or [0.0]
    steps = max(map(len, curves.values()))
    across = around("step", 1, steps, least_step=1)
    chart = Chart(title, across, around(title, min(values), max(values)), (600, 190))
    for index, (colour, curve) in enumerate(curves.items()):
        style, radius = ("thick dashed", 3) if index else ("thick", 6)
        finite = [(step, value) for step, value in enumerate(curve, 1) if math.isfinite(value)]
        if finite:
            chart.line([chart.at(*point) for point in finite], colour=colour, style=style)
        for step, value in finite if steps <= _FEW_STEPS else ():
            tip = f"step {step}: {value:.5f}"
            chart.dot(*chart.at(step, value), colour=colour, radius=radius, tip=tip)
    return chart.svg()


def losses_html(comparison: Comparison, who: str, *, difference: bool = False) -> str:
    yours, pytorch = comparison.yours.losses, comparison.pytorch.losses
    text = f"The last loss is {yours[-1]:.4f}, and PyTorch's {pytorch[-1]:.4f}. "
    if lost := [step for step, loss in enumerate(yours, 1) if not math.isfinite(loss)]:
        text += f"It stopped being a number at step {lost[0]}."
    else:
        text += f"In {count(len(yours), 'step')} they were never more than {comparison.widest_gap:.2g} apart."
    if difference:
        gaps = [one - other for one, other in zip(yours, pytorch, strict=True)]
        return markup.paragraph(text) + _curves("loss, less PyTorch's", {_YOURS: gaps})
    curves = _curves("loss", {_YOURS: yours, _PYTORCH: pytorch})
    return markup.paragraph(text) + curves + legend(colours=(who, "PyTorch"))


def gradients_html(comparison: Comparison, who: str) -> str:
    errors, wrong = comparison.yours.errors, comparison.wrong_gradients
    rows = Bars("the error in each weight's gradient", _ERRORS, len(errors), left=160, length=510, pitch=20)
    for tick in _ERRORS.ticks:
        rows.upright(tick, "rule")
    for row, (name, error) in enumerate(errors.items()):
        y, theirs, style = rows.y(row), comparison.pytorch.errors[name], "bad" if name in wrong else ""
        rows.name_row(row, name, f"mono {style}")
        tip = f"{name}\n{who}: {error:.1e}\nPyTorch: {theirs:.1e}"
        rows.dot(rows.x(error), y, colour=_YOURS, radius=6, tip=tip)
        rows.dot(rows.x(theirs), y, colour=_PYTORCH, radius=3, tip=tip)
        rows.after(row, _ERRORS.high, markup.minus(f"{error:.1e}") + " ✗" * (name in wrong), style)
    dtype = dtype_name(comparison.yours.trainer.size.dtype)
    verdict = f"On the first step, all {len(errors)} gradients agree to within {dtype}'s rounding."
    if wrong:
        verdict = f"On the first step, {len(wrong)} of {len(errors)} gradients are off by more than rounding."
    key = legend(colours=(f"{who}, whose errors are listed on the right", "PyTorch"))
    return markup.note("", verdict, "bad" if wrong else "good") + rows.svg() + key


def comparison_view(comparison: Comparison, answers: Answers) -> Explorer:
    who = f"your model ({answers.share} parts yours)"
    note = "None of the kernels is yours yet, so this only compares PyTorch with itself."
    return Explorer(
        lambda show: losses_html(comparison, who, difference=show) + gradients_html(comparison, "your model"),
        intro="" if answers.has_a_kernel else markup.note("", note, "warn"),
        show=switch("show", "both losses", "their difference"),
    )


def _bars(title: str, amounts: Mapping[str, float], text: Callable[[float], str], longest: float = 0) -> str:
    names, total = sorted(amounts, key=lambda name: -amounts[name]), sum(amounts.values())
    scale = Axis("", 0, max(longest, *amounts.values()))
    bars = Bars(title, scale, len(names), left=160, length=400, pitch=23)
    for row, name in enumerate(names):
        bars.name_row(row, name, "mono")
        bars.bar(row, 0, amounts[name], colour=_YOURS)
        bars.after(row, amounts[name], f"{text(amounts[name])} ({amounts[name] / total:.0%})")
    return bars.figure(f"{title}: {text(total)} in all")


def _left_out(answers: Answers, treatment: str) -> str:
    names = [f"`{name}`" for name in answers.parts if name not in {*answers.own, "training_windows"}]
    return f" PyTorch stands in for {', '.join(names)}: {treatment}." if names else ""


def counts_view(counted: Mapping[str, Counts], answers: Answers) -> Explorer | markup.Rich:
    if not counted:
        text = "Nothing to count yet: none of the model's kernels is yours."
        return markup.Rich(markup.page(markup.paragraph(text, soft=True)), text)

    moved = {name: counts.bytes for name, counts in counted.items()}
    fewest = {name: counts.minimum_bytes for name, counts in counted.items()}
    pictures = {
        "launches": _bars("Launches", {name: counts.launches for name, counts in counted.items()}, plain),
        "bytes moved": _bars("Loaded and stored", moved, size_text),
        "fewest bytes possible": _bars("Each input and result once", fewest, size_text, max(moved.values())),
    }
    note = "One step of the small model, counted from a recording. These are not times."
    intro = markup.paragraph(note + _left_out(answers, "nothing is counted there"), soft=True)
    return Explorer(lambda show: pictures[show], intro=intro, show=Buttons("count", tuple(pictures)))


def _cost_row(who: str, cost: StepCost) -> list[str]:
    replay = with_spread(cost.replay) if cost.replay else "none: a wrapper waits for the device"
    return [who, with_spread(cost.eager), replay, size_text(cost.peak_bytes)]


def times_view(times: Times, answers: Answers) -> Explorer:
    note = f"Measured just now on this machine's {times.card}."
    note += _left_out(answers, "a stand-in is written to be plain, and is slower than PyTorch's own layer")
    rows = [
        _cost_row(f"your model ({answers.share} parts yours)", times.yours),
        _cost_row("PyTorch", times.pytorch),
    ]
    table = markup.table(("", "A step, from Python", "Replayed from a graph", "Peak memory"), rows)
    methods = {"replay": "replayed from a graph", "eager": "from Python"}

    def draw(method: str) -> str:
        return _bars("A step's calls, each timed by itself", times.by_exercise[method], time_text)

    timed = tuple(method for method in methods if times.by_exercise[method])
    intro = markup.paragraph(note, soft=True) + table
    return Explorer(draw, intro=intro, method=Buttons("calls", timed, text=methods.__getitem__))
