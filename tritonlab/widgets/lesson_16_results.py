"""Pictures of the capstone's results: whose parts it has, how it learned, and what a step costs."""

import math
from collections.abc import Callable, Mapping

from tritonlab.capstone.accounts import Counts, StepCost, Times
from tritonlab.capstone.answers import THIS_LESSON, Answers, Part
from tritonlab.capstone.comparison import Comparison
from tritonlab.checking.wording import count, dtype_name
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import Canvas, legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer
from tritonlab.widgets.kit.log_chart import Axis, Chart, plain
from tritonlab.widgets.views.report import finding_html
from tritonlab.widgets.views.speed import time_text, with_spread

_YOURS, _PYTORCH = 0, 1
_LEFT, _WIDTH, _ROW = 160, 510, 20
_ERRORS = Axis(
    "",
    1e-8,
    10,
    tuple(10.0**power for power in range(-8, 1, 2)),
    lambda error: f"1e{round(math.log10(error))}".replace("1e0", "1").replace("-", "−"),
)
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
    advice = (
        "To bring one in, make it pass its own check, save its notebook and run this cell again."
        if missing
        else ""
    )
    table = markup.table(
        ("Exercise", "Lesson", "In the model"), [_part_row(*p) for p in answers.parts.items()]
    )
    lines = [f"{name}: {part.report.status}" for name, part in answers.parts.items()]
    heading = markup.box(markup.paragraph(advice, lead=lead), "warn" if missing else "good")
    markup.present(heading + table, "\n".join([lead, *lines]))


def linear_axis(title: str, low: float, high: float, *, whole: bool = False) -> Axis:
    """Widened to round numbers, with at most about six ticks."""
    rough = (high - low or 1) / 6
    power = 10 ** math.floor(math.log10(rough))
    gap = max(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough), whole)
    first = math.floor(low / gap)
    ticks = tuple(gap * index for index in range(first, max(first + 1, math.ceil(high / gap)) + 1))
    return Axis(title, ticks[0], ticks[-1], ticks, lambda tick: markup.number(tick, 8), logarithmic=False)


def _curves(title: str, curves: Mapping[int, list[float]]) -> str:
    """By colour. A second curve is dashed and has smaller dots, so that two which agree can both be seen."""
    values = [value for curve in curves.values() for value in curve if math.isfinite(value)] or [0.0]
    steps = max(map(len, curves.values()))
    across = linear_axis("step", 1, steps, whole=True)
    chart = Chart(title, across, linear_axis(title, min(values), max(values)), height=190)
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
    canvas, bottom = Canvas("the error in each weight's gradient"), _ROW * len(errors)

    def place(error: float) -> float:
        clipped = max(error, _ERRORS.low) if error < _ERRORS.high else _ERRORS.high  # NaN goes to the top.
        return _LEFT + _WIDTH * _ERRORS.share(clipped)

    for tick in _ERRORS.ticks:
        canvas.line([(place(tick), 0), (place(tick), bottom + 4)], style="faint")
        canvas.text(place(tick), bottom + 14, _ERRORS.text(tick), anchor="middle", style="soft")
    title = "error against float64, as a share of the gradient's length"
    canvas.text(_LEFT + _WIDTH / 2, bottom + 33, title, anchor="middle", style="soft")
    for row, (name, error) in enumerate(errors.items()):
        y, theirs = (row + 0.5) * _ROW, comparison.pytorch.errors[name]
        canvas.text(_LEFT - 12, y, name, anchor="end", style="mono bad" if name in wrong else "mono")
        tip = f"{name}\n{who}: {error:.1e}\nPyTorch: {theirs:.1e}"
        canvas.dot(place(error), y, colour=_YOURS, radius=6, tip=tip)
        canvas.dot(place(theirs), y, colour=_PYTORCH, radius=3, tip=tip)
        mark, style = (" ✗", "bad") if name in wrong else ("", "")
        canvas.text(_LEFT + _WIDTH + 12, y, f"{error:.1e}{mark}".replace("-", "−"), style=style)
    dtype = dtype_name(comparison.yours.trainer.size.dtype)
    verdict = f"On the first step, all {len(errors)} gradients agree to within {dtype}'s rounding."
    if wrong:
        verdict = f"On the first step, {len(wrong)} of {len(errors)} gradients are off by more than rounding."
    key = legend(colours=(f"{who}, whose errors are listed on the right", "PyTorch"))
    return markup.box(markup.paragraph(verdict), "bad" if wrong else "good") + canvas.svg() + key


def comparison_view(comparison: Comparison, answers: Answers) -> Explorer:
    who = f"your model ({answers.share} parts yours)"
    note = "None of the kernels is yours yet, so this only compares PyTorch with itself."
    return Explorer(
        lambda show: losses_html(comparison, who, difference=show) + gradients_html(comparison, "your model"),
        intro="" if answers.has_a_kernel else markup.box(markup.paragraph(note), "warn"),
        show=Buttons("show", (False, True), text=lambda show: "their difference" if show else "both losses"),
    )


def _bars(title: str, amounts: Mapping[str, float], text: Callable[[float], str], longest: float = 0) -> str:
    canvas, total, longest = Canvas(title), sum(amounts.values()), max(longest, *amounts.values())
    for row, (name, amount) in enumerate(sorted(amounts.items(), key=lambda item: -item[1])):
        y, width = row * (_ROW + 2), max(4, 400 * amount / longest)
        canvas.text(_LEFT - 12, y + _ROW / 2, name, anchor="end", style="mono")
        canvas.cell(_LEFT, y, width, _ROW, colour=_YOURS)
        canvas.text(_LEFT + width + 6, y + _ROW / 2, f"{text(amount)} ({amount / total:.0%})")
    return markup.figure(f"{title}: {text(total)} in all", canvas.svg())


def _left_out(answers: Answers, treatment: str) -> str:
    names = [f"`{name}`" for name in answers.parts if name not in {*answers.own, "training_windows"}]
    return f" PyTorch stands in for {', '.join(names)}: {treatment}." if names else ""


def counts_view(counted: Mapping[str, Counts], answers: Answers) -> Explorer | markup.Rich:
    if not counted:
        text = "Nothing to count yet: none of the model's kernels is yours."
        return markup.Rich(markup.page(markup.paragraph(text, soft=True)), text)

    def kilobytes(amount: float) -> str:
        return f"{plain(amount / 1e3)} kB"

    pictures = {
        "launches": _bars("Launches", {name: c.launches for name, c in counted.items()}, "{:,}".format),
        "bytes moved": _bars("Loaded and stored", {name: c.bytes for name, c in counted.items()}, kilobytes),
        "fewest bytes possible": _bars(
            "Each input and result once",
            {name: c.minimum_bytes for name, c in counted.items()},
            kilobytes,
            longest=max(c.bytes for c in counted.values()),
        ),
    }
    note = "One step of the small model, counted from a recording. These are not times."
    intro = markup.paragraph(note + _left_out(answers, "nothing is counted there"), soft=True)
    return Explorer(lambda show: pictures[show], intro=intro, show=Buttons("count", tuple(pictures)))


def _cost_row(who: str, cost: StepCost) -> list[str]:
    replay = with_spread(cost.replay) if cost.replay else "none: a wrapper waits for the device"
    return [who, with_spread(cost.eager), replay, f"{plain(cost.peak_bytes / 1e6)} MB"]


def times_view(times: Times, answers: Answers) -> Explorer:
    note = f"Measured just now on this machine's {times.card}."
    note += _left_out(answers, "a stand-in is written to be plain, and is slower than PyTorch's own layer")
    table = markup.table(
        ("", "A step, from Python", "Replayed from a graph", "Peak memory"),
        [
            _cost_row(f"your model ({answers.share} parts yours)", times.yours),
            _cost_row("PyTorch", times.pytorch),
        ],
    )
    methods = {"replay": "replayed from a graph", "eager": "from Python"}

    def draw(method: str) -> str:
        return _bars("A step's calls, each timed by itself", times.by_exercise[method], time_text)

    timed = tuple(method for method in methods if times.by_exercise[method])
    intro = markup.paragraph(note, soft=True) + table
    return Explorer(draw, intro=intro, method=Buttons("calls", timed, text=methods.__getitem__))
