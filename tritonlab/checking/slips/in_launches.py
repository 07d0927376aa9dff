"""Slips around a kernel: in its inputs' layout, its grid, its arguments and its autotuner."""

import ast
import itertools
from collections.abc import Iterator

import torch

from tritonlab.checking.slips.code import Code, names_in
from tritonlab.checking.slips.slip import Slip
from tritonlab.checking.trial import Trial
from tritonlab.runtime.recording import Launch, Recording, View
from tritonlab.runtime.session import tensors_in
from tritonlab.units import listed


def ignored_strides(trial: Trial) -> Iterator[Slip]:
    """Each input that is not contiguous, and then all of them."""
    args, recording = trial.expectation.args, trial.run.recording
    views = [i for i, arg in enumerate(args) if isinstance(arg, torch.Tensor) and not arg.is_contiguous()]
    # The inputs' buffers come first, in order.
    storages = list(dict.fromkeys(tensor.untyped_storage().data_ptr() for tensor in tensors_in(args)))
    for chosen in [[i] for i in views] + [views] * (len(views) > 1):
        names = [f"`{trial.expectation.exercise.parameters[i]}`" for i in chosen]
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


def _extents(pointer: str, view: View) -> dict[str, int]:
    lengths = {f"{pointer}.shape[{axis}]": length for axis, length in enumerate(view.shape)}
    return (lengths if len(view.shape) > 1 else {}) | {f"{pointer}.numel()": view.size}


def _as_in_the_wrapper(expression: str, recording: Recording, launch: Launch) -> str:
    pointer, dot, rest = expression.partition(".")
    return recording.name_of(launch, pointer) + dot + rest if pointer in launch.views else expression


def wrong_grids(code: Code, recording: Recording, *, is_short: bool) -> Iterator[Slip]:
    launch = code.launch
    values = {name: int(launch.scalars[name]) for name in code.integers}
    blocks = {block: size for block in code.blocks if (size := values.get(block))}
    counts = {f"triton.cdiv({n}, {b})": -(-values[n] // blocks[b]) for n in code.limits for b in blocks}
    for pointer, view in list(launch.views.items())[:1]:
        counts |= _extents(pointer, view)
    for axis, length in enumerate(launch.grid):
        name = (
            f"The grid of `{launch.kernel}`, {launch.grid}, has too {'few' if is_short else 'many'} programs."
        )
        # The fewest that will do.
        for count in sorted((one for one in counts if counts[one] != length), key=counts.__getitem__):
            if (counts[count] > length) == is_short:
                change = f"`{_as_in_the_wrapper(count, recording, launch)}` of them along axis {axis}"
                yield Slip(name, change, launch.site, setting=(launch.kernel, axis, count))
        if is_short:
            advice = "`//` rounds a number of blocks down, and `triton.cdiv` rounds it up."
            setting = launch.kernel, axis, f"grid[{axis}] + 1"
            yield Slip(name, f"one more along axis {axis}", launch.site, advice=advice, setting=setting)


def wrong_arguments(code: Code, recording: Recording) -> Iterator[Slip]:
    """A length or a stride that was taken from the wrong axis, or the wrong tensor."""
    launch = code.launch
    for access in code.accesses():
        behind = {getattr(part, "id", "") for root in code.placing(access) for part in code.behind(root)}
        for name, pointer in itertools.product(code.sizes, launch.views):
            if {name, pointer} <= behind:
                view = launch.views[pointer]
                strides = {f"{pointer}.stride({axis})": stride for axis, stride in enumerate(view.strides)}
                for meant, value in (_extents(pointer, view) if name in code.limits else strides).items():
                    if str(value) != launch.scalars[name]:
                        yield Slip(
                            f"The launch gives `{name}` the wrong value, {launch.scalars[name]}.",
                            f"`{_as_in_the_wrapper(meant, recording, launch)}` for it",
                            launch.site,
                            setting=(launch.kernel, name, meant),
                        )


def short_blocks(code: Code) -> Iterator[Slip]:
    """Only where the block is meant to be the one: otherwise a larger one would hide a slip between blocks."""
    launch, stepped = code.launch, [*code.operations(ast.Mult), *code.calls("range", "static_range", "cdiv")]
    for block, size in itertools.product(code.blocks, code.limits):
        is_alone = block in launch.constants and not any(block in names_in(node) for node in stepped)
        if is_alone and block in code.integers and int(launch.scalars[block]) < int(launch.scalars[size]):
            yield Slip(
                f"One block of {launch.scalars[block]} does not cover `{size}`, which is {launch.scalars[size]}.",
                f"`{block}=triton.next_power_of_2({size})`",
                launch.site,
                advice="For what is too long for any block, loop over it.",
                setting=(launch.kernel, block, f"triton.next_power_of_2({size})"),
            )
