"""The grading side of an exercise: its hidden cases, and the reference's answers to them."""

import hashlib
import io
import zlib
from typing import Any

import numpy as np

from tritonlab.checking.compare import compare, from_spec
from tritonlab.checking.judge import Hidden
from tritonlab.checking.replies import result_from
from tritonlab.course.digests import checker_version, digest_course_code
from tritonlab.course.records.seed import secret_seed, write_new
from tritonlab.exercises.model import Exercise
from tritonlab.exercises.recorded import StaleResultsError
from tritonlab.layout import Course, CourseError
from tritonlab.references import load_function, load_mistakes, load_reference, result_of
from tritonlab.sandbox import codec, pickling


def load_hidden(course: Course, exercise: Exercise, seed: int | None = None) -> Hidden:
    reference = load_reference(course, exercise)
    draw_cases = load_function(course, f"kernels_ref.hidden.{exercise.id}", "cases")
    seed = secret_seed(course) if seed is None else seed
    # The references, and the interpreter that runs them, decide the cached answers.
    references = digest_course_code(course)
    version = (references + checker_version()).encode()

    def answer(args: list[Any]) -> Any:
        key = hashlib.sha256(version + pickling.dumps([exercise.id, args])).hexdigest()
        path = course.private / "reference-outputs" / key
        if not path.exists():
            write_new(path, codec.encode(result_of(reference, exercise, args)))
        return result_from(codec.decode(io.BytesIO(path.read_bytes()).read, Any))

    cases = tuple(draw_cases(np.random.default_rng([seed, zlib.crc32(exercise.id.encode())])))
    if problem := next(exercise.problems_with(cases), None):
        raise CourseError(f"kernels_ref/hidden/{exercise.id}.py does not fit its exercise. {problem}")
    # A grade must not rest on results that the reference has since left behind.
    for index, case in enumerate(exercise.cases if exercise.is_recorded else ()):
        args = case.draw(np.random.default_rng(exercise.seed_of(index)))
        if not case.refused and compare(answer(args), from_spec(exercise, args))[0]:
            raise StaleResultsError(exercise, f"disagrees with kernels_ref/{exercise.id}.py")
    return Hidden(cases, seed, answer, load_mistakes(course, exercise))
