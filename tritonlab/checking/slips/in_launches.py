"""Slips around a kernel: in its inputs' layout, its grid and its autotuner."""

from collections.abc import Iterator

import torch

from tritonlab.checking.slips.slip import Slip
from tritonlab.checking.trial import Trial
from tritonlab.checking.wording import listed
from tritonlab.runtime.recording import Recording
from tritonlab.runtime.session import tensors_in


def ignored_strides(trial: Trial) -> Iterator[Slip]:
    """Each input that is not contiguous, and then all of them."""
    args, recording = trial.expectation.args, trial.run.recording
    views = [i for i, arg in enumerate(args) if isinstance(arg, torch.Tensor) and not arg.is_contiguous()]
    for chosen in [[i] for i in views] + [views] * (len(views) > 1):
        names = [f"`{trial.expectation.exercise.parameters[i]}`" for i in chosen]
        # The inputs' buffers come first, in order.
        storages = list(dict.fromkeys(tensor.untyped_storage().data_ptr() for tensor in tensors_in(args)))
        accesses = recording.accesses_to(storages.index(args[chosen[0]].untyped_storage().data_ptr()))
        strides = [f"{name} has strides {args[i].stride()}" for name, i in zip(names, chosen, strict=True)]
        yield Slip(
            f"The kernel gets its strides wrong, or ignores them: {listed(strides)}.",
            f"the same values in a contiguous {listed(names)}",
            accesses[0][1].site if accesses else None,
            advice="Give the kernel each tensor's own strides, and multiply each index by that of its axis.",
            contiguous=tuple(chosen),
        )


def trial_runs(recording: Recording) -> Iterator[Slip]:
    for launch in (launch for launch in recording.launches if launch.configuration):
        read = {launch.views[a.pointer].buffer for a in launch.accesses if a.op != "store"}
        updates = {
            a.pointer: a for a in launch.accesses if a.writes and launch.views[a.pointer].buffer in read
        }
        if updates:
            names = ", ".join(f'"{name}"' for name in updates)
            yield Slip(
                f"The autotuner launches `{launch.kernel}` many times to time it, and each of those trial runs "
                f"updates {listed([f'`{name}`' for name in updates])} again.",
                "no trial runs",
                next(iter(updates.values())).site,
                advice=f"Add `restore_value=[{names}]` to `triton.autotune`, which undoes each of them.",
                skips_trial_runs=True,
            )


def short_grids(recording: Recording) -> Iterator[Slip]:
    for launch in {launch.kernel: launch for launch in recording.launches}.values():
        for axis in range(len(launch.grid)):
            yield Slip(
                f"The grid of `{launch.kernel}`, {launch.grid}, is too small.",
                f"one more program along axis {axis}",
                launch.site,
                advice="`//` rounds a number of blocks down, and `triton.cdiv` rounds it up.",
                longer_axis=(launch.kernel, axis),
            )
