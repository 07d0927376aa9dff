"""Adds to a report's findings what the search has proved or, failing that, what is plain to see."""

import contextlib
import itertools
from collections.abc import Sequence

from tritonlab.checking import origins
from tritonlab.checking.slips.candidates import candidates
from tritonlab.checking.slips.search import Larger, Proof, Search, larger_cases
from tritonlab.checking.slips.symptoms import describe_symptoms
from tritonlab.checking.trial import Runner, Trial
from tritonlab.checking.wording import listed
from tritonlab.units import count

_SEARCHED = (
    "wrong-value", "out-of-bounds-read", "out-of-bounds-write", "unwritten-output", "race", "undefined-value",
    "input-modified",
)  # fmt: skip
_MOST_CAUSES = 3


def explain_slips(
    runner: Runner,
    failed: dict[str, Trial],
    passes: Sequence[Trial],
    *,
    larger: Larger = larger_cases,
    gives_cures: bool = True,
) -> None:
    """Gives `leads` to the findings of `failed`, which has each group's smallest failure, smallest first.

    In an exam, a slip is named without its line or its cure.
    """
    searched = {group: trial for group, trial in failed.items() if _can_be_repeated(trial)}
    if not searched:
        return
    first, search = next(iter(failed.values())), Search(runner, passes, larger)
    # Advice must never cost a verdict, whatever a worker sends or does.
    with contextlib.suppress(Exception):
        proofs = _proofs(search, searched)
        for group, proof in proofs.items():
            _tell(proof, group, failed[group], first, gives_cures)
        if proofs and gives_cures and (rest := [f'"{name}"' for name in proof.unmended]):
            first.findings[0].leads.append(f"That still leaves a fault in {listed(rest)}.")
        if next(iter(failed)) in searched.keys() - proofs.keys() and not first.findings[0].mistake:
            _tell_symptoms(search, searched, passes)


def _can_be_repeated(trial: Trial) -> bool:
    """Whether the same call can be made again, and judged by its values."""
    return (
        trial.findings[0].kind in _SEARCHED
        and bool(trial.run.recording.launches)
        and not (trial.is_sample or trial.failed_on_gpu or trial.expectation.form_only)
        and not trial.options.remembered
    )


def _proofs(search: Search, failed: dict[str, Trial]) -> dict[str, Proof]:
    """A group that one slip does not explain is searched in its turn, with that slip mended."""
    proofs: dict[str, Proof] = {}
    while failed and len(proofs) < _MOST_CAUSES:
        group, known = next(iter(failed)), [proof.slip for proof in proofs.values()]
        if not (proof := search.prove(group, failed, candidates(failed[group]), known)):
            break
        proofs[group], failed = proof, {name: failed[name] for name in proof.unmended}
    # While some failures are unexplained, a change may only be hiding the fault on a few inputs.
    return dict(itertools.takewhile(lambda pair: not failed or _stands_alone(pair[1]), proofs.items()))


def _stands_alone(proof: Proof) -> bool:
    is_common = bool(proof.slip.name) and len(proof.mended) >= len(proof.unmended)
    return is_common or bool(proof.slip.contiguous) or proof.slip.skips_trial_runs


def _tell(proof: Proof, group: str, trial: Trial, first: Trial, gives_cures: bool) -> None:
    slip, finding = proof.slip, trial.findings[0]

    def in_words(subject: str) -> str:
        others = f" and on {count(proof.others, 'other')}" * bool(proof.others)
        outcome = f"With {slip.change}, the result is right on {subject}{others}."
        return " ".join(filter(None, [slip.name, outcome, slip.advice])) if gives_cures else slip.name

    if not in_words(""):
        return
    if finding.kind == "wrong-value" and slip.site and gives_cures:
        finding.site = slip.site
        finding.explanation = finding.explanation.replace(
            origins.other_suspects(finding, trial.run.recording), ""
        )
    finding.leads.append(in_words("this input"))
    if trial is not first:
        first.findings[0].leads.append(
            f'As for the group "{group}": {in_words("its smallest failing input")}'
        )


def _tell_symptoms(search: Search, failed: dict[str, Trial], passes: Sequence[Trial]) -> None:
    """The smallest input is often too small to show a pattern."""
    (group, first), *others = failed.items()
    larger = (search.as_written(case, first.options) for case in search.larger(group, first))
    for trial in itertools.chain([first], larger, (other for _, other in others)):
        if trial.findings and trial.mismatch and (symptoms := describe_symptoms(trial, passes)):
            name = trial.expectation.name_of(trial.findings[0].output)
            elsewhere = f"On another input, for which the {name} has shape {trial.mismatch.got.shape}: "
            first.findings[0].leads.append(elsewhere * (trial is not first) + symptoms)
            return
