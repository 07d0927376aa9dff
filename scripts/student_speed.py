"""Measures what a student waits for: `make benchmark`. Run it on an otherwise idle machine."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.answers import ROOT, solution
from tests.browser.lab import running_lab
from tests.conftest import copy_course
from tritonlab.exercises import lessons

CHECK_TWICE = """
import time, tritonlab
tritonlab.setup()
seconds = []
for _ in range(2):
    start = time.perf_counter()
    assert tritonlab.check({exercise}).passed
    seconds.append(time.perf_counter() - start)
print(seconds)
"""
#: Milliseconds from a slider's input event to the frame that shows the new picture, for each move.
MOVE_SLIDERS = """async widget => {
    const times = [];
    for (const slider of widget.querySelectorAll("input[type=range]")) {
        for (const share of [1, 0, 0.5]) {
            const index = String(Math.round(share * slider.max));
            if (index === slider.value) continue;
            const start = performance.now();
            const drawn = new Promise(done =>
                new MutationObserver(done).observe(widget.querySelector(".tl-picture"), {childList: true}));
            slider.value = index;
            slider.dispatchEvent(new Event("input"));
            await drawn;
            await new Promise(requestAnimationFrame);
            times.push(performance.now() - start);
        }
    }
    return times;
}"""
#: The kernel's peak memory, in KiB. It starts at the server's, which importing PyTorch soon passes.
PEAK_MEMORY = """async () => {
    const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    const code = "import resource";
    const user_expressions = {peak: "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"};
    const reply = await kernel.requestExecute({code, user_expressions}).done;
    return Number(reply.content.user_expressions.peak.data["text/plain"]);
}"""


def time_checks(folder: Path) -> None:
    print("| Exercise | First check, s | Repeated, s |\n|---|---|---|")
    for exercise in (exercise for lesson in lessons() for exercise in lesson.exercises if exercise.is_kernel):
        script = folder / f"{exercise.id}.py"
        script.write_text(solution(exercise.id) + CHECK_TWICE.format(exercise=exercise.id))
        empty_cache = {**os.environ, "TRITON_CACHE_DIR": str(folder / exercise.id), "PYTHONPATH": str(ROOT)}
        output = subprocess.check_output([sys.executable, script], env=empty_cache, text=True)
        first, repeated = json.loads(output.splitlines()[-1])
        print(f"| `{exercise.id}` | {first:.1f} | {repeated:.1f} |", flush=True)


def time_sliders(folder: Path) -> None:
    print("\n| Notebook | Moves | Median, ms | Slowest, ms | Peak memory, GB |\n|---|---|---|---|---|")
    paths = [f"source/{lesson.id}/{lesson.id}.ipynb" for lesson in lessons()] + ["work/playground.ipynb"]
    with running_lab(copy_course(folder)) as lab:
        for path in paths:
            with lab.open(path) as notebook:
                notebook.run_all()
                notebook.page.wait_for_timeout(1000)
                times = []
                for widget in notebook.page.locator(".tl-live").all():
                    widget.scroll_into_view_if_needed()
                    times += widget.evaluate(MOVE_SLIDERS)
                peak_gb = notebook.page.evaluate(PEAK_MEMORY) * 1024 / 1e9
                figures = f"{statistics.median(times):.0f} | {max(times):.0f} | {peak_gb:.2f}"
                print(f"| `{Path(path).stem}` | {len(times)} | {figures} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_checks(Path(scratch))
        time_sliders(Path(scratch, "course"))
