"""Adds to a report's findings what the search has proved or, failing that, what is plain to see."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from tritonlab.checking.slips.candidates import candidates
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
        _explain(Search(runner, passes), failed)


def _is_open(trial: Trial) -> bool:
    """Whether the same call can be made again, and judged by its values."""
    return (
        trial.findings[0].kind in _SEARCHED
        and bool(trial.run.recording.launches)
        and not (trial.is_sample or trial.failed_on_gpu or trial.expectation.form_only)
        and not trial.options.remembered
    )


def _explain(search: Search, failed: dict[str, Trial]) -> None:
    known: list[Slip] = []
    left = {group: trial for group, trial in failed.items() if _is_open(trial)}
    for _ in range(_MOST_CAUSES):
        if not left:
            return
        group, trial = next(iter(left.items()))
        # What an earlier repair has not mended may look different with that repair made.
        now = (
            replace(search.attempt(known, trial.expectation, trial.options), options=trial.options)
            if known
            else trial
        )
        proof = search.prove(group, left, candidates(trial), known) if now.findings else None
        if proof:
            known.append(proof.slip)
            _tell(proof, trial, next(iter(failed.values())), group)
        left = {name: one for name, one in left.items() if name not in (proof.groups if proof else (group,))}


def _tell(proof: Proof, trial: Trial, first: Trial, group: str) -> None:
    slip, finding = proof.slip, trial.findings[0]
    if finding.kind == "wrong-value" and slip.site:
        finding.site = slip.site
    finding.leads.append(_in_words(proof, "this input"))
    if trial is not first:
        first.findings[0].leads.append(
            f'The group "{group}" has a fault of its own. {_in_words(proof, "its input")}'
        )


def _in_words(proof: Proof, subject: str) -> str:
    slip, others = proof.slip, f" and on {count(proof.others, 'other')}" * bool(proof.others)
    outcome = f"With {slip.change}, the result is right on {subject}{others}."
    return " ".join(filter(None, [slip.name, outcome, slip.advice]))
