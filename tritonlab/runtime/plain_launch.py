"""A launch outside any check. It is held to the same rules, and raises where a check would report."""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tritonlab.runtime import audit
from tritonlab.runtime.errors import LaunchError, RaceError, UndefinedValueError
from tritonlab.runtime.outcome import Run, failure_from
from tritonlab.runtime.recording import Launch
from tritonlab.runtime.session import Options, Session, storage_bytes, tensors_in

_OPTIONS = Options(forgets_loads_after=8_000_000)
_LESSONS_OWN_RACE = "def racy_kernel(counter_ptr): tl.store(counter_ptr, tl.load(counter_ptr) + 1)"


def _is_the_lessons_own_race(launch: Launch) -> bool:
    """Lesson 13 launches this kernel to show that a race can give the right answer, so there it is only reported."""
    in_a_notebook = "ipykernel" in sys.modules and sys.modules["IPython"].get_ipython() is not None
    return in_a_notebook and launch.sources[0].text.split() == _LESSONS_OWN_RACE.split()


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
            with redirect_stdout(io.StringIO()):
                return run(options)
        except LaunchError as error:
            return Run(failure=failure_from(error))

    before, first, after = contents(), run(_OPTIONS), contents()
    if race := first.recording.launches[0].race:
        error: LaunchError = RaceError(race.explanation, race.site, headline=race.title)
        if not _is_the_lessons_own_race(first.recording.launches[0]):
            raise error
        return print(error)
    try:
        fault = audit.undefined_fault(first, rerun, _OPTIONS) or audit.order_fault(first, rerun, _OPTIONS)
    finally:
        restore(after)
    if fault:
        kind = RaceError if fault.cause == "race" else UndefinedValueError
        raise kind(fault.message, fault.site, headline=fault.title)
