"""Times the reference kernels for lesson 07. Run it from the course's folder, on an idle GPU.

python -m scripts.survey --output tritonlab/benchmarks/survey.json
"""

import argparse
import functools
import importlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import nbformat
import torch

from scripts.loading import load_source
from tritonlab.benchmarks import ceilings, records, timing
from tritonlab.benchmarks.suite import Benchmark, all_benchmarks
from tritonlab.benchmarks.survey import HarnessRun, Survey
from tritonlab.exercises import find_exercise
from tritonlab.exercises.workload import Action, Function, Shape
from tritonlab.runtime import machine

LESSON = Path(__file__).parents[1] / "source" / "07-benchmarking" / "07-benchmarking.ipynb"

#: Timed as well as each workload's `small_and_large`, for the lesson's pictures of size and of the roofline.
MORE_SHAPES: dict[str, tuple[Shape, ...]] = {
    "vector_add": tuple((2**power,) for power in range(10, 28)),
    "matmul": (
        *((side, side, side) for side in (256, 512, 1024, 2048, 8192)),
        *((m, 8192, 8192) for m in (1, 16, 64, 256)),
    ),
}
HARNESS_SIZES = (2**20, 2**21, 2**26)
_HARNESS_SAMPLES = 100

HARNESSES = {
    "no warm-up": "The host's clock around a call and a synchronise, from the first call, with nothing in "
    "Triton's cache of compiled kernels. The L2 cache is flushed.",
    "no synchronise": "The host's clock around a call alone. The L2 cache is flushed.",
    "host's clock": "The host's clock around a call and a synchronise. The L2 cache is flushed.",
    "flush timed": "CUDA events around a flush and a call.",
    "warm cache": "CUDA events around a call that follows another on the same inputs.",
    "careful": "The cold method.",
}


def _try_harnesses(uncompiled_add: Function, n: int) -> HarnessRun:
    x, y = Benchmark.of(find_exercise("vector_add")).workload.inputs((n,))
    call = functools.partial(uncompiled_add, x, y)
    flush, count = timing.flush_cache, _HARNESS_SAMPLES
    long_flush = timing.repeated(flush, 3)

    def by_host(action: Action) -> list[float]:
        return timing.host_samples(action, timing.awaited(flush), fewest=count, most=count)

    samples = {
        "no warm-up": by_host(timing.awaited(call)),
        "no synchronise": by_host(call),
        "host's clock": by_host(timing.awaited(call)),
        "flush timed": timing.event_samples(lambda: (flush(), call()), long_flush, count),
        "warm cache": timing.event_samples(call, lambda: (long_flush(), call()), count),
        "careful": timing.cold_samples(call, count),
    }
    return HarnessRun(n, 3 * x.nbytes, {name: list(map(timing.rounded, ms)) for name, ms in samples.items()})


def measure(
    kernels: Mapping[str, Mapping[str, Function]], uncompiled_add: Callable[[], Function]
) -> Iterator[Survey]:
    """Yields the survey after each step, so that a caller can save it. A failed step spoils no other.

    `kernels` holds functions by workload, then by label. `uncompiled_add()` gives a vector add that has
    yet to be compiled.
    """
    about = records.environment() | {
        "l2_bytes": torch.cuda.get_device_properties(machine.device()).L2_cache_size,
        "command": "python -m scripts.survey",
        "method": timing.DESCRIPTIONS | {"ceilings": ceilings.DESCRIPTION, "harnesses": HARNESSES},
    }
    survey = Survey(about, ceilings.measure())
    yield survey
    for n in HARNESS_SIZES:
        try:
            survey.harnesses.append(_try_harnesses(uncompiled_add(), n))
        except Exception as error:
            survey.failures.append(f"harnesses {n}: {error!r}")
        yield survey
    for name, functions in kernels.items():
        benchmark = Benchmark.of(find_exercise(name))
        for shape in sorted({*benchmark.workload.small_and_large, *MORE_SHAPES.get(name, ())}):
            try:
                survey.comparisons.append(benchmark.compare(functions, shape))
            except Exception as error:
                survey.failures.append(f"{name} {shape}: {error!r}")
            yield survey


def save(survey: Survey, path: Path) -> None:
    path.write_text(records.as_json(asdict(survey), "harnesses", "comparisons") + "\n", encoding="utf-8")


def reference(name: str) -> Function:
    return getattr(importlib.import_module(f"kernels_ref.{name}"), name)


def wasteful_swiglu(folder: Path) -> Function:
    """The very code that the lesson shows."""
    (cell,) = (cell for cell in nbformat.read(LESSON, 4).cells if cell.id == "wasteful-swiglu")
    imports = "import torch\nimport triton\nimport triton.language as tl\n"
    return load_source(imports + cell.source, folder / "wasteful.py").wasteful_swiglu


def uncompiled_add(folder: Path) -> Function:
    os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
    return importlib.reload(importlib.import_module("kernels_ref.vector_add")).vector_add


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Time the reference kernels for lesson 07.")
    parser.add_argument("--output", type=Path, required=True, help="the JSON file to write")
    output = parser.parse_args(argv).output
    if not machine.has_gpu():
        parser.exit(1, records.NO_GPU)
    with tempfile.TemporaryDirectory() as folder:
        names = [name for name, one in all_benchmarks().items() if one.workload.small_and_large]
        kernels = {name: {"Triton": reference(name)} for name in names}
        kernels["swiglu"]["wasteful"] = wasteful_swiglu(Path(folder))
        for so_far in measure(kernels, lambda: uncompiled_add(Path(folder))):
            save(so_far, output)
    for failure in so_far.failures:
        print(f"Not measured: {failure}", file=sys.stderr)
    return 1 if so_far.failures else 0


if __name__ == "__main__":
    sys.exit(main())
