"""Exact evidence of shared random numbers, from the Philox words behind each result on a flat target."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tritonlab.exercises.lesson_11_metropolis.sampling.walks import Problem, numbers, require_flat_acceptance
from tritonlab.exercises.model import Call, FaultError
from tritonlab.runtime import philox
from tritonlab.runtime.recording import Recording, Site

_OTHER_KEYS_TRIED = 2


def _uniforms(bits: np.ndarray) -> np.ndarray:
    """What the usual conversions make of random words, along a new last axis."""
    values = np.stack([philox.to_uniform(bits), bits / 2**32, (bits & 0xFFFFFF) / 2**24], -1)
    return np.clip(np.concatenate([values, 1 - values], -1), 1e-7, 1 - 1e-7)


class Word(NamedTuple):
    """Where a random word comes from. Two draws of one `Word` give the same bits."""

    key: int
    counter: tuple[int, ...]
    rounds: int
    position: int

    def __str__(self) -> str:
        low, high, *rest = self.counter
        counter = self.counter if any(rest) else low + (high << 32)
        return f"word {self.position} of (seed {self.key}, counter {counter})"

    def uniforms(self) -> np.ndarray:
        return _uniforms(philox.philox(self.key, self.counter, self.rounds))[self.position]


@dataclass
class _Trace:
    """One traced run. The sets hold the ids of draws, of which several may be the same `Word`."""

    words: dict[int, Word]
    sites: dict[int, Site]
    states: np.ndarray
    #: By chain and dimension, what went into the value.
    noise: list[list[set[int]]]
    #: By chain, all that had a say in its decisions.
    decisions: list[set[int]]
    #: An `if` on a random value, in a program with several chains, makes each seem to have a say in the rest.
    blurred: bool

    def named(self, ids: set[int]) -> dict[Word, int]:
        return {self.words[i]: i for i in sorted(ids)}

    def used(self) -> dict[Word, int]:
        return self.named(set().union(*self.decisions, *(ids for row in self.noise for ids in row)))

    def fault(self, title: str, explanation: str, draw: int) -> FaultError:
        return FaultError("wrong-distribution", title, explanation, self.sites[draw])


def _trace(call: Call, problem: Problem) -> _Trace:
    run = problem.run(call, "traced")
    states, accepted = map(numbers, run.result)
    require_flat_acceptance(problem, states, accepted, problem.steps)
    (chains, dimensions), launches = states.shape, run.recording.launches
    words, sites = {}, {}
    for draw in (draw for launch in launches for draw in launch.draws):
        assert draw.used is not None
        for position, *lane in np.argwhere(draw.used).tolist():
            counter = tuple(np.moveaxis(draw.counter, 0, -1)[tuple(lane)].tolist())
            number = draw.first_id + int(np.ravel_multi_index((position, *lane), draw.counter.shape))
            words[number] = Word(int(draw.seed[tuple(lane)]), counter, draw.rounds, position)
            sites[number] = draw.site
    values, decisions = run.recording.influences
    noise = [{i for i in ids if i > 0} for ids in values]
    return _Trace(
        words,
        sites,
        states,
        [noise[chain * dimensions :][:dimensions] for chain in range(chains)],
        [set(map(abs, ids)) for ids in decisions],
        any(launch.branches_at_random and launch.programs != chains for launch in launches),
    )


def _normals(uniforms: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """The values that the inverse CDF makes of one word's uniforms, or Box-Muller of two words'."""
    if len(uniforms) == 1:
        yield special.ndtri(uniforms[0])
    elif len(uniforms) == 2:
        for radius, angle in permutations(uniforms):
            for wave in (np.cos, np.sin):
                yield np.sqrt(-2 * np.log(radius[..., None])) * wave(2 * np.pi * angle[..., None, :])


def _is_direct(trace: _Trace) -> bool:
    """Whether the noise is made straight from its words. If they only seed a generator, sharing may be sound."""
    cells = list(np.ndindex(trace.states.shape))[:24]
    matches = sum(
        any(
            np.isclose(abs(normals), abs(trace.states[chain, d]), rtol=0, atol=1e-4).any()
            for normals in _normals([word.uniforms() for word in trace.named(trace.noise[chain][d])])
        )
        for chain, d in cells
    )
    return matches >= 0.8 * len(cells)


def _require_separate_noise(trace: _Trace) -> None:
    users: dict[Word, list[tuple[int, int]]] = defaultdict(list)
    for chain, d in np.ndindex(trace.states.shape):
        words = trace.named(trace.noise[chain][d])
        for word, draw in words.items():
            for other in users[word]:
                is_pair = (
                    len(words) == 2 and words.keys() == trace.named(trace.noise[other[0]][other[1]]).keys()
                )
                differs = abs(trace.states[other]) != abs(trace.states[chain, d])
                if is_pair and differs and len(users[word]) == 1:
                    continue  # Box-Muller's cosine and sine.
                raise trace.fault(
                    f"{'Dimensions' if other[0] == chain else 'Chains'} share their noise",
                    f"The noise for `x[{other[0]}, {other[1]}]` and for `x[{chain}, {d}]` both use {word}. Each "
                    "element needs a counter of its own, made from its dimension and its chain's place in the "
                    "whole batch, not just in its program.",
                    draw,
                )
            users[word].append((chain, d))


def _require_separate_decisions(trace: _Trace) -> None:
    noise = [set().union(*row) for row in trace.noise]
    proposer = {word: chain for chain, ids in enumerate(noise) for word in trace.named(ids)}
    decider: dict[Word, int] = {}
    advice = "Give the uniforms counters that no noise uses, one for each chain."
    for chain, ids in enumerate(trace.decisions):
        proposal, extra = trace.named(noise[chain]), trace.named(ids - noise[chain])
        own = {word: draw for word, draw in extra.items() if word not in proposal}
        # A second pass draws all of the proposal's words again; a uniform that repeats one draws only that.
        if extra and not own and len(extra) < len(proposal):
            word, draw = next(iter(extra.items()))
            raise trace.fault(
                "The decision reuses the noise's random number",
                f"Chain {chain} decides with {word}, which is also in its own proposal. {advice}",
                draw,
            )
        for word, draw in own.items():
            if word in proposer:
                raise trace.fault(
                    "The decision reuses the noise's random number",
                    f"Chain {chain} decides with {word}, which is also in chain {proposer[word]}'s proposal. "
                    f"{advice} Keep padding lanes out of the sum, too.",
                    draw,
                )
            if decider.setdefault(word, chain) != chain:
                raise trace.fault(
                    "Chains share a uniform",
                    f"Chains {decider[word]} and {chain} both decide with {word}. {advice}",
                    draw,
                )


def _require_fresh_steps(first: _Trace, whole: _Trace, steps: int) -> None:
    """Counts words: each normal takes at least one, and so does each decision if the first step's did."""

    def split(trace: _Trace) -> tuple[dict[Word, int], dict[Word, int]]:
        noise = trace.named(set().union(*(ids for row in trace.noise for ids in row)))
        return noise, {word: draw for word, draw in trace.used().items() if word not in noise}

    (noise, uniforms), (all_noise, all_uniforms) = split(first), split(whole)
    chains = len(first.states)
    # Box-Muller's second value may wait for the next step, and then half as many words are enough.
    is_enough = len(all_noise) >= steps * len(noise) or len(all_noise) == steps * first.states.size
    shortages = [("noise", all_noise, not is_enough)]
    if len(uniforms) >= chains:
        shortages.append(("uniforms", all_uniforms, len(all_uniforms) < steps * chains))
    for what, words, is_short in shortages:
        if is_short:
            raise whole.fault(
                "Steps share random numbers",
                f"{steps} steps of {chains} chains have only {len(words):,} different random words for their "
                f"{what}. The step belongs in every counter, and must move it past all that the other steps use.",
                _repeated_draw(whole, words or whole.used()),
            )


def _repeated_draw(trace: _Trace, among: dict[Word, int]) -> int:
    first: dict[Word, int] = {}
    repeats = (
        i for i, word in sorted(trace.words.items()) if word in among and first.setdefault(word, i) != i
    )
    return next(repeats, max(among.values()))


def _require_separate_seeds(call: Call, problem: Problem) -> None:
    trace = _trace(call, problem)
    used = trace.used()
    # A key that is not the seed is some other caller's seed.
    keys = sorted({word.key for word in used if word.key < 2**63} - {problem.seed, problem.seed + 1})
    for seed in (problem.seed + 1, problem.seed ^ 2**32, *keys[:_OTHER_KEYS_TRIED]):
        other = _trace(call, replace(problem, seed=seed)).used()
        if shared := next((word for word in used if word in other), None):
            raise trace.fault(
                "Seeds share random numbers",
                f"The calls with seeds {problem.seed} and {seed} both use {shared}. Callers take a new seed for "
                "each call, so pass it to the generator whole and unchanged, and tell purposes and steps apart "
                "by the counter.",
                used[shared],
            )


def _require_whole_seed(call: Call, problem: Problem, noise: np.ndarray) -> None:
    """For a generator that cannot be traced. No sound one repeats most of its noise under another seed."""
    seed = problem.seed ^ 2**32
    other = numbers(replace(problem, seed=seed).run(call, "measured").result[0])
    if ((other == noise) & (noise != 0)).mean() > 0.5:
        raise FaultError(
            "wrong-distribution",
            "Seeds share random numbers",
            f"The seeds {problem.seed} and {seed} give the same noise. They differ only above their low 32 bits, "
            "so keep the seed in 64 bits, and use both halves.",
        )


def require_wide_counters(recording: Recording) -> None:
    """For a sample of a run that needs far more than 2^32 counters: its first and last steps and programs."""
    high_parts: dict[Site, set[tuple[int, ...]]] = defaultdict(set)
    calls: Counter[tuple[Site, int]] = Counter()
    for draw in (draw for launch in recording.launches for draw in launch.draws):
        # A 32-bit counter that has wrapped may be widened afterwards, sign and all.
        high = np.where(draw.counter[1] == 0xFFFFFFFF, 0, draw.counter[1]), *draw.counter[2:], draw.seed
        high_parts[draw.site].update(zip(*(np.ravel(part).tolist() for part in high), strict=True))
        calls[draw.site, draw.program] += 1
    for (site, _), count in calls.items():
        if count > 1 and len(high_parts[site]) == 1:
            raise FaultError(
                "wrong-distribution",
                "The counter overflows 32 bits",
                "This run needs more than 2^32 counters, and only the low 32 bits of this one ever change. So late "
                "steps repeat the draws of early ones. Convert with `.to(tl.int64)` before multiplying.",
                site,
            )


def _require_key_schedule(call: Call, problem: Problem) -> None:
    """Recognises, from the first noise under several seeds, a Philox whose key does not move as it should."""
    seeds = [problem.seed + (k << 32) + k for k in range(1, 5)]
    noise = [numbers(replace(problem, seed=seed).run(call, "measured").result[0])[0, 0] for seed in seeds]
    counters = np.reshape(np.meshgrid(range(4), *[range(2)] * 3), (4, -1))
    low, high = philox.KEY_STEPS
    schedules = {
        "never changes": (0, (0, 0)),
        "changes only in its low word": (0, (low, 0)),
        "changes only in its high word": (0, (0, high)),
        "has its two increments exchanged": (0, (high, low)),
        "changes before the first round": (1, (low, high)),
    }
    for mistake, (early, steps) in schedules.items():
        matches: Any = True
        for seed, value in zip(seeds, noise, strict=True):
            key = (((seed >> 32) + early * high) % 2**32 << 32) + (seed + early * low) % 2**32
            uniforms = _uniforms(philox.philox(key, counters, key_steps=steps))
            normals = [
                n for count in (1, 2) for words in combinations(uniforms, count) for n in _normals(words)
            ]
            matches &= np.isclose(abs(np.concatenate(normals, axis=None)), abs(value), rtol=0, atol=1e-4)
        if matches.any():
            raise FaultError(
                "wrong-distribution",
                "That is not quite Philox",
                f"The noise is what Philox gives if its key {mistake}. After each round, add 0x{low:X} to the "
                f"key's low word and 0x{high:X} to its high one.",
            )


def deciding_uniforms(call: Call, problem: Problem) -> np.ndarray | None:
    """By chain and conversion, if each decision has exactly one word of its own."""
    trace = _trace(call, problem.flattened())
    own = [
        trace.named(ids).keys() - trace.named(set().union(*row)).keys()
        for ids, row in zip(trace.decisions, trace.noise, strict=True)
    ]
    return np.stack([words.pop().uniforms() for words in own]) if all(len(w) == 1 for w in own) else None


def require_separate_streams(call: Call, problem: Problem, *, other_seeds: bool) -> None:
    problem = problem.flattened()
    first = _trace(call, problem.first_steps(1))
    if not _is_direct(first):
        if other_seeds:
            _require_whole_seed(call, problem.first_steps(1), first.states)
            _require_key_schedule(call, problem.first_chains(3).first_steps(1))
        return
    _require_separate_noise(first)
    if not first.blurred:
        _require_separate_decisions(first)
    if problem.steps > 1:
        _require_fresh_steps(first, _trace(call, problem), problem.steps)
    if other_seeds:
        _require_separate_seeds(call, problem.first_chains(3).first_steps(2))
