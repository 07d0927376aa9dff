"""Adds to a report's findings what the search has proved."""

import contextlib
from collections.abc import Iterator, Sequence

from tritonlab.checking.slips import launches
from tritonlab.checking.slips.search import Proof, Search
from tritonlab.checking.slips.slip import Slip
from tritonlab.checking.trial import Runner, Trial
from tritonlab.units import count

_SEARCHED = (
    "wrong-value", "out-of-bounds-read", "out-of-bounds-write", "unwritten-output", "race", "undefined-value",
    "input-modified",
)  # fmt: skip
_MOST_CAUSES = 3


def explain_slips(runner: Runner, failed: dict[str, Trial], passes: Sequence[Trial]) -> None:
    """Gives `leads` to the findings of `failed`, which has each group's smallest failure, smallest first."""
    # Advice must never cost a verdict, whatever a worker sends or does.
    with contextlib.suppress(Exception):
        _explain(Search(runner, passes), {name: trial for name, trial in failed.items() if _is_open(trial)})


def _is_open(trial: Trial) -> bool:
    """Whether the same call can be made again, and judged by its values."""
    return (
        trial.findings[0].kind in _SEARCHED
        and bool(trial.run.recording.launches)
        and not (trial.is_sample or trial.failed_on_gpu or trial.expectation.form_only)
        and not trial.options.remembered
    )


def _candidates(trial: Trial) -> Iterator[Slip]:
    yield from launches.trial_runs(trial)
    yield from launches.ignored_strides(trial)
    yield from launches.short_grids(trial.run.recording)


def _explain(search: Search, failed: dict[str, Trial]) -> None:
    known: list[Slip] = []
    for group, trial in list(failed.items())[:_MOST_CAUSES]:
        if group in failed and (proof := search.prove(group, failed, _candidates(trial), known)):
            known.append(proof.slip)
            trial.findings[0].leads.append(_in_words(proof))
            failed = {name: other for name, other in failed.items() if name not in proof.groups}


def _in_words(proof: Proof) -> str:
    slip, others = proof.slip, f" and on {count(proof.others, 'other')}" * bool(proof.others)
    outcome = f"With {slip.change}, the result is right on this input{others}."
    return " ".join(filter(None, [slip.name, outcome, slip.advice]))
