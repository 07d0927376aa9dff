"""Plain facts about a wrong result, for when no change has mended it. They guess at no cause."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from tritonlab.checking.report import Mismatch
from tritonlab.checking.trial import Trial
from tritonlab.runtime.recording import Recording, first_index, index_name

#: With fewer different values than this, a pattern may be a coincidence.
_TELLING = 4
#: The share of the error that a pattern may leave unexplained.
_LEFT_OVER = 0.02
#: Of the largest value: a few roundings to bfloat16.
_SMALL_ERROR = 2**-6
_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "the expected one with its sign flipped": np.negative,
    "the expected one without its sign": np.abs,
    "the square of the expected one": np.square,
    "the square root of the expected one": np.sqrt,
    "1 over the expected one": np.reciprocal,
    "the exponential of the expected one": np.exp,
    "the logarithm of the expected one": np.log,
    "the expected one without its fraction": np.trunc,
}


def _numbers(trial: Trial) -> dict[str, float]:
    """The kernels' arguments that are numbers."""
    scalars = {name: text for launch in trial.run.recording.launches for name, text in launch.scalars.items()}
    numbers = {name: float(text) for name, text in scalars.items() if text not in ("True", "False")}
    return {name: value for name, value in numbers.items() if value not in (0, 1) and "stride" not in name}


def _constant(value: float, numbers: dict[str, float]) -> str:
    """The number, and what it equals, if that is just one thing."""
    simple = {"ln 2": math.log(2), "1 / ln 2": 1 / math.log(2)}
    for name, n in numbers.items():
        simple |= {f"`{name}`": n, f"`1 / {name}`": 1 / n, f"`-{name}`": -n}
        if n > 1 and n.is_integer():
            simple |= {f"`{name} / ({name} - 1)`": n / (n - 1), f"`({name} - 1) / {name}`": (n - 1) / n}
            simple |= {f"`sqrt({name})`": n**0.5, f"`1 / sqrt({name})`": n**-0.5}
    ratios = {f"`{a} / {b}`": numbers[a] / numbers[b] for a in numbers for b in numbers if a != b}
    known = simple | ratios
    equal = [name for name in known if abs(known[name] - value) < 2e-3 * min(abs(value), abs(value - 1))]
    return f"{value:.4g}" + f", which here equals {' and '.join(equal)}" * (1 <= len(equal) <= 2)


def _relations(trial: Trial, mismatch: Mismatch) -> Iterator[tuple[str, np.ndarray]]:
    """Ways to describe a wrong result, each with the result that it describes."""
    got, expected, wrong = mismatch.got, mismatch.expected, mismatch.wrong
    yield f"Every element is {got.flat[0]:.4g}.", np.full_like(got, got.flat[0])
    for words, function in _FUNCTIONS.items():
        yield f"Each element is {words}.", function(expected)
    named = zip(trial.expectation.exercise.parameters, trial.expectation.args, strict=True)
    for name, arg in named:
        if isinstance(arg, torch.Tensor) and arg.ndim and got.shape[-arg.ndim :] == arg.shape:
            values = arg.double().numpy()
            yield f"The result is equal to `{name}`.", values + 0 * got
            for words, operation in (
                ("plus", np.add), ("minus", np.subtract), ("times", np.multiply), ("divided by", np.divide)
            ):  # fmt: skip
                yield f"The result is the expected one {words} `{name}`.", operation(expected, values)
    numbers = _numbers(trial)
    factor, offset = (got * expected).sum() / np.square(expected).sum(), (got - expected).mean()
    yield f"Each element is the expected one times {_constant(factor, numbers)}.", factor * expected
    yield f"Each element is the expected one plus {_constant(offset, numbers)}.", expected + offset
    factor = np.median((got / expected)[wrong])
    yield (
        f"Each wrong element is the expected one times {_constant(factor, numbers)}.",
        np.where(wrong, factor * expected, got),
    )
    yield from _rearrangements(got, expected)
    for axis, line in ((-1, "row"), (-2, "column")):
        if got.ndim > 1 and got.shape[axis] >= _TELLING:
            factors = (got * expected).sum(axis, keepdims=True) / np.square(expected).sum(axis, keepdims=True)
            if factors.all():
                yield f"Each {line} is the expected one times a factor of its own.", factors * expected
            offsets = (got - expected).mean(axis, keepdims=True)
            yield f"Each {line} is the expected one plus a number of its own.", offsets + expected


def _rearrangements(got: np.ndarray, expected: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if got.ndim > 1:
        yield "The result holds the expected one transposed.", expected.swapaxes(-1, -2).reshape(got.shape)
    for axis in range(got.ndim):
        along = f" along axis {axis}" * (got.ndim > 1)
        yield f"The result is the expected one in reverse order{along}.", np.flip(expected, axis)
        for step, edge, words in ((1, 0, "late"), (-1, -1, "early")) * (got.shape[axis] >= _TELLING):
            shifted = np.roll(expected, step, axis)
            np.moveaxis(shifted, axis, 0)[edge] = np.moveaxis(got, axis, 0)[edge]
            yield f"The values are right, but each comes one place too {words}{along}.", shifted
    if got.size >= 2 * _TELLING:
        ranked = np.sort(expected, axis=None)[np.argsort(np.argsort(got, axis=None))].reshape(got.shape)
        # Many values from one distribution always sort alike, so this one must hold closely.
        if np.allclose(got, ranked, rtol=1e-3, atol=0):
            yield "The values are right, but they are in the wrong places.", ranked


def _relation(trial: Trial, mismatch: Mismatch) -> str:
    got, expected = mismatch.got, mismatch.expected
    if len(np.unique(expected[mismatch.wrong])) < _TELLING or not np.isfinite([got, expected]).all():
        return ""
    # Element by element, since a few large ones would otherwise speak for all.
    error = np.abs(got - expected)
    room = _LEFT_OVER * (error + np.median(error[mismatch.wrong]))
    with np.errstate(all="ignore"):
        relations = _relations(trial, mismatch)
        return next((words for words, values in relations if (np.abs(got - values) <= room).all()), "")


def _region(trial: Trial, mismatch: Mismatch) -> str:
    """Where along one axis the wrong elements are, if nearly all of that part is wrong and nothing else is."""
    wrong = mismatch.wrong
    constants = {name for launch in trial.run.recording.launches for name in launch.constants}
    blocks = {name: int(n) for name, n in _numbers(trial).items() if name in constants and n >= 2}
    for axis, length in enumerate(wrong.shape):
        spoilt = np.flatnonzero(np.moveaxis(wrong, axis, 0).reshape(length, -1).any(1))
        first, last, along = int(spoilt[0]), int(spoilt[-1]), f" along axis {axis}" * (wrong.ndim > 1)
        part = wrong.take(range(first, last + 1), axis)
        if part.size == wrong.size or part.mean() < 0.9 or length < 3 or wrong.size < 4 * _TELLING:
            continue
        for name, block in blocks.items():
            if last == length - 1 and first == block:
                return f"Only the first block of `{name}` = {block}{along} is right."
            if last == length - 1 and first == length - length % block and first:
                return f"Only the last, partial block of `{name}` = {block}{along} is wrong."
        if first == last and first in (0, length - 1):
            return f"Only index {first}{along}, the {'last' if first else 'first'}, is wrong."
        if (first, last) in ((1, length - 1), (0, length - 2)):
            index, which = (0, "first") if first else (length - 1, "last")
            return f"Only index {index}{along}, the {which}, is right."
    return ""


def _smallness(mismatch: Mismatch) -> str:
    got, expected = mismatch.got[mismatch.wrong], mismatch.expected[mismatch.wrong]
    with np.errstate(all="ignore"):
        share = np.abs(got - expected).max() / np.abs(expected).max()
    if len(got) < _TELLING or not share <= _SMALL_ERROR:
        return ""
    return (
        f"The errors are small, at most {100 * share:.2g}% of the largest of those values. "
        "For scale, one rounding costs up to 0.05% in float16 or tf32, and 0.4% in bfloat16."
    )


def unread_inputs(recording: Recording) -> dict[str, np.ndarray]:
    """For each input that a kernel was given, which of its elements none loaded."""
    unread = {}
    for launch in recording.launches:
        for view in launch.views.values():
            buffer = recording.buffers[view.buffer]
            if buffer.origin == "input" and buffer.name not in unread:
                read = np.zeros(buffer.nbytes, bool)
                for other, access in recording.accesses_to(view.buffer):
                    read[other.views[access.pointer].byte_positions(access.touched())] = True
                unread[buffer.name] = ~read[view.byte_positions(view.offsets())]
    return unread


def _unread_input(trial: Trial, passes: Sequence[Trial]) -> str:
    """Some kernels rightly skip elements. That shows in the cases that passed."""
    skipping = {
        name for one in passes for name, unread in unread_inputs(one.run.recording).items() if unread.any()
    }
    for name, unread in unread_inputs(trial.run.recording).items():
        if unread.size and unread.all() and name not in skipping:
            return f"No kernel reads `{name}`."
        if unread.any() and passes and name not in skipping:
            return (
                f"No kernel reads {unread.sum():,} of the {unread.size:,} elements of `{name}`, starting at "
                f"{index_name(first_index(unread))}. In the cases that passed, all were read."
            )
    return ""


def describe_symptoms(trial: Trial, passes: Sequence[Trial]) -> str:
    if (mismatch := trial.mismatch) is None or trial.findings[0].kind != "wrong-value":
        return ""
    values = _relation(trial, mismatch) or _region(trial, mismatch) or _smallness(mismatch)
    return f"{values} {_unread_input(trial, passes)}".strip()
