"""Faults that show only when a call is made again, with something changed that must not matter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tritonlab.runtime.outcome import Failure, Run
from tritonlab.runtime.session import Filler, Options, Order, tensors_in
from tritonlab.runtime.undefined import has_undefined_values, undefined_value

#: Makes the same call with other options.
Rerun = Callable[[Options], Run]

OTHER_FILLERS: tuple[Filler, ...] = ("high", "low")
_OTHER_ORDERS: dict[Order, str] = {"reverse": "Last to first", "interleaved": "Side by side"}
#: Programs that run side by side spend work on waiting for each other.
_WAITING = 30


def identical(first: Any, second: Any) -> bool:
    return all(
        (one.shape, one.dtype) == (other.shape, other.dtype)
        and bool(((one == other) | ((one != one) & (other != other))).all())
        for one, other in zip(tensors_in(first), tensors_in(second), strict=False)
    )


def undefined_fault(run: Run, rerun: Rerun, options: Options) -> Failure | None:
    """The result must not change with what masked lanes and unwritten memory hold."""
    if not (has_undefined_values(run.recording) or run.recording.host_operations):
        return None
    for filler in OTHER_FILLERS:
        again = rerun(replace(options, filler=filler, records=False))
        # A bare kernel's result is what it stored.
        results = (run.result, again.result) if tensors_in(run.result) else (run.arguments, again.arguments)
        if again.failure or not identical(*results):
            remark = undefined_value(run.recording)
            return Failure("undefined-value", remark.title, remark.explanation, remark.site)
    return None


def order_fault(
    run: Run, rerun: Rerun, options: Options, fault_in: Callable[[Any], str] = lambda result: ""
) -> Failure | None:
    """Atomics let programs see each other, so that one order of them may be right by luck.

    `fault_in` says what is wrong with a result, where the right one is known.
    """
    launches = [launch for launch in run.recording.launches if launch.language == "triton"]
    atomic = next((a for launch in launches for a in launch.accesses if a.op == "atomic"), None)
    if atomic is None:
        return None
    synchronises = any(launch.synchronises for launch in launches)
    for order, manner in list(_OTHER_ORDERS.items())[: 1 + synchronises]:
        work_limit = 20_000 + _WAITING * run.work
        again = rerun(replace(options, order=order, records=synchronises, work_limit=work_limit))
        if race := next((launch.race for launch in again.recording.launches if launch.race), None):
            return Failure("race", race.title, race.explanation, race.site)
        if again.failure is None:
            if not (fault := fault_in(again.result)):
                continue
            outcome = f"it is wrong. {fault}"
        elif again.failure.cause == "timeout":
            outcome = "a program waits for ever for another."
        else:
            outcome = f"it fails. {again.failure.message}"
        explanation = (
            f"It works if programs and lanes take their turns first to last. {manner}, {outcome} "
            "A GPU promises no order: an atomic returns whatever had arrived by then."
        )
        return Failure("race", "Depends on the order of the programs", explanation, atomic.site)
    return None
