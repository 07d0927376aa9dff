"""Says what a sweep tried, and what it did not."""

import math
import statistics
from collections.abc import Iterator

import torch

from tritonlab.checking.wording import brief, dtype_name
from tritonlab.exercises.inputs import FLOATS
from tritonlab.runtime import machine
from tritonlab.sweep.inputs import name_of
from tritonlab.sweep.trials import Trials
from tritonlab.units import count, listed

#: With more error allowed than this, relative to size, nearly any value passes.
_VAST = 0.5


def _text(value: object) -> str:
    return dtype_name(value) if isinstance(value, torch.dtype) else brief(value)


def _ranges(trials: Trials) -> dict[str, list[int]]:
    points = [verdict.probe.point for verdict in trials.verdicts if not verdict.is_sample]
    return {name: sorted({point[name] for point in points}) for name in trials.subject.inputs.sizes if points}


def tried(trials: Trials) -> str:
    inputs, reference = trials.subject.inputs, name_of(trials.subject.reference)
    points = [verdict.probe.point for verdict in trials.verdicts]
    parts = [f"`{name}` from {sizes[0]:,} to {sizes[-1]:,}" for name, sizes in _ranges(trials).items()]
    for name in inputs.listed:
        values = listed(list(dict.fromkeys(_text(point[name]) for point in points)))
        parts.append(values if name == "dtype" else f"`{name}` = {values}")
    cases = f"{count(len(points), 'case')} against `{reference}`{': ' * bool(parts)}{'; '.join(parts)}."
    where = "and run on the GPU" if machine.has_gpu() else "on the CPU"
    how = f"Each was compiled for sm_{machine.local_target()}, and interpreted under guard {where}."
    if trials.unguarded:
        how = f"They ran on the GPU, but not all under guard. {trials.unguarded}"
    sentences = [cases, how]
    if trials.without_a_kernel == len(points):
        sentences = ["No kernel was launched, so only PyTorch was checked.", cases]
    elif trials.without_a_kernel:
        sentences.append(f"In {trials.without_a_kernel:,} of them no kernel was launched.")
    sentences += ["Gradients were compared too."] * trials.subject.gradients
    if bounds := [
        f"{statistics.median(each):.0e} in {dtype_name(dtype)}" for dtype, each in trials.allowed.items()
    ]:
        sentences.append(f"The relative error allowed was about {listed(bounds)}.".replace("e-0", "e-"))
    return " ".join(sentences)


def untried(trials: Trials, variants: int, *, views: bool, real_size: bool) -> Iterator[str]:
    subject = trials.subject
    inputs, reference = subject.inputs, name_of(subject.reference)
    if not views:
        yield "strided and offset views (`views=True`)"
    if not subject.gradients and trials.allowed:
        yield "gradients (`gradients=True`)"
    if not real_size:
        sizes = [
            name
            for name in inputs.parameters
            if type((inputs.listed.get(name) or [inputs.sizes.get(name)])[0]) is int
        ]
        example = f" (`real_size=dict({', '.join(f'{name}=...' for name in sizes)})`)" * bool(sizes)
        yield f"a real size, where an index may overflow or a grid be too large{example}"
    for point, what in trials.samples:
        yield from [
            f"with `{inputs.settings(point) or inputs.name}`, which is too large to run whole, {what}"
        ] * bool(what)
    if trials.refusals:
        yield f"{count(len(trials.refusals), 'case')} that your own PyTorch refuses: {trials.refusals[0]}"
    if variants < (total := math.prod(map(len, inputs.listed.values()))):
        yield f"{total - variants:,} of the {total:,} combinations of the listed values"
    if trials.configs > 1:
        yield f"most sizes in each of the autotuner's {trials.configs} configurations"
    if trials.why_inexact:
        yield f"`{reference}` in float64 ({trials.why_inexact.rstrip('.')}), so its own results stood for the truth"
    for dtype, each in trials.allowed.items():
        if vast := sum(bound > _VAST for bound in each):
            yield f"{count(vast, 'result')} in {dtype_name(dtype)}, in which `{reference}` is itself far from the truth"
    if "dtype" not in inputs.listed:
        yield f"other dtypes (give `{inputs.name}` a parameter `dtype`)"
    elif others := [dtype_name(dtype) for dtype in FLOATS if dtype not in inputs.listed["dtype"]]:
        yield from [listed(others)] * (len(others) < len(FLOATS))
    if inputs.fixed:
        yield f"other values of {listed([f'`{name}`' for name in inputs.fixed])}"
    yield f"{'empty tensors, and ' * bool(inputs.sizes)}values that `{inputs.name}` does not make"
    if not machine.has_gpu():
        yield "a real GPU"
