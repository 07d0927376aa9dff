"""The exercises that can be timed: those that have a workload, in the package or in the course's folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tritonlab import role
from tritonlab.benchmarks import verify
from tritonlab.benchmarks.comparison import Comparison, compare, shape_text
from tritonlab.checking.wording import dtype_name
from tritonlab.exercises import all_exercises, find_exercise
from tritonlab.exercises.catalogue import lessons_by_exercise
from tritonlab.exercises.model import Exercise
from tritonlab.exercises.own import declarations
from tritonlab.exercises.workload import Function, Shape, Workload
from tritonlab.layout import Course, CourseError


@dataclass(frozen=True)
class Benchmark:
    exercise: Exercise
    workload: Workload

    @classmethod
    def of(cls, exercise: Exercise) -> "Benchmark":
        if exercise.workload is None:
            raise CourseError(f"{exercise.id} cannot be timed. These can: {', '.join(all_benchmarks())}.")
        return cls(exercise, exercise.workload)

    @property
    def name(self) -> str:
        return self.exercise.id

    def size_text(self, shape: Shape) -> str:
        return f"{shape_text(shape)} {dtype_name(self.workload.dtype)}"

    def verify(self, who: str, result: Any, args: Sequence[Any], expected: Any = None) -> None:
        """Raises `NotTimedError` unless the result is right. `expected` is PyTorch's, if the caller has it."""
        if self.workload.random_faults is None:
            return verify.contract(who, self.exercise, result, args)
        expected = self.workload.pytorch(*args) if expected is None else expected
        verify.same_form(who, result, expected)
        for fault in self.workload.random_faults(result, expected, *args):
            raise verify.NotTimedError(f"`{who}` {fault}.")

    def compare(self, functions: Mapping[str, Function], shape: Shape) -> Comparison:
        contestants, args = {**functions, "PyTorch": self.workload.pytorch}, self.workload.inputs(shape)
        return compare(self.name, self.size_text(shape), contestants, args, self.workload.flops(shape))


def all_benchmarks(course: Course | None = None) -> dict[str, Benchmark]:
    """This imports every exercise, which `find_benchmark` avoids."""
    own = {name: find_exercise(name, course) for name in declarations(course or role.course()).exercises}
    return {name: Benchmark.of(one) for name, one in (all_exercises() | own).items() if one.workload}


def find_benchmark(name: str) -> Benchmark | None:
    """None for an exercise with no workload, for one that a hand-out lacks, and for any other name."""
    own = declarations(role.course())
    if not (name in lessons_by_exercise() or name in own.exercises or own.unreadable):
        return None
    exercise = find_exercise(name)
    return Benchmark.of(exercise) if exercise.workload else None


def is_courses_own(name: str) -> bool:
    """If so, figures that come with the package are at best a namesake's."""
    return name in declarations(role.course()).exercises
