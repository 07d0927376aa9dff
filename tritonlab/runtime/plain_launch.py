"""A launch outside any check. It is held to the same rules, and raises where a check would report."""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tritonlab.runtime import audit, breakpoints
from tritonlab.runtime.errors import LaunchError, RaceError, UndefinedValueError
from tritonlab.runtime.outcome import Run, failure_from
from tritonlab.runtime.session import Options, Session, storage_bytes, tensors_in

_OPTIONS = Options(forgets_loads_after=8_000_000)


def _is_a_demonstration(tensors: list[torch.Tensor]) -> bool:
    """A notebook's launch on one element has no data to spoil. Lesson 13 shows a lost update that way."""
    in_a_notebook = "ipykernel" in sys.modules and sys.modules["IPython"].get_ipython() is not None
    return in_a_notebook and sum(tensor.numel() for tensor in tensors) == 1


def guard(launch: Callable[[Session], None], args: Any) -> None:
    """`launch` may be called several times. The tensors in `args` are left as the first call left them."""
    # Descriptors, and Triton's wrappers for another dtype, keep their tensor as `base`.
    tensors = tensors_in([getattr(leaf, "base", leaf) for leaf in tree_leaves(args)])
    storages = list(map(storage_bytes, tensors))

    def contents() -> list[torch.Tensor]:
        return [storage.clone() for storage in storages]

    def restore(saved: list[torch.Tensor]) -> None:
        for storage, old in zip(storages, saved, strict=True):
            storage.copy_(old)

    def run(options: Options) -> Run:
        launch(session := Session(options))
        arguments = [tensor.detach().clone() for tensor in tensors]
        return Run(recording=session.recording, arguments=arguments, work=session.work)

    def rerun(options: Options) -> Run:
        restore(before)
        try:
            with redirect_stdout(io.StringIO()), breakpoints.skipped():
                return run(options)
        except LaunchError as error:
            return Run(failure=failure_from(error))

    before, first, after = contents(), run(_OPTIONS), contents()
    if race := first.recording.launches[0].race:
        error: LaunchError = RaceError(race.explanation, race.site, headline=race.title)
        if not _is_a_demonstration(tensors):
            raise error
        return print(error)
    try:
        fault = audit.undefined_fault(first, rerun, _OPTIONS) or audit.order_fault(first, rerun, _OPTIONS)
    finally:
        restore(after)
    if fault:
        kind = RaceError if fault.cause == "race" else UndefinedValueError
        raise kind(fault.message, fault.site, headline=fault.title)
