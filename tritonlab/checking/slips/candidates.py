"""Lists the changes that are worth trying for a failure, the likeliest and cheapest first."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator

from tritonlab.checking.slips import in_either, in_indices, in_launches, in_values
from tritonlab.checking.slips.code import ACCESSES, Code
from tritonlab.checking.slips.slip import Slip, can_combine, together
from tritonlab.checking.slips.symptoms import unread_inputs
from tritonlab.checking.trial import Trial
from tritonlab.runtime.recording import Site

Rule = Callable[[Code], Iterator[Slip]]

#: These offer few changes, or name a common slip.
_COMMON: tuple[Rule, ...] = (
    in_indices.pointer_casts, in_values.precision, in_values.reduction_axes, in_values.products,
    in_indices.negative_division, in_either.comparisons, in_either.lookalikes, in_values.accumulation,
    in_values.padding, in_values.divisors, in_indices.program_axes, in_indices.byte_offsets,
    in_indices.block_starts, in_indices.loop_bounds, in_indices.standing_still, in_indices.strides_of_a_loop,
    in_indices.missing_masks, in_values.transposes, in_values.unused_values, in_values.unshifted_exponentials,
    in_values.broadcast_axes, in_indices.exchanged_tensors,
)  # fmt: skip
_RARER: tuple[Rule, ...] = (
    in_either.operators, in_indices.exchanged_numbers, in_indices.missing_terms, in_either.extra_steps,
    in_either.off_by_one, in_either.brackets, in_values.missing_functions, in_either.wrong_variables,
    in_indices.narrower_masks, in_indices.missing_factors, in_values.missing_operands,
)  # fmt: skip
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
    roots = [root for call in accesses for root in (*call.args[:1], code.mask_of(call)) if root]
    roots += [
        getattr(loop, "iter", None) or loop.test for call in accesses for loop in code.loops_around(call)
    ]
    parts = [part for root in roots for part in code.behind(root) if hasattr(part, "lineno")]
    spans = [code.span(part) for part in parts + [call.func for call in accesses]]
    return spans + [(code.span(call)[1] - 1,) * 2 for call in accesses]


def candidates(trial: Trial) -> Iterator[Slip]:
    recording, finding = trial.run.recording, trial.findings[0]
    launches = {source: launch for launch in recording.launches for source in launch.sources}
    codes = [Code(source, launch) for source, launch in launches.items() if launch.language == "triton"]
    is_misplaced = finding.kind in _OF_PLACES
    site = finding.site if is_misplaced and finding.kind != "input-modified" else None
    places = {code.source.text: _places(code, site) for code in codes}
    offered = set()

    def moves_an_access(slip: Slip) -> bool:
        return any(
            start <= edit.end and edit.start <= end
            for edit in slip.edits
            for start, end in places[edit.original]
        ) or (is_misplaced and not places[slip.edits[0].original])

    def offer(
        *rules: Rule, wanted: Callable[[Slip], bool] = moves_an_access if is_misplaced else bool
    ) -> Iterator[Slip]:
        for rule, code in itertools.product(rules, codes[::-1]):
            for slip in filter(wanted, _with_families(rule(code))):
                if slip.edits not in offered:
                    offered.add(slip.edits)
                    yield slip

    yield from in_launches.trial_runs(recording)
    yield from offer(in_either.unused_variables, in_indices.unused_strides)
    yield from in_launches.ignored_strides(trial)
    if finding.kind in ("unwritten-output", "wrong-value", "undefined-value"):
        yield from in_launches.short_grids(recording)
    yield from offer(*_COMMON)
    # A slip in an address nearly always strays, or leaves some of an input unread.
    if not is_misplaced and not any(unread.any() for unread in unread_inputs(recording).values()):
        yield from offer(*_RARER, wanted=lambda slip: not moves_an_access(slip))
    yield from offer(*_RARER)
