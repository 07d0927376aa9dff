"""A case too large to interpret. A few of its programs run, on tensors that have no storage."""

from dataclasses import replace
from typing import Any

import torch

from tritonlab.checking import full_size, rules
from tritonlab.checking.compare import Expectation, compare
from tritonlab.checking.judge import in_process
from tritonlab.checking.report import Finding
from tritonlab.checking.trial import Trial, elements_in, mention_surprises, try_on_gpu
from tritonlab.runtime import hollow, machine
from tritonlab.runtime.errors import Unsampled
from tritonlab.runtime.observe import copy_to, observe
from tritonlab.runtime.outcome import Run
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import Options
from tritonlab.sweep import reference
from tritonlab.sweep.call import Call, is_float
from tritonlab.sweep.case import Case, RefusedError, Subject, exercise_for
from tritonlab.sweep.inputs import Point, extent

#: Up to this many elements, in the inputs and the results, the reference can be run whole.
_COMPARED = 1 << 25
_SURELY_SMALL = 1 << 15


class LargeCase:
    def __init__(self, subject: Subject, point: Point) -> None:
        """Raises `RefusedError`, or `Unsampled` if the inputs cannot be made without their values."""
        self.subject, self.point = subject, point
        with hollow.OnlySmallTensors():
            self.call, self.args = subject.arguments(point, 0)
        self.shapes: list[torch.Size] | None = None
        #: In the inputs and the results, or in the largest tensor that the reference makes.
        self.elements = elements_in(self.args)
        #: What the sample has left unknown, in words.
        self.untried = ""
        self.has_values = False
        # Small inputs can make a vast result, or vast scores on the way to a small one.
        if max(self.elements, extent(point)) > _SURELY_SMALL:
            self._learn()

    def _learn(self) -> None:
        """The results' shapes, unless the reference needs values."""
        args = [copy_to(a, "meta").requires_grad_(a.requires_grad) if is_float(a) else a for a in self.args]
        try:
            with reference.as_user(1), hollow.OnlySmallTensors() as made:
                self.call.learn(args, gradients=self.subject.gradients)
                upstream = [like.new_empty(like.shape) for like in self.call.upstream.values()]
                results = self.call.of(self.subject.reference)(*args, *upstream)
        except (Unsampled, Exception):
            self.call = Call(self.call.reference, self.call.names, self.call.tree)
            self.elements = max(self.elements, extent(self.point))
            return
        self.args, self.shapes = self.args + upstream, [result.shape for result in results]
        self.elements = max(self.elements + elements_in(results), made.largest)

    def _with_values(self, known: Case | None) -> list[Any]:
        """A tensor that has no storage takes its values from this case, over and over if that is smaller."""
        values = dict(zip(known.call.parameters, known.args, strict=True)) if known else {}
        is_whole = known is not None and known.point == self.point

        def with_values(arg: Any, pattern: Any) -> Any:
            if not (isinstance(arg, torch.Tensor) and arg.is_meta):
                return pattern if is_whole else arg
            fits = isinstance(pattern, torch.Tensor) and pattern.ndim == arg.ndim and pattern.numel()
            pattern = (pattern.detach().cpu() if fits else torch.zeros([1] * arg.ndim)).to(arg.dtype)
            return hollow.Repeated(
                pattern.contiguous(), tuple(arg.shape), arg.stride(), int(arg.storage_offset())
            )

        return list(map(with_values, self.args, map(values.get, self.call.parameters)))

    def attempt(self, small: Case | None, options: Options) -> Trial | None:
        """None if there is no verdict, and then `untried` says why."""
        whole = None
        if self.shapes is not None and self.elements <= _COMPARED:
            try:
                whole = Case(self.subject, self.point)
            except RefusedError as refusal:
                self.untried = f"anything, since {refusal}"
                return None
        # Even with its values at hand, a large tensor is hollow, as its gradient will be.
        args = self._with_values(whole or small)
        function = self.call.of(self.subject.function)
        run = observe(function, args, replace(options, samples=True, computes_on_host=True))
        is_cut_short = run.failure is not None and run.failure.cause in ("unsampled", "machine")
        if fault := (self._race_or_overflow(run.recording) if is_cut_short else self._fault(run, whole)):
            mention_surprises(fault, run.recording)
            expectation = Expectation(exercise_for(self.call, args), args, None)
            return Trial(Run(printed=run.printed), expectation, [fault], is_sample=True)
        if whole and machine.has_gpu():
            self.untried, self.has_values = "", True
            return try_on_gpu(in_process(whole.function), whole.expectation, options)
        if run.failure is not None:
            place = f"line {run.failure.site.line} and what follows" if run.failure.site else "the launches"
            self.untried = f"{place}: {run.failure.message[:1].lower()}{run.failure.message[1:].rstrip('.')}"
        return (
            Trial(Run(), Expectation(exercise_for(self.call, args), args, None), [])
            if run.recording.launches
            else None
        )

    def _race_or_overflow(self, recording: Recording) -> Finding | None:
        # Indices that have been made to repeat would send two programs to one place.
        repeats = any(
            isinstance(a, torch.Tensor) and a.is_meta and not a.is_floating_point() for a in self.args
        )
        if not repeats and (races := rules.races(recording)):
            return races[0]
        # Past 2^32 elements, an index that wraps round can land inside the tensor again.
        for launch in recording.launches:
            is_vast = any(view.span > 1 << 32 for view in launch.views.values())
            for surprise in launch.surprises * is_vast:
                if "overflows" in surprise.title:
                    return Finding(
                        "wrong-value", surprise.title, "It reaches the wrong element.", surprise.site
                    )
        return None

    def _fault(self, run: Run, whole: Case | None) -> Finding | None:
        recording, labels = run.recording, self.call.labels
        if run.failure is not None:
            return rules.finding_for(run.failure)
        if fault := self._race_or_overflow(recording):
            return fault
        self.untried = (
            "the values"
            if self.shapes is not None
            else "the results" + " and gradients" * self.subject.gradients
        )
        if len(recording.outputs) != len(self.shapes or ()):
            return None
        got, compared = list(whole.answers.native) if whole else [], 0
        for output, (view, shape) in enumerate(zip(recording.outputs, self.shapes or (), strict=True)):
            if view.shape != shape:
                explanation = f"It has shape {view.shape}, and should have {tuple(shape)}."
                return Finding("wrong-shape", f"The {labels[output]} has the wrong shape", explanation)
            if not (view.is_dense and full_size.stores_are_final(recording, view)):
                continue
            if fault := full_size.too_few_programs(recording, view, labels[output]):
                return fault
            is_untouched = recording.buffers[view.buffer].origin != "computed" and not self.call.changed
            if got and is_untouched and (stored := full_size.stored_in(recording, view)):
                got[output] = got[output].clone()
                got[output][stored.index] = stored.values.to(got[output].dtype)
                compared += 1
        if whole is None or not compared:
            return None
        self.untried, self.has_values = "the values that most programs store", True
        if fault := compare(tuple(got), whole.expectation)[0]:
            fault.explanation += " Only a sample of the programs ran."
        return fault
