"""Finds the elements that `show` should open on: those that differ from what is right, or else are not finite."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from tritonlab.checking.compare import Expectation, from_spec
from tritonlab.checking.non_finite import non_finite_example, tell_origin
from tritonlab.checking.report import Finding, Mismatch
from tritonlab.exercises.model import Exercise
from tritonlab.runtime.debugger.dataflow import Lane
from tritonlab.runtime.debugger.non_finite import remark_on
from tritonlab.runtime.observe import copy_to
from tritonlab.runtime.session import tensors_in
from tritonlab.sweep.case import Case, Subject
from tritonlab.sweep.inputs import Function, Inputs
from tritonlab.sweep.tolerance import Override
from tritonlab.widgets.views.debugger.view import Debugger

#: A tensor's place among the debugger's results, and an index in it.
Element = tuple[int, Lane]
#: Of the elements that hold NaN, inf or -inf, so many of the first are followed, and so many spread over the rest.
_FIRST, _SPREAD = 32, 6


def expectation_of(exercise: Exercise, args: tuple[Any, ...]) -> Expectation | None:
    """None if there is no one right result, or the spec does not take these arguments."""
    if not exercise.is_kernel or any(case.experiment for case in exercise.cases):
        return None
    # The tolerances are for float32 arithmetic, which is all that a contract asks for.
    if any(tensor.dtype == torch.float64 for tensor in tensors_in(args)):
        return None
    try:
        return from_spec(exercise, copy_to(list(args), "cpu"))
    except Exception:
        return None


def case_against(reference: Function, call: functools.partial[Any]) -> Case:
    """One input, judged as a sweep would judge it."""
    inputs = Inputs(lambda: (call.args, call.keywords), lambda *args, **kwargs: None, {})
    case = Case(Subject(call.func, reference, inputs, False, Override()), {})
    case.require_results()
    return case


def mark(debugger: Debugger, finding: Finding, mismatch: Mismatch | None) -> Element | None:
    """Gives a result its wrong elements, and returns the one that the finding names."""
    for tensor, result in enumerate(debugger.results):
        if mismatch is None or result.output != finding.output:
            continue
        # What was wrong on a GPU, or by chance, may be right in this run.
        if np.array_equal(result.values.double().numpy(), mismatch.got, equal_nan=True):
            result.mismatch = mismatch
            return tensor, mismatch.example
    return None


def name_origin(debugger: Debugger, finding: Finding, mismatch: Mismatch | None) -> None:
    if mismatch is not None and (index := non_finite_example(mismatch)) is not None:
        view = debugger.recording.outputs[finding.output]
        tell_origin(finding, remark_on(debugger.provenance, view, index, float(mismatch.got[index])))


def _suspects(values: np.ndarray) -> Iterator[Lane]:
    for marked in (np.isnan(values), np.isposinf(values), np.isneginf(values)):
        places = np.flatnonzero(marked)
        for place in dict.fromkeys([*places[:_FIRST], *places[:: len(places) // _SPREAD + 1], *places[-1:]]):
            yield tuple(map(int, np.unravel_index(place, values.shape)))


def non_finite_fault(debugger: Debugger) -> tuple[Finding, Element] | None:
    """A NaN or an infinity that arithmetic made. One that an input or a constant brought in may be meant."""
    recording = debugger.recording
    for tensor, result in enumerate(debugger.results):
        is_scratch = result.output is None and recording.buffers[result.view.buffer].origin != "input"
        if not result.values.is_floating_point() or (is_scratch and recording.outputs):
            continue
        for index in _suspects(result.values.double().numpy()):
            number = result.number_at(index)
            if remark := remark_on(
                debugger.provenance, result.view, index, number, name=result.name, only_computed=True
            ):
                return Finding("wrong-value", remark.title, remark.explanation, remark.site), (tensor, index)
            if not debugger.provenance.writes_to(debugger.provenance.original_of(result.view).buffer)[0]:
                break  # PyTorch computed it, so every element gets the same answer.
    return None
