"""The grading side of an exercise: its hidden cases, and the reference's answers to them."""

import hashlib
import io
import zlib
from typing import Any

import numpy as np

from tritonlab.checking.judge import Hidden
from tritonlab.course.digests import checker_version, digest_files
from tritonlab.course.records.seed import secret_seed, write_new
from tritonlab.exercises.model import Exercise
from tritonlab.layout import Course, CourseError
from tritonlab.references import load_function, load_reference
from tritonlab.runtime import machine
from tritonlab.runtime.observe import observe
from tritonlab.runtime.session import Options
from tritonlab.sandbox import wire


def load_hidden(course: Course, exercise: Exercise, seed: int | None = None) -> Hidden:
    reference = load_reference(course, exercise)
    draw_cases = load_function(course, f"kernels_ref.hidden.{exercise.id}", "cases")
    seed = secret_seed(course) if seed is None else seed
    # The references, and the interpreter that runs them, decide the cached answers.
    references = digest_files(course.root, (course.root / "kernels_ref").glob("*.py"))
    version = (references + checker_version()).encode()

    def answer(args: list[Any]) -> Any:
        key = hashlib.sha256(version + wire.encode([exercise.id, args])).hexdigest()
        path = course.private / "reference-outputs" / key
        if not path.exists():
            run = observe(
                reference,
                args,
                Options(machine.DEFAULT_TARGET, records=False, differentiates=exercise.differentiated),
            )
            if run.failure is not None:
                raise CourseError(
                    f"The reference for {exercise.id} fails: {run.failure.title}. {run.failure.message}"
                )
            write_new(path, wire.encode(run.result))
        return wire.decode(io.BytesIO(path.read_bytes()).read)

    cases = tuple(draw_cases(np.random.default_rng([seed, zlib.crc32(exercise.id.encode())])))
    if problem := next(exercise.problems_with(cases), None):
        raise CourseError(f"kernels_ref/hidden/{exercise.id}.py does not fit its exercise. {problem}")
    return Hidden(cases, seed, answer)
