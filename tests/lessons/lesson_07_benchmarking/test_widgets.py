import itertools
import re
import statistics

import pytest

from tritonlab.benchmarks import survey
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.comparison import Comparison
from tritonlab.benchmarks.timing import Timing
from tritonlab.units import time_text
from tritonlab.widgets.lesson_07_benchmarking import (
    device_after,
    draw_harness,
    draw_roofline,
    draw_samples,
    draw_sizes,
    job_families,
)
from tritonlab.widgets.views.harness import timed_intervals
from tritonlab.widgets.views.speed import Point, comparisons_html, roofline_chart, speedup_text

SURVEY = survey.load()
ADDS = SURVEY.of("vector_add")


def ms(job, name="Triton", method="cold"):
    return job.times[name][method].ms


def share(job, name="Triton", method="cold"):
    return SURVEY.ceilings.floor_ms(job.n_bytes, job.flops) / ms(job, name, method)


def samples(*switches):
    return [end - start for start, end in timed_intervals(device_after(*switches))]


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ((False, False, False, False), [0.52, 0.02, 0.02]),
        ((True, False, False, False), [0.826, 0.176, 0.176]),
        ((True, True, False, True), [0.722, 0.426, 0.426]),
        ((True, True, True, True), [0.326] * 3),
    ],
)
def test_the_harness_widget_times_what_the_lesson_says(switches, expected):
    assert samples(*switches) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("switches", list(itertools.product((False, True), repeat=4)))
def test_a_harness_is_called_good_only_if_its_samples_are(switches):
    html = draw_harness(*switches)
    assert ("tl-box good" in html) == (samples(*switches) == pytest.approx([0.326] * 3, abs=0.005))
    assert "Simulated times, not measurements" in html


def test_every_sample_is_drawn_with_its_summary_and_its_card():
    run = SURVEY.harnesses[-1]
    html, taken = draw_samples(SURVEY, run, "no warm-up"), run.samples["no warm-up"]
    assert html.count("<circle") == 2 * len(taken)
    assert f"no warm-up, sample 1: {time_text(taken[0])}" in html
    assert (
        f"<td>{time_text(statistics.mean(taken))}</td><td>{time_text(statistics.median(taken))}</td>" in html
    )
    assert SURVEY.provenance in html


@pytest.mark.parametrize("method", ["cold", "eager", "replay"])
def test_the_size_chart_draws_the_chosen_method(method):
    html = draw_sizes(SURVEY, ADDS[0], method, "GB/s")
    drawn = re.findall(r'data-tip="Triton, \w+\n[^:]*: ([\d.]+ \S+),', html)
    assert drawn == [time_text(ms(job, method=method)) for job in ADDS]
    assert SURVEY.provenance in html


@pytest.mark.parametrize(
    ("family", "limit"), [("lessons 01 to 05", "memory"), ("square matmuls", "arithmetic")]
)
def test_the_roofline_names_the_limit(family, limit):
    jobs = job_families(SURVEY)[family]
    html = draw_roofline(SURVEY, family, jobs[-1])
    assert f"roof is set by {limit}" in html
    assert html.count("<circle") == 2 * len(jobs)
    assert f"<b>{share(jobs[-1], 'PyTorch'):.0%}</b>" in html


def job_taking(ms, flops):
    times = dict.fromkeys(("cold", "eager", "replay"), Timing(ms, ms, ms))
    return Comparison("f", "1", 10**9, flops, {"yours": times, "its peer": times})


@pytest.mark.parametrize(("flops", "floor_ms"), [(10**9, 1), (10**12, 10)])
def test_a_job_at_its_floor_is_drawn_on_the_roof(flops, floor_ms):
    roofs, job = Ceilings(1000, 100), job_taking(floor_ms, flops)
    chart = roofline_chart(roofs, [Point(job, "yours", 0)], job)
    x, y = chart.at(flops / 10**9, roofs.attainable(flops / 10**9))
    assert f'cx="{x:.1f}" cy="{y:.1f}"' in chart.svg()


def test_with_no_flops_there_is_a_floor_and_no_roofline():
    html = comparisons_html([job_taking(4, None)], Ceilings(1000, 100), "", "")
    assert "<b>25%</b>" in html
    assert "a roofline" not in html


@pytest.mark.parametrize(
    ("new", "verdict"),
    [(Timing(0.5, 0.5, 0.5), "2.00.*faster"), (Timing(2, 2, 2), "0.50.*slower"),
     (Timing(1.2, 0.9, 1.3), "level"), (Timing(0.99, 0.99, 0.99), "level")],
)  # fmt: skip
def test_no_winner_is_named_within_the_noise(new, verdict):
    assert re.search(verdict, speedup_text(Timing(1, 1, 1), new))


def test_the_shipped_figures_bear_out_the_prose():
    obvious = [statistics.median(run.samples["no synchronise"]) for run in SURVEY.harnesses]
    assert max(obvious) < 1.3 * min(obvious)
    assert ms(ADDS[0], method="eager") > 4 * ms(ADDS[0], "PyTorch", "eager")
    assert (round(1e3 * min(map(ms, ADDS))), round(1e3 * ms(ADDS[0], method="replay"))) == (4, 1)
    assert max(map(share, ADDS)) < 1.025 < 1.5 < max(share(job, method="replay") for job in ADDS)
    assert sum(share(job) > 0.89 for job in job_families(SURVEY)["lessons 01 to 05"]) == 3
    small, large = SURVEY.of("swiglu")
    assert round(ms(large, "wasteful") / ms(large)) == 26
    assert round(ms(large, "PyTorch") / ms(large), 1) == 1.6
    assert ms(small) < ms(small, "PyTorch") < ms(small, "PyTorch", "eager") < ms(small, method="eager")
