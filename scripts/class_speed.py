"""Times the grading of a class, on an idle machine: `python -m scripts.class_speed [SIZE...]`.

Every submission is a model-written variant of lesson 01's solution whose kernels no other has, and every run
starts with an empty compile cache. The smallest class is also graded by `nbgrader autograde`.
"""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from scripts.demo import CLASS, LESSON, submit
from tests.conftest import copy_course
from tests.course.small_class import ENVIRONMENT, contents
from tritonlab.course.publish import releasing
from tritonlab.layout import Course


def enrol(course: Course, size: int) -> None:
    releasing.release(course, LESSON)
    styles = [edits for edits in CLASS.values() if edits is not None]
    for number in range(size):
        # Half are right. Triton hashes a kernel's text, so a comment in it makes it compile afresh.
        path = submit(course, LESSON, f"student-{number:03}", styles[[0, 1, 0, 2][number % 4]])
        mark = f"  # {number} {random.Random(number).random()}"
        path.write_text(path.read_text().replace("tl.constexpr):\\n", f"tl.constexpr):{mark}\\n"))


def peak_memory(process: subprocess.Popen[bytes]) -> tuple[int, int]:
    """The most that the process, and it with all below it, ever held. Shared pages count once."""
    own = whole = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            top = psutil.Process(process.pid)
            sizes = [one.memory_full_info().pss for one in [top, *top.children(recursive=True)]]
            own, whole = max(own, sizes[0]), max(whole, sum(sizes))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
    return own, whole


def timed(course: Course, size: int, *command: str) -> Any:
    with tempfile.TemporaryDirectory() as cache:
        start = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, "-m", *command, LESSON],
            cwd=course.root, env={**ENVIRONMENT, "TRITON_CACHE_DIR": cache},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        )  # fmt: skip
        own, whole = peak_memory(process)
    seconds = time.monotonic() - start
    assert process.returncode == 0
    print(
        f"{' '.join(command)}, {size} submissions: {seconds:.1f} s, {seconds / size:.2f} s each; "
        f"peak {own / 1e6:.0f} MB, and {whole / 1e6:.0f} MB with judges and workers",
        flush=True,
    )
    return contents(course)


def main(sizes: list[int]) -> None:
    print(len(os.sched_getaffinity(0)), "cores")
    with tempfile.TemporaryDirectory() as folder:
        runs = [
            (min(sizes), "nbgrader", "autograde"),
            *((size, "tritonlab", "grade") for size in sorted(sizes)),
        ]
        gradebooks = []
        for index, (size, *command) in enumerate(runs):
            enrol(course := Course.at(copy_course(Path(folder, str(index)))), size)
            gradebooks.append(timed(course, size, *command))
        assert gradebooks[0] == gradebooks[1], "the two commands must give one gradebook"
        print("Again, with nothing changed:")
        timed(course, size, *command)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [20, 200])
