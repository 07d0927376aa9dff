"""Lists the changes that are worth trying for a failure, the likeliest and cheapest first."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from tritonlab.checking.slips import in_either, in_indices, in_launches, in_values
from tritonlab.checking.slips.code import ACCESSES, Code
from tritonlab.checking.slips.slip import Slip, can_combine, together
from tritonlab.checking.slips.symptoms import unread_inputs
from tritonlab.checking.trial import Trial
from tritonlab.runtime.recording import Site

Rule = Callable[[Code], Iterator[Slip]]

#: These offer few changes, or name a common slip.
_COMMON: tuple[Rule, ...] = (
    in_indices.pointer_casts, in_either.discarded_results, in_values.precision, in_values.reduction_axes,
    in_values.unscaled_totals, in_values.truncations, in_values.spread_values, in_values.products,
    in_indices.negative_division, in_either.comparisons,
    in_values.divisors, in_either.lookalikes, in_values.accumulation, in_values.padding,
    in_indices.byte_offsets, in_indices.block_starts, in_indices.wrong_limits, in_indices.block_pointers,
    in_indices.loop_bounds, in_indices.standing_still, in_indices.strides_of_a_loop, in_indices.missing_masks,
    in_values.transposes, in_values.unused_values, in_values.unshifted_exponentials, in_values.broadcast_axes,
    in_indices.exchanged_tensors, in_values.small_constants,
)  # fmt: skip
_RARER: tuple[Rule, ...] = (
    in_either.operators, in_indices.exchanged_numbers, in_indices.missing_terms, in_either.extra_steps,
    in_either.off_by_one, in_either.brackets, in_values.missing_functions, in_either.wrong_variables,
    in_indices.narrower_masks, in_indices.missing_factors, in_values.missing_operands,
)  # fmt: skip
#: These offer so many changes that one may work by chance.
_OPEN_ENDED = (in_values.missing_functions, in_either.wrong_variables, in_values.missing_operands)
_BY_CHANCE = "It is one of many small changes that were tried, so make sure that it is what you meant."
#: In characters. Reading a longer function would take more time than the search has.
_LONGEST_TEXT = 20_000
#: With these findings the fault is in where the kernel reads and writes, whatever it computes.
_OF_PLACES = ("out-of-bounds-read", "out-of-bounds-write", "unwritten-output", "race", "input-modified")


def _with_families(slips: Iterator[Slip]) -> Iterator[Slip]:
    families = defaultdict[str, list[Slip]](list)
    for slip in slips:
        yield slip
        if slip.family and can_combine([*families[slip.family], slip]):
            families[slip.family].append(slip)
    yield from (together(family) for family in families.values() if len(family) > 1)


def _places(code: Code, site: Site | None) -> list[tuple[int, int]]:
    """The spans of text that decide where the access at `site` goes. With none there, where any access does."""
    accesses = code.calls(*ACCESSES)
    accesses = [call for call in accesses if site and code.site(call).line == site.line] or accesses
    roots = [root for call in accesses for root in code.placing(call)]
    roots += [
        getattr(loop, "iter", None) or loop.test for call in accesses for loop in code.loops_around(call)
    ]
    parts = [part for root in roots for part in code.behind(root) if hasattr(part, "lineno")]
    spans = [code.span(part) for part in parts + [call.func for call in accesses]]
    return spans + [(code.span(call)[1] - 1,) * 2 for call in accesses]


def candidates(trial: Trial) -> Iterator[Slip]:
    offered = set()
    for slip in _in_order(trial):
        if (change := slip.edits or slip.setting or slip.change) not in offered:
            offered.add(change)
            yield slip


def _in_order(trial: Trial) -> Iterator[Slip]:
    recording, finding = trial.run.recording, trial.findings[0]
    launches = [launch for launch in recording.launches if launch.language == "triton"]
    homes = {source: launch for launch in launches for source in launch.sources}
    codes = [Code(source, homes[source]) for source in reversed(homes) if len(source.text) < _LONGEST_TEXT]
    kernels = [code for code in codes if code.name == code.launch.kernel]
    is_misplaced, strays = finding.kind in _OF_PLACES, finding.kind.startswith("out-of-bounds")
    site = finding.site if is_misplaced and finding.kind != "input-modified" else None
    places = {code.source.text: _places(code, site) for code in codes}

    def moves_an_access(slip: Slip) -> bool:
        return any(start <= e.end and e.start <= end for e in slip.edits for start, end in places[e.original])

    def offer(*rules: Rule) -> Iterator[Slip]:
        for rule, code in itertools.product(rules, codes):
            # A helper with no access of its own may be working out addresses.
            is_any = not is_misplaced or not places[code.source.text]
            for slip in (slip for slip in _with_families(rule(code)) if is_any or moves_an_access(slip)):
                yield replace(slip, advice=_BY_CHANCE) if rule in _OPEN_ENDED and not slip.name else slip

    yield from in_launches.trial_runs(recording)
    yield from offer(
        in_either.unused_variables, in_indices.unused_strides, *[in_indices.borrowed_strides] * strays
    )
    yield from in_launches.ignored_strides(trial)
    yield from offer(in_indices.program_axes)
    for code in kernels * (not strays):
        yield from in_launches.wrong_grids(code, recording, is_short=finding.kind != "race")
    yield from offer(*_COMMON)
    for code in kernels:
        yield from in_launches.wrong_grids(code, recording, is_short=False)
        yield from in_launches.short_blocks(code)
        yield from in_launches.wrong_arguments(code, recording)
    # A slip in an address nearly always strays, or leaves some of an input unread.
    if not is_misplaced and not any(unread.any() for unread in unread_inputs(recording).values()):
        yield from itertools.filterfalse(moves_an_access, offer(*_RARER))
    yield from offer(*_RARER)
