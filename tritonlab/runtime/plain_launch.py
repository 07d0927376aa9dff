"""A launch outside any check. It is held to the same rules, and raises where a check would report."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tritonlab.runtime import audit
from tritonlab.runtime.errors import LaunchError, RaceError, UndefinedValueError
from tritonlab.runtime.outcome import Run, failure_from
from tritonlab.runtime.session import Options, Session, storage_bytes, tensors_in

_OPTIONS = Options(forgets_loads_after=8_000_000)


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
        changed = [tensor.detach().clone() for tensor in tensors if session.buffer_of(tensor).from_kernel]
        return Run(recording=session.recording, changed=changed, work=session.work)

    def rerun(options: Options) -> Run:
        restore(before)
        try:
            with redirect_stdout(io.StringIO()):
                return run(options)
        except LaunchError as error:
            return Run(failure=failure_from(error))

    before, first, after = contents(), run(_OPTIONS), contents()
    if race := first.recording.launches[0].race:
        raise RaceError(race.explanation, race.site, headline=race.title)
    try:
        fault = audit.undefined_fault(first, rerun, _OPTIONS) or audit.order_fault(first, rerun, _OPTIONS)
    finally:
        restore(after)
    if fault:
        error = RaceError if fault.cause == "race" else UndefinedValueError
        raise error(fault.message, fault.site, headline=fault.title)
