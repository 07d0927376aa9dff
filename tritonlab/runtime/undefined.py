"""Finds where an undefined value came in, and says so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tritonlab.runtime import ownership
from tritonlab.runtime.recording import (
    VERBS,
    Access,
    Launch,
    Recording,
    Remark,
    Site,
    first_index,
    index_name,
)

GIVE_OTHER = " Give `other` a value that leaves the result as it is."


def _undefined_sources(recording: Recording) -> list[tuple[Launch, Access]]:
    """The loads that brought in an undefined value: the first of each line."""
    masked = [(launch, a) for launch in recording.launches for a in launch.accesses if a.leaves_undefined]
    by_line: dict[Site, tuple[Launch, Access]] = {}
    for launch, access in ownership.uninitialised_reads(recording) + masked:
        by_line.setdefault(access.site, (launch, access))
    return list(by_line.values())


def has_undefined_values(recording: Recording) -> bool:
    return bool(_undefined_sources(recording)) or any(one.undefined for one in recording.launches)


def _position(item: object, items: Sequence[object]) -> int:
    """By identity, since arrays make `==` ambiguous."""
    return next(index for index, other in enumerate(items) if other is item)


def _unwritten_shared(launch: Launch, access: Access) -> Remark:
    view = launch.views[access.pointer]
    earlier = launch.accesses[: _position(access, launch.accesses)]
    written = [a.touched() for a in earlier if a.writes and a.pointer == access.pointer]
    lane = first_index(access.active & ~np.isin(access.offsets, np.concatenate([[], *written])))
    explanation = (
        f"Thread {lane[0]} of block {launch.program_name(access.program)} {VERBS[access.op]} "
        f"`{access.pointer}[{access.offsets[lane] % view.shape[1]}]`, which no thread of its block has written. "
        "Shared memory starts out holding anything: write it first, or use a neutral value in place of the read."
    )
    return Remark("Unwritten shared memory reaches the result", explanation, access.site)


def _unwritten_scratch(recording: Recording, launch: Launch, access: Access) -> Remark:
    view, turn = launch.views[access.pointer], _position(launch, recording.launches)
    before = replace(recording, launches=recording.launches[:turn])
    begun = replace(launch, accesses=launch.accesses[: _position(access, launch.accesses)])
    missing = ownership.unwritten(replace(recording, launches=[*before.launches, begun]), view)
    element = first_index(missing & np.isin(view.offsets(), access.touched()))

    def writes_it(other: Launch) -> bool:
        return not ownership.unwritten(replace(recording, launches=[other]), view)[element]

    late = next(filter(writes_it, recording.launches[turn:]), launch)
    if access.op == "atomic":
        advice = (
            "An atomic combines with what is there, so start from a neutral value: `torch.zeros` for a sum, "
            "`torch.full` with -inf for a max."
        )
    elif late is not launch:
        advice = f"`{late.kernel}` writes it, but is launched later."
    elif partial := before.writes_to(view.buffer):
        writer = partial[-1][0]
        advice = (
            f"`{writer.kernel}`, on the grid {writer.grid}, wrote other elements and not this one. "
            "Check that launch, and the offsets and mask of this load."
        )
    else:
        advice = "Write it first, or allocate with `torch.zeros`."
    explanation = (
        f"{launch.program_noun.title()} {launch.program_name(access.program)} {VERBS[access.op]} "
        f"`{recording.name_of(launch, access.pointer)}{index_name(element) if element else ''}` before anything "
        f"has written it, and `torch.empty` leaves whatever was in that memory. {advice}"
    )
    return Remark("Uninitialised memory reaches the result", explanation, access.site)


def undefined_value(recording: Recording) -> Remark:
    """For a run whose result changed when we changed what undefined lanes and memory hold."""
    sources = _undefined_sources(recording)
    unwritten = [read for _, read in ownership.uninitialised_reads(recording)]
    remark = next((launch.undefined for launch in recording.launches if launch.undefined), None)
    # A shuffle from an absent lane is often harmless, so unwritten memory is the likelier cause.
    if remark and not unwritten:
        return replace(remark, explanation=remark.explanation + _other_suspects(sources))
    if not sources:
        explanation = "The wrapper computes with part of a `torch.empty` tensor that no kernel wrote."
        return Remark("Uninitialised memory reaches the result", explanation, None)
    launch, access = sources[0]
    if recording.buffers[launch.views[access.pointer].buffer].origin == "shared":
        return _unwritten_shared(launch, access)
    if any(access is read for read in unwritten):
        return _unwritten_scratch(recording, launch, access)
    program, name = launch.program_name(access.program), recording.name_of(launch, access.pointer)
    explanation = (
        f"Program {program} masks off {int((~access.active).sum()):,} of {access.active.size:,} lanes of `{name}` "
        "and gives no `other`, so they may hold anything, and the result changes with what they hold."
        f"{GIVE_OTHER}"
    )
    others = [source for source in sources if source[1].site.line != access.site.line]
    return Remark("A masked lane reaches the result", explanation + _other_suspects(others), access.site)


def _other_suspects(sources: list[tuple[Launch, Access]]) -> str:
    if not (lines := sorted({access.site.line for _, access in sources if access.leaves_undefined})):
        return ""
    listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    return f" The cause may instead be a load with no `other` on {listed}."
