"""A launch outside any check. It is held to the same rules, and raises where a check would report."""

import functools
import io
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from tritonlab.runtime import audit, breakpoints, pace, unwritten
from tritonlab.runtime.errors import LaunchError, RaceError, UndefinedValueError
from tritonlab.runtime.outcome import Failure, Run, failure_from
from tritonlab.runtime.recording import Launch, Site
from tritonlab.runtime.session import (
    Filler,
    Options,
    Session,
    filler_value,
    storage_bytes,
    tensors_in,
    unwatched,
)

_OPTIONS = Options(forgets_loads_after=8_000_000)
#: Of the programs that met an undefined value on one line, this many are run again to see whether it matters.
_MOST_RERUN = 32

#: A test suite's. Without one, a launch takes as long as it takes.
budget: pace.Budget | None = None


def tensors_given(args: Any) -> list[torch.Tensor]:
    # Descriptors, and Triton's wrappers for another dtype, keep their tensor as `base`.
    return tensors_in([getattr(leaf, "base", leaf) for leaf in tree_leaves(args)])


def _is_a_demonstration(tensors: list[torch.Tensor]) -> bool:
    """A notebook's launch on one element has no data to spoil. Lesson 13 shows a lost update that way."""
    in_a_notebook = "ipykernel" in sys.modules and sys.modules["IPython"].get_ipython() is not None
    return in_a_notebook and sum(tensor.numel() for tensor in tensors) == 1


class _Reruns:
    """Runs a launch again from the same start, with something changed that must not matter."""

    def __init__(self, launch: Callable[[Session], None], tensors: dict[int, torch.Tensor]) -> None:
        self.launch, self.tensors = launch, tensors
        self.memory = {buffer: storage_bytes(tensor) for buffer, tensor in tensors.items()}
        self.before = {buffer: memory.clone() for buffer, memory in self.memory.items()}
        self.written: set[int] = set()
        self.programs: list[int] | None = None

    def restore(self, saved: dict[int, torch.Tensor]) -> None:
        for buffer, old in saved.items():
            self.memory[buffer].copy_(old)

    def results(self) -> dict[int, torch.Tensor]:
        return {buffer: self.memory[buffer].clone() for buffer in self.written}

    def __call__(self, options: Options, prepare: Callable[[], Any] = lambda: None) -> Run:
        self.restore(self.before)
        prepare()
        session = Session(options)
        if (programs := self.programs) is not None:
            session.choose_programs = lambda _: programs
        try:
            with redirect_stdout(io.StringIO()), breakpoints.skipped():
                self.launch(session)
        except LaunchError as error:
            return Run(failure=failure_from(error))
        return Run(recording=session.recording, arguments=self.values(self.results()))

    def values(self, results: dict[int, torch.Tensor]) -> list[torch.Tensor]:
        return [self.as_elements(buffer, raw) for buffer, raw in results.items()]

    def as_elements(self, buffer: int, raw: torch.Tensor) -> torch.Tensor:
        tensor = self.tensors[buffer]
        return raw[: len(raw) - len(raw) % tensor.element_size()].view(tensor.dtype)

    def fault(self, first: Run, reads: list[unwritten.Read], *, is_whole: bool) -> Failure | None:
        launch = first.recording.launches[0]
        stored = {launch.views[access.pointer].buffer for access in launch.accesses if access.writes}
        self.written = stored & self.memory.keys()
        suspects = defaultdict[Site, list[int]](list)
        for access in [*(a for a in launch.accesses if a.leaves_undefined), *(read.access for read in reads)]:
            suspects[access.site].append(access.program)
        has_atomics = any(access.op == "atomic" for access in launch.accesses)
        # With no race and no atomic, a program does the same whichever others run.
        needs_all = bool(has_atomics or launch.undefined or launch.language == "cuda")
        if not (is_whole if needs_all else suspects):
            return None
        after = self.results()
        # An undefined value may be a loop's bound.
        options = replace(_OPTIONS, work_limit=20_000 + 30 * first.work)
        first.arguments = self.values(after)
        try:
            if not needs_all and (launch.programs > _MOST_RERUN or not is_whole):
                samples = (pace.spread(programs, _MOST_RERUN) for programs in suspects.values())
                self.programs = sorted(set().union(*samples))
                first.arguments = self(replace(options, records=False)).arguments
            return (
                self._unwritten_fault(first, launch, reads, replace(options, records=False))
                or audit.undefined_fault(first, self, options)
                or audit.order_fault(first, self, options)
            )
        finally:
            self.restore(self.before | after)

    def _unwritten_fault(
        self, first: Run, launch: Launch, reads: list[unwritten.Read], options: Options
    ) -> Failure | None:
        by_buffer = defaultdict[int, list[unwritten.Read]](list)
        for read in reads:
            if self.programs is None or read.access.program in self.programs:
                by_buffer[launch.views[read.access.pointer].buffer].append(read)
        for found, filler in itertools.product(by_buffer.values(), audit.OTHER_FILLERS):
            again = self(options, functools.partial(self._fill, launch, found, filler))
            self._fill(launch, found, None)
            if again.failure or not audit.identical(first.arguments, self.values(self.results())):
                remark = unwritten.describe(launch, found)
                return Failure("undefined-value", remark.title, remark.explanation, remark.site)
        return None

    def _fill(self, launch: Launch, reads: list[unwritten.Read], filler: Filler | None) -> None:
        """Changes what these reads find. With no filler, puts it back wherever the launch has not written."""
        for read in reads:
            view, indices = launch.views[read.access.pointer], read.indices
            if filler is None:
                indices = indices[read.memory.elements(view.itemsize)[indices] != 0]
            dtype = getattr(torch, view.dtype)
            number = filler_value(filler, dtype) if filler else unwritten.poison_value(dtype)
            value = torch.full((1,), number, dtype=dtype).view(torch.uint8).numpy()
            self.memory[view.buffer].numpy()[view.itemsize * indices[:, None] + np.arange(view.itemsize)] = (
                value
            )


@unwatched()
def guard(launch: Callable[[Session], None], args: Any) -> None:
    """`launch` may be called several times. The tensors in `args` are left as the first call left them."""
    session, given = Session(_OPTIONS), tensors_given(args)
    if budget:
        session = Session(replace(_OPTIONS, work_limit=pace.PROGRAM_WORK))
        session.choose_programs = functools.partial(budget.programs, session)
    tensors = {session.view_of(tensor).buffer: tensor for tensor in given}
    storages = {buffer: tensor.untyped_storage() for buffer, tensor in tensors.items()}
    for buffer, storage in storages.items():
        # However large the launch, the loads from such a buffer are then recorded.
        session.recording.buffers[buffer].from_kernel = unwritten.of(storage) is not None
    reruns = _Reruns(launch, tensors)
    launch(session)
    recorded = session.recording.launches[0]
    reads = unwritten.follow(recorded, storages)
    if race := recorded.race:
        error: LaunchError = RaceError(race.explanation, race.site, headline=race.title)
        if not _is_a_demonstration(given):
            raise error
        return print(error)
    refusal = budget.refusal if budget and recorded.language == "triton" else None
    first = Run(recording=session.recording, work=session.work)
    if fault := reruns.fault(first, reads, is_whole=refusal is None):
        kind = RaceError if fault.cause == "race" else UndefinedValueError
        raise kind(fault.message, fault.site, headline=fault.title)
    if refusal:
        raise refusal
