"""Lesson 07: a harness on the simulated GPU, and the course's measurements of a real one."""

import functools
import math
import statistics
from pathlib import Path

from tritonlab.benchmarks import survey as surveys
from tritonlab.benchmarks.survey import HarnessRun, Survey
from tritonlab.benchmarks.timing import METHODS, Action, Timing
from tritonlab.benchmarks.workloads import WORKLOADS, Comparison
from tritonlab.runtime.simulated_gpu import SimulatedGPU, SimulatedKernel
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider
from tritonlab.widgets.kit.log_chart import LEFT, TOP, Axis, Chart, decades, plain
from tritonlab.widgets.views.harness import timed_intervals, timeline
from tritonlab.widgets.views.speed import (
    METHODS_KEY,
    Point,
    floor_table,
    gb_per_s,
    roofline_chart,
    time_text,
    times_table,
)

_KERNEL = SimulatedKernel(0.3, 0.15)
_NAMES = ("Triton", "PyTorch")
_BYTES_AN_ELEMENT = 12


def _source(survey: Survey, note: str = "") -> str:
    return markup.paragraph(f"{survey.provenance} {note}", soft=True)


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"


def _bytes_text(n_bytes: int) -> str:
    return f"{plain(n_bytes / 1e6)} MB" if n_bytes >= 1e6 else f"{plain(n_bytes / 1e3)} kB"


def simulate(wait_after: bool, warm_up: bool, wait_before: bool, flush: bool) -> SimulatedGPU:
    """The device after three samples by a harness with these precautions."""
    gpu = SimulatedGPU({"add": _KERNEL}, compile_ms=0.5)
    launch: Action = functools.partial(gpu.launch, "add")
    before = [gpu.flush_cache] * flush + [gpu.synchronize] * wait_before
    sample: list[Action] = [*before, gpu.clock, launch, *[gpu.synchronize] * wait_after, gpu.clock]
    for step in [launch] * warm_up + sample * 3:
        step()
    return gpu


def draw_harness(wait_after: bool, warm_up: bool, wait_before: bool, flush: bool) -> str:
    gpu = simulate(wait_after, warm_up, wait_before, flush)
    faults = {
        "The clock stops before the kernel has run.": not wait_after,
        "The first sample includes compiling.": not warm_up,
        "The clock starts with earlier work still in the queue.": wait_after
        and not wait_before
        and (warm_up or flush),
        "The kernel finds its inputs in the cache, left there by the launch before.": wait_after
        and not flush,
    }
    found = " ".join(fault for fault, present in faults.items() if present)
    samples = ", ".join(time_text(end - start) for start, end in timed_intervals(gpu))
    verdict = markup.paragraph(
        found or "Each sample holds one launch, one kernel and one wait, and nothing else.",
        lead=f"It reports {samples}, for a kernel of {time_text(_KERNEL.ms)}.",
    )
    return markup.box(verdict, "bad" if found else "good") + timeline(gpu)


def harness_widget() -> Explorer:
    def switch(label: str) -> Buttons:
        return Buttons(label, (False, True), text=_yes_or_no)

    return Explorer(
        draw_harness,
        wait_after=switch("wait before stopping"),
        warm_up=switch("warm up"),
        wait_before=switch("wait before starting"),
        flush=switch("flush"),
    )


def _samples_chart(run: HarnessRun, harness: str) -> Chart:
    samples, careful = run.samples[harness], run.samples["careful"]
    count = len(samples)
    across = Axis("sample", 0, count, (1, *range(20, count + 1, 20)), plain, logarithmic=False)
    chart = Chart("each sample's time", across, decades("time", samples + careful, time_text), height=220)
    heights = {}
    for name, ms, style in (
        ("mean", statistics.mean(samples), "dashed"),
        ("median", statistics.median(samples), ""),
    ):
        _, heights[name] = chart.at(0, ms)
        chart.line([(LEFT, heights[name]), (chart.right, heights[name])], colour=1, style=style)
    chart.label_column(chart.right + 10, heights)
    for colour, name in enumerate(dict.fromkeys(["careful", harness])):
        for number, ms in enumerate(run.samples[name], 1):
            tip = f"{name}, sample {number}: {time_text(ms)}"
            chart.dot(*chart.at(number, ms), colour=colour, radius=2.5, tip=tip)
    return chart


def draw_samples(survey: Survey, run: HarnessRun, harness: str) -> str:
    rows = []
    for name in (harness, "careful"):
        samples = run.samples[name]
        timing = Timing.of(samples)
        times = map(time_text, (statistics.mean(samples), timing.ms))
        middle = f"{time_text(timing.low)} to {time_text(timing.high)}"
        rate = plain(gb_per_s(run.n_bytes, timing.ms))
        rows.append([markup.inline(name), *times, middle, time_text(max(samples)), rate])
    ratio = statistics.median(run.samples[harness]) / statistics.median(run.samples["careful"])
    verdict = markup.paragraph(
        survey.about["method"]["harnesses"][harness],
        lead=f"Its median is {plain(ratio)} times the careful one.",
    )
    caption = f"One Triton vector add, which moves {_bytes_text(run.n_bytes)}. The time axis is logarithmic."
    return (
        markup.box(verdict)
        + markup.figure(caption, _samples_chart(run, harness).svg())
        + legend(colours=["careful: events, after a warm-up and a flush", harness])
        + markup.table(["harness", "mean", "median", "middle half", "slowest", "GB/s, by the median"], rows)
        + _source(
            survey,
            f"Its L2 cache holds {_bytes_text(survey.about['l2_bytes'])}, and it copies at "
            f"{plain(survey.ceilings.gb_per_s)} GB/s.",
        )
    )


def samples_widget(path: str | Path | None = None) -> Explorer:
    """`path` is a file from `scripts.survey`; by default, the course's own."""
    survey = surveys.load(path)
    return Explorer(
        functools.partial(draw_samples, survey),
        harness=Buttons("harness", [name for name in survey.harnesses[0].samples if name != "careful"]),
        run=Buttons("elements", survey.harnesses, survey.harnesses[-1], lambda run: f"{run.n:,}"),
    )


def _elements(job: Comparison) -> int:
    return job.n_bytes // _BYTES_AN_ELEMENT


def _size_chart(survey: Survey, chosen: Comparison, method: str, quantity: str) -> Chart:
    jobs, ceilings = survey.of("vector_add"), survey.ceilings
    sizes = [_elements(job) for job in jobs]

    def height(job: Comparison, ms: float) -> float:
        return ms if quantity == "time" else gb_per_s(job.n_bytes, ms)

    # One scale for every method, so that the lines move and the axes do not.
    heights = [height(job, job.times[name][m].ms) for job in jobs for name in _NAMES for m in METHODS]
    if quantity == "time":
        up = decades("time", heights, time_text)
    else:
        step = 10 ** math.floor(math.log10(max(heights) / 2))
        step *= 1 if max(heights) < 8 * step else 2
        ticks = tuple(range(0, math.ceil(max(*heights, ceilings.gb_per_s)) + step, step))
        up = Axis("GB/s", 0, ticks[-1], ticks, plain, logarithmic=False)
    chart = Chart("time against size", Axis("elements", sizes[0], sizes[-1], tuple(sizes[::4]), plain), up)
    floors = [
        (size, height(job, ceilings.floor_ms(job.n_bytes, 0))) for size, job in zip(sizes, jobs, strict=True)
    ]
    floor = [chart.at(size, value) for size, value in floors if value >= up.low]
    chart.line(floor, style="dashed")
    x, _ = chart.at(_elements(chosen), up.high)
    chart.line([(x, TOP), (x, chart.bottom)])
    for colour, name in reversed(list(enumerate(_NAMES))):
        times = [job.times[name][method].ms for job in jobs]
        points = [chart.at(_elements(job), height(job, ms)) for job, ms in zip(jobs, times, strict=True)]
        chart.line(points, colour=colour, style="thick" if colour else "")
        for job, ms, point in zip(jobs, times, points, strict=True):
            tip = f"{name}, {method}\n{job.size}: {time_text(ms)}, {plain(gb_per_s(job.n_bytes, ms))} GB/s"
            chart.dot(*point, colour=colour, radius=(4 if job is chosen else 2.5) + colour, tip=tip)
    return chart


def draw_sizes(survey: Survey, job: Comparison, method: str, quantity: str) -> str:
    caption = (
        f"A float32 vector add, {method}. Every dot is a measurement, and the dashed line is a copy's speed."
    )
    return (
        markup.figure(caption, _size_chart(survey, job, method, quantity).svg())
        + legend(colours=_NAMES)
        + markup.figure(
            f"At {_elements(job):,} elements, which move {_bytes_text(job.n_bytes)}:", times_table(job)
        )
        + _source(survey, f"Medians, ± half the distance between the quartiles. {METHODS_KEY}")
    )


def sizes_widget(path: str | Path | None = None) -> Explorer:
    survey = surveys.load(path)
    return Explorer(
        functools.partial(draw_sizes, survey),
        method=Buttons("method", tuple(METHODS), "eager"),
        quantity=Buttons("show", ("time", "GB/s")),
        job=Slider("elements", survey.of("vector_add"), text=lambda job: f"{_elements(job):,}"),
    )


def job_families(survey: Survey) -> dict[str, list[Comparison]]:
    """Each in order of FLOPs a byte."""
    largest = {job.workload: job for job in sorted(survey.comparisons, key=lambda job: job.n_bytes)}
    sizes = [WORKLOADS["matmul"].size_text((m, n, k)) for m, n, k in surveys.MORE_SHAPES["matmul"] if m < n]
    thin = [job for job in survey.of("matmul") if job.size in sizes]
    families = {
        "lessons 01 to 05": [
            largest[name] for name in ("vector_add", "row_sum", "softmax", "residual_rmsnorm")
        ],
        "square matmuls": [job for job in survey.of("matmul") if job not in thin],
        "matmuls with few rows": thin,
    }
    return {
        name: sorted(jobs, key=lambda job: (job.flops or 0) / job.n_bytes) for name, jobs in families.items()
    }


def draw_roofline(survey: Survey, family: str, job: Comparison) -> str:
    ceilings, jobs = survey.ceilings, job_families(survey)[family]
    points = [Point(each, name, colour) for each in jobs for colour, name in enumerate(_NAMES)]
    chosen = [point for point in points if point.job == job]
    intensity = chosen[0].intensity
    limit = "memory" if intensity <= ceilings.ridge else "arithmetic"
    verdict = markup.paragraph(
        f"It must move {_bytes_text(job.n_bytes)} and does {plain(intensity)} FLOPs a byte, so its roof is set "
        f"by {limit}.",
        lead=f"`{job.workload}`, {job.size}.",
    )
    caption = "Higher is better. Both axes are logarithmic, and every dot is a measurement."
    return (
        markup.box(verdict)
        + markup.figure(caption, roofline_chart(ceilings, points, job).svg())
        + legend(colours=["Triton: the course's plain kernel", "PyTorch"])
        + floor_table(ceilings, chosen)
        + _source(survey, "One call at a time, by events, with a cold cache. A matmul's size is M × N × K.")
    )


def roofline_widget(path: str | Path | None = None) -> Explorer:
    survey = surveys.load(path)
    families = job_families(survey)

    def name(job: Comparison) -> str:
        return job.size.rpartition(" ")[0] if job.workload == "matmul" else job.workload

    return Explorer(
        functools.partial(draw_roofline, survey),
        family=Buttons("jobs", tuple(families)),
        job=lambda values: Slider("job", families[values["family"]], text=name),
    )
