"""One size of one workload: verifies the reference and its peers, then times them in turns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from tritonlab.benchmarks import timing, verify
from tritonlab.benchmarks.ceilings import Ceilings
from tritonlab.benchmarks.comparison import least_bytes, shape_text
from tritonlab.benchmarks.peers import Entrant, enter
from tritonlab.benchmarks.suite import Benchmark
from tritonlab.benchmarks.timing import Timing
from tritonlab.checking.wording import dtype_name
from tritonlab.exercises.workload import Action, Function, Shape

REFERENCE = "reference"
#: At every size of the sweep, the least speed as a ratio to eager PyTorch's.
SWEEP_TARGET = 0.8

#: Below this floor the cold method's fixed cost, a few microseconds, would hide the differences.
_SHORT_MS = 0.01
#: A card slows as it warms, so each entrant's samples are spread over the contest.
_TURNS = 3
_WALL_BATCH_MS, _MOST_WALL_CALLS, _WALL_SAMPLES = 10.0, 64, 5


class Heat(NamedTuple):
    method: str
    times: dict[str, Timing]
    floor_ms: float
    skipped: dict[str, str]


@dataclass(frozen=True)
class Contest:
    """It needs no exercise, so that a recorded one can be shown in a hand-out that lacks its lesson."""

    workload: str
    shape: Shape
    dtype: str
    method: str
    reference: Timing
    peers: dict[str, Timing]
    floor_ms: float
    #: Why each peer that has this workload was not timed.
    skipped: dict[str, str]
    is_headline: bool
    target: float
    #: The least share of the floor, which is 0 if there is no such target.
    floor_target: float
    note: str

    @classmethod
    def of(cls, benchmark: Benchmark, shape: Shape, heat: Heat) -> "Contest":
        workload = benchmark.workload
        peers = {who: time for who, time in heat.times.items() if who != REFERENCE}
        is_headline = shape in workload.headline
        targets = (workload.target, workload.floor_target) if is_headline else (SWEEP_TARGET, 0.0)
        job = benchmark.name, shape, dtype_name(workload.dtype), heat.method
        figures = heat.times[REFERENCE], peers, timing.rounded(heat.floor_ms), heat.skipped
        return cls(*job, *figures, is_headline, *targets, workload.note)

    @property
    def times(self) -> dict[str, Timing]:
        return {REFERENCE: self.reference, **self.peers}

    @property
    def size_text(self) -> str:
        return f"{shape_text(self.shape)} {self.dtype}"

    @property
    def rival(self) -> str:
        """The peer that the ratio is to."""
        return min(self.peers, key=lambda peer: self.peers[peer].ms) if self.is_headline else "eager"

    @property
    def ratio(self) -> float:
        return self.peers[self.rival].ms / self.reference.ms

    @property
    def floor_share(self) -> float:
        return self.floor_ms / self.reference.ms

    @property
    def target_text(self) -> str:
        return f"{self.target}" + f" and {self.floor_target:.0%} of the floor" * bool(self.floor_target)

    @property
    def meets_target(self) -> bool:
        least_ratio = 1 - timing.NOISE if self.target == 1 else self.target
        return self.ratio >= least_ratio and self.floor_share >= self.floor_target

    def to_json(self) -> dict[str, Any]:
        return {
            "workload": self.workload,
            "shape": list(self.shape),
            "dtype": self.dtype,
            "ms": self.reference.ms,
            "peers": {peer: time.ms for peer, time in self.peers.items()},
            "floor_ms": self.floor_ms,
            "quartiles": {name: [time.low, time.high] for name, time in self.times.items()},
            "method": self.method,
            "headline": self.is_headline,
            "ratio": timing.rounded(self.ratio),
            "target": self.target,
            "floor_share": timing.rounded(self.floor_share),
            "floor_target": self.floor_target,
            "meets_target": self.meets_target,
            "skipped": self.skipped,
            "note": self.note,
        }

    @classmethod
    def from_json(cls, line: dict[str, Any]) -> "Contest":
        medians = {REFERENCE: line["ms"], **line["peers"]}
        times = {name: Timing(ms, *line["quartiles"][name]) for name, ms in medians.items()}
        job = line["workload"], tuple(line["shape"]), line["dtype"], line["method"]
        terms = line["headline"], line["target"], line["floor_target"], line["note"]
        return cls(*job, times.pop(REFERENCE), times, line["floor_ms"], line["skipped"], *terms)


def describe(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def hold(
    benchmark: Benchmark, shape: Shape, reference: Function, peers: Sequence[str], roofs: Ceilings
) -> Contest:
    return Contest.of(benchmark, shape, run_heat(benchmark, shape, {REFERENCE: reference}, peers, roofs))


def run_heat(
    benchmark: Benchmark,
    shape: Shape,
    functions: Mapping[str, Function],
    peers: Sequence[str],
    roofs: Ceilings,
) -> Heat:
    """Raises if the first of `functions` or eager PyTorch fails. Any other entrant that does is left out."""
    workload, args = benchmark.workload, benchmark.workload.inputs(shape)
    expected = workload.bind(workload.pytorch, args)()

    def verified(who: str, entrant: Entrant) -> Entrant:
        result = entrant.as_tensors(entrant.call())
        if who in functions or workload.random_faults:
            benchmark.verify(who, result, args, expected)
        else:
            verify.peer(who, result, expected)
        return entrant

    entrants, skipped = {}, {}
    for who in [*functions, *(peer for peer in workload.peer_names if peer in ("eager", *peers))]:
        try:
            entrant = Entrant.of(functions[who], args) if who in functions else enter(who, workload, args)
            entrants[who] = verified(who, entrant)
        except Exception as error:
            if who == "eager" or not entrants:
                raise
            skipped[who] = describe(error)
    # PyTorch would keep what verifying took, where JAX cannot use it.
    torch.cuda.empty_cache()

    floor_ms = roofs.floor_ms(least_bytes(args, expected), workload.flops(shape))
    # A graph cannot capture the backward pass of a forward pass that ran outside it.
    method = "cold" if workload.bind_backward else _method(entrants, floor_ms)
    samples: dict[str, list[float]] = {who: [] for who in entrants}
    for _ in range(_TURNS):
        for who, entrant in entrants.items():
            samples[who] += (
                _wall_samples(entrant.call, entrant.wait)
                if entrant.wait
                else timing.METHODS[method](entrant.call)
            )
    return Heat(method, {who: Timing.of(taken) for who, taken in samples.items()}, floor_ms, skipped)


def _method(entrants: Mapping[str, Entrant], floor_ms: float) -> str:
    if floor_ms >= _SHORT_MS:
        return "cold"
    calls = (entrant.call for entrant in entrants.values() if not entrant.wait)
    return "eager" if any(map(timing.waits_for_device, calls)) else "replay"


def _wall_samples(call: Action, wait: Callable[[Any], object]) -> list[float]:
    """Batches of calls by the host's clock, with one wait at the end of each."""

    def samples(calls: int) -> list[float]:
        def batch() -> None:
            timing.repeated(call, calls - 1)()
            wait(call())

        return [ms / calls for ms in timing.host_samples(batch, fewest=_WALL_SAMPLES, most=_WALL_SAMPLES)]

    return samples(min(_MOST_WALL_CALLS, math.ceil(_WALL_BATCH_MS / min(samples(1)))))
