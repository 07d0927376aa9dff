"""One case of a sweep: the arguments at one point, and what the reference makes of them."""

import functools
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch

from tritonlab.checking.compare import Expectation, is_within
from tritonlab.exercises import model
from tritonlab.exercises.tolerances import EPS32
from tritonlab.layout import CourseError
from tritonlab.runtime.outcome import failure_from
from tritonlab.runtime.session import tensors_in
from tritonlab.sweep import reference
from tritonlab.sweep.call import Call, flatten, is_float
from tritonlab.sweep.inputs import Function, Inputs, Point, name_of
from tritonlab.sweep.layouts import BROADCAST, CONTIGUOUS, laid_out
from tritonlab.sweep.tolerance import Override, Tolerance, is_discrete, jittered

#: Before an element is called wrong, the reference runs on this many nearby inputs, and on enough other
#: inputs to give this many elements.
_NEARBY, _ELEMENTS, _MOST_DRAWS = 4, 4096, 12


class RefusedError(CourseError):
    """The user's own PyTorch raises at this point, which is therefore no input."""


@dataclass(frozen=True)
class Subject:
    """What the user asked to have checked."""

    function: Function
    reference: Function
    inputs: Inputs
    gradients: bool
    override: Override

    def refusal(self, error: Exception, who: Function, point: Point) -> RefusedError:
        failure = failure_from(error)
        place = f" on line {failure.site.line}" if failure.site else ""
        said = f"{type(error).__name__}: {error}".partition("\n")[0][:200].rstrip(".: ")
        at = f" with `{self.inputs.settings(point)}`" * bool(point)
        return RefusedError(f"`{name_of(who)}` raises{place}{at} ({said})")

    def seed_of(self, point: Point, draw: int) -> int:
        return zlib.crc32(f"{self.inputs.settings(point)} {draw}".encode())

    def arguments(self, point: Point, seed: int) -> tuple[Call, list[Any]]:
        """The upstream gradients are not among them yet."""
        with reference.as_user(self.seed_of(point, seed)):
            try:
                leaves, names, tree = flatten(*self.inputs.draw(point), self.function, self.reference)
            except CourseError:
                raise
            except Exception as error:
                raise self.refusal(error, self.inputs.make, point) from None
        return Call(self.reference, names, tree), leaves


@dataclass
class OwnExpectation(Expectation):
    case: "Case" = field(kw_only=True)
    #: The most mean error, as a multiple of the reference's. One case has too few elements to know its mean
    #: well, so this is set only once many have failed together.
    most_mean_error: float | None = None
    has_course_rules: ClassVar[bool] = False

    def dtype_of(self, output: int) -> torch.dtype:
        return self.case.answers.native[output].dtype

    def name_of(self, output: int) -> str:
        return self.case.call.labels[output]

    def within(self, values: torch.Tensor, output: int) -> tuple[torch.Tensor, torch.Tensor]:
        case, tolerance = self.case, self.case.tolerances[output]
        exact, native = tolerance.exact, case.answers.native[output].double()
        is_same = (values == native) | (values.isnan() & (exact.isnan() | native.isnan()))
        if case.bounds != (None, None):
            allowed = tolerance.given(*case.bounds)
        elif self.most_mean_error and tolerance.mean_ratio(values) > self.most_mean_error:
            allowed = self.most_mean_error * tolerance.mean_error * tolerance.size()
        else:
            if not (is_same | is_within(values, exact, tolerance.allowed())).all():
                case.study()
            allowed = tolerance.allowed()
        return is_same | is_within(values, exact, allowed), allowed


class Case:
    def __init__(
        self, subject: Subject, point: Point, layouts: dict[str, str] | None = None, seed: int = 0
    ) -> None:
        """`layouts` is by the name of the argument. Raises `RefusedError`."""
        self.subject, self.point, self.layouts, self.seed = subject, point, layouts or {}, seed
        self.call, self.args = subject.arguments(point, seed)
        self._reference = self.call.of(subject.reference)
        try:
            with reference.as_user(subject.seed_of(point, seed) + 1):
                self.call.learn(self.args, gradients=subject.gradients)
                for name, like in zip(self.call.upstream_names, self.call.upstream.values(), strict=True):
                    shape = () if self.layouts.get(name) == BROADCAST else like.shape
                    self.args.append(torch.randn(shape).to(like).expand(like.shape))
            self.answers = reference.answers_of(self._reference, self.args)
        except Exception as error:
            raise subject.refusal(error, subject.reference, point) from None
        inputs = [tensor.detach().cpu() for tensor in tensors_in(self.args)]
        self.tolerances = [
            Tolerance(exact, native, inputs, is_gradient=label.startswith("gradient"))
            for exact, native, label in zip(
                self.answers.exact, self.answers.native, self.call.labels, strict=True
            )
        ]
        self.bounds = subject.override.for_dtype(next((x.dtype for x in inputs if is_float(x)), None))
        self._is_studied = False

    @functools.cached_property
    def function(self) -> Function:
        return self.call.of(self.subject.function)

    @functools.cached_property
    def expectation(self) -> OwnExpectation:
        # Views of one tensor must go on sharing it.
        sharers = Counter(tensor.untyped_storage().data_ptr() for tensor in tensors_in(self.args))
        args = [
            laid_out(arg, layout)
            if isinstance(arg, torch.Tensor)
            and layout != BROADCAST
            and sharers[arg.untyped_storage().data_ptr()] == 1
            else arg
            for name, arg in zip(self.call.parameters, self.args, strict=True)
            for layout in [self.layouts.get(name, CONTIGUOUS)]
        ]
        changes = tuple(self.call.names[index] for index in self.call.changed)
        return OwnExpectation(
            exercise_for(self.call, args), args, self.answers.exact, changes=changes, case=self
        )

    def require_results(self) -> None:
        if not self.answers.native:
            raise CourseError(
                f"`{name_of(self.subject.reference)}` returns no tensor and changes no input, so there is nothing "
                "to compare."
            )

    def is_random(self) -> bool:
        """Whether the reference's results depend on PyTorch's generator."""
        again = reference.natively(self._reference, self.args, seed=1)
        return any(
            ((other.double() - one.double()).abs() > tolerance.size() / 100).any()
            for one, other, tolerance in zip(self.answers.native, again, self.tolerances, strict=True)
        )

    def study(self) -> None:
        """One run of the reference may be right by luck, so more are made before anything is called wrong."""
        if self._is_studied:
            return
        self._is_studied = True
        for turn in range(_NEARBY):
            self._add_run(jittered(self.args, _two_gaps, turn, widens=False), is_near=True)
        # It takes more tries to see each of three equal values change places.
        for turn in range(_NEARBY * (5 if any(is_discrete(one.dtype) for one in self.tolerances) else 1)):
            try:
                barely = jittered(
                    self.args, lambda dtype: min(4 * EPS32, _two_gaps(dtype) * 2), turn, widens=True
                )
                shifted = reference.in_float64(self._reference, barely)
            except Exception:
                continue
            for tolerance, exact in zip(self.tolerances, shifted, strict=True):
                tolerance.add_shift(exact)
        fewest = min(max(1, exact.numel()) for exact in self.answers.exact)
        for seed in range(min(_MOST_DRAWS, _ELEMENTS // fewest)):
            leaves = self.subject.arguments(self.point, self.seed + 1000 + seed)[1]
            self._add_run(leaves + self.args[len(leaves) :], is_near=False)

    def _add_run(self, args: list[Any], *, is_near: bool) -> None:
        try:
            answers = reference.answers_of(self._reference, args)
        except Exception:  # It may refuse what has been moved, such as probabilities that no longer sum to 1.
            return
        for tolerance, exact, native in zip(self.tolerances, answers.exact, answers.native, strict=False):
            tolerance.add_run(exact, native, is_near=is_near)

    @property
    def sixteen_bit_outputs(self) -> list[int]:
        """Those whose mean error is judged."""
        dtypes = [tolerance.dtype for tolerance in self.tolerances] * (self.bounds == (None, None))
        return [i for i, dtype in enumerate(dtypes) if dtype.itemsize == 2 and not is_discrete(dtype)]


def _two_gaps(dtype: torch.dtype) -> float:
    return 2 * torch.finfo(dtype).eps


def exercise_for(call: Call, args: list[Any]) -> model.Exercise:
    """The checker's own parts ask an exercise for the names of its parameters."""
    name = re.sub(r"\W", "_", f"like_{name_of(call.reference)}")
    return model.Exercise(
        name, call.parameters, "", spec=call.of(call.reference), cases=(model.Case("", *args),)
    )
