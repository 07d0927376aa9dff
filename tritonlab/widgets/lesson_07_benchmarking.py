"""Lesson 07: a harness on the simulated GPU, and the course's measurements of a real one."""

import functools
import statistics
from pathlib import Path

from tritonlab.benchmarks import survey as surveys
from tritonlab.benchmarks.comparison import Comparison
from tritonlab.benchmarks.survey import HarnessRun, Survey
from tritonlab.benchmarks.timing import METHODS, Timing
from tritonlab.runtime.simulated_gpu import SimulatedGPU, Step
from tritonlab.units import plain, size_text, time_text
from tritonlab.widgets import recorded
from tritonlab.widgets.kit import markup
from tritonlab.widgets.kit.canvas import legend
from tritonlab.widgets.kit.chart import Axis, Chart, around, decades
from tritonlab.widgets.kit.explorer import Buttons, Explorer, Slider, switch
from tritonlab.widgets.views.harness import timed_intervals, timeline
from tritonlab.widgets.views.speed import (
    METHODS_KEY,
    Point,
    floor_table,
    gb_per_s,
    roofline_chart,
    times_table,
)

_NAMES = ("Triton", "PyTorch")
_BYTES_AN_ELEMENT = 12


def _source(survey: Survey, note: str = "") -> str:
    return markup.paragraph(f"{survey.provenance} {note}", soft=True)


def device_after(*precautions: bool) -> SimulatedGPU:
    """What three samples leave on record, with the precautions in the order of the widget's buttons."""
    gpu = SimulatedGPU({})
    gpu.steps = [Step(*step) for step in recorded.load("harnesses")["".join(f"{on:d}" for on in precautions)]]
    return gpu


def draw_harness(wait_after: bool, warm_up: bool, wait_before: bool, flush: bool) -> str:
    gpu = device_after(wait_after, warm_up, wait_before, flush)
    faults = {
        "The clock stops before the kernel has run.": not wait_after,
        "The first sample includes compiling.": not warm_up,
    }
    if wait_after:
        is_busy = (warm_up or flush) and not wait_before
        faults["The clock starts with earlier work still in the queue."] = is_busy
        faults["The kernel finds its inputs in the cache, left there by the launch before."] = not flush
    found = " ".join(fault for fault, present in faults.items() if present)
    samples = ", ".join(time_text(end - start) for start, end in timed_intervals(gpu))
    lead = f"It reports {samples}, for a kernel of {time_text(recorded.load('harnesses')['kernel_ms'])}."
    text = found or "Each sample holds one launch, one kernel and one wait, and nothing else."
    return markup.note(lead, text, "bad" if found else "good") + timeline(gpu)


def harness_widget() -> Explorer:
    return Explorer(
        draw_harness,
        wait_after=switch("wait before stopping"),
        warm_up=switch("warm up"),
        wait_before=switch("wait before starting"),
        flush=switch("flush"),
    )


def _samples_chart(run: HarnessRun, harness: str) -> Chart:
    samples, careful = run.samples[harness], run.samples["careful"]
    across = Axis("sample", 0, len(samples), (1, *range(20, len(samples) + 1, 20)))
    chart = Chart("each sample's time", across, decades("time", samples + careful, time_text), (600, 220))
    middles = {"mean": statistics.mean(samples), "median": statistics.median(samples)}
    for name, ms in middles.items():
        chart.level(ms, colour=1, style="dashed" if name == "mean" else "")
    chart.label_column(chart.right + 10, middles)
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
    lead = f"Its median is {plain(ratio)} times the careful one."
    cache, rate = size_text(survey.about["l2_bytes"]), plain(survey.ceilings.gb_per_s)
    caption = f"One Triton vector add, which moves {size_text(run.n_bytes)}. The time axis is logarithmic."
    return (
        markup.note(lead, survey.about["method"]["harnesses"][harness])
        + _samples_chart(run, harness).figure(caption)
        + legend(colours=["careful: events, after a warm-up and a flush", harness])
        + markup.table(["harness", "mean", "median", "middle half", "slowest", "GB/s, by the median"], rows)
        + _source(survey, f"Its L2 cache holds {cache}, and it copies at {rate} GB/s.")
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
    up = decades("time", heights, time_text)
    if quantity != "time":
        up = around("GB/s", 0, max(*heights, ceilings.gb_per_s), plain)
    across = Axis("elements", sizes[0], sizes[-1], sizes[::4], plain, logarithmic=True)
    chart = Chart("time against size", across, up)
    floors = [(_elements(job), height(job, ceilings.floor_ms(job.n_bytes, 0))) for job in jobs]
    chart.line([chart.at(size, value) for size, value in floors if value >= up.low], style="dashed")
    chart.upright(_elements(chosen))
    for colour, name in reversed(list(enumerate(_NAMES))):
        times = [job.times[name][method].ms for job in jobs]
        chart.curve(sizes, map(height, jobs, times), colour=colour, style="thick" if colour else "")
        for job, ms in zip(jobs, times, strict=True):
            tip = f"{name}, {method}\n{job.size}: {time_text(ms)}, {plain(gb_per_s(job.n_bytes, ms))} GB/s"
            radius = (4 if job is chosen else 2.5) + colour
            chart.dot(*chart.at(_elements(job), height(job, ms)), colour=colour, radius=radius, tip=tip)
    return chart


def draw_sizes(survey: Survey, job: Comparison, method: str, quantity: str) -> str:
    caption = (
        f"A float32 vector add, {method}. Every dot is a measurement, and the dashed line is a copy's speed."
    )
    return (
        _size_chart(survey, job, method, quantity).figure(caption)
        + legend(colours=_NAMES)
        + markup.figure(
            f"At {_elements(job):,} elements, which move {size_text(job.n_bytes)}:", times_table(job)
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
    thin = [job for job in survey.of("matmul") if len(set(job.size.split(" × ")[:2])) > 1]
    early = [largest[name] for name in ("vector_add", "row_sum", "softmax", "residual_rmsnorm")]
    square = [job for job in survey.of("matmul") if job not in thin]
    families = {"lessons 01 to 05": early, "square matmuls": square, "matmuls with few rows": thin}
    return {
        name: sorted(jobs, key=lambda job: (job.flops or 0) / job.n_bytes) for name, jobs in families.items()
    }


def draw_roofline(survey: Survey, family: str, job: Comparison) -> str:
    ceilings, jobs = survey.ceilings, job_families(survey)[family]
    points = [Point(each, name, colour) for each in jobs for colour, name in enumerate(_NAMES)]
    chosen = [point for point in points if point.job == job]
    intensity = chosen[0].intensity
    limit = "memory" if intensity <= ceilings.ridge else "arithmetic"
    needs = f"It must move {size_text(job.n_bytes)} and does {plain(intensity)} FLOPs a byte"
    caption = "Higher is better. Both axes are logarithmic, and every dot is a measurement."
    return (
        markup.note(f"`{job.workload}`, {job.size}.", f"{needs}, so its roof is set by {limit}.")
        + roofline_chart(ceilings, points, job).figure(caption)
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
        job=lambda v: Slider("job", families[v["family"]], text=name),
    )
