"""Three ways to time work on a GPU, each after a warm-up. All times are milliseconds a call."""

import functools
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from tritonlab.exercises.workload import Action
from tritonlab.runtime import machine

#: Two medians that are this close can change places from one run to the next.
NOISE = 0.02

_FEWEST_SAMPLES, _MOST_SAMPLES, _BUDGET_MS = 15, 100, 30.0
_MOST_CALLS, _BATCH_MS = 32, 1.0
_FLUSH_BYTES = 2**28
_MOST_FLUSHES, _BACKLOG_FLUSHES = 16, 64


@dataclass(frozen=True)
class Timing:
    """The median of some samples, and the quartiles between which the middle half of them lie."""

    ms: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: list[float]) -> "Timing":
        return cls(*(rounded(value) for value in np.quantile(samples, [0.5, 0.25, 0.75])))

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, as a share of the median."""
        return (self.high - self.low) / 2 / self.ms


def rounded(value: float) -> float:
    """To four figures, which is more than any timing repeats to."""
    return float(f"{value:.4g}")


def host_samples(
    action: Action, settle: Action = lambda: None, *, fewest: int, most: int, budget_ms: float = 0
) -> list[float]:
    """By the host's clock, until `action` returns, with no warm-up. `settle` runs off the clock."""
    samples: list[float] = []
    deadline = time.perf_counter() + budget_ms / 1e3
    while len(samples) < fewest or (len(samples) < most and time.perf_counter() < deadline):
        settle()
        start = time.perf_counter()
        action()
        samples.append(1e3 * (time.perf_counter() - start))
    settle()
    return samples


def event_samples(action: Action, before: Action, count: int) -> list[float]:
    """By the device's clock, with no warm-up.

    `before` is queued ahead of each sample, off the clock. It must keep the device busy until `action` is
    queued too, or the sample includes the wait for the host.
    """
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
    for start, end in pairs:
        before()
        start.record()
        action()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) for start, end in pairs]


@functools.cache
def _scratch(device: torch.device) -> torch.Tensor:
    size = max(_FLUSH_BYTES, 4 * torch.cuda.get_device_properties(device).L2_cache_size)
    return torch.empty(size // 4, dtype=torch.int32, device=device)


def flush_cache() -> None:
    """Queues a write several times as large as the L2 cache, which pushes everything else out of it."""
    _scratch(machine.device()).zero_()


def waits_for_device(action: Action) -> bool:
    """Whether `action` returns only after earlier work is done. Capturing one that does would fail."""

    def outlasts_a_backlog() -> bool:
        repeated(flush_cache, _BACKLOG_FLUSHES)()
        backlog = torch.cuda.Event(enable_timing=True)
        backlog.record()
        action()
        done = backlog.query()
        torch.cuda.synchronize()
        return done

    # Once could be an allocation, or a hiccup on the host.
    return all(outlasts_a_backlog() for _ in range(3))


def _warm_up(action: Action) -> tuple[float, float]:
    """Compiles, then estimates how long a call takes to queue, and to finish."""
    action()
    queued = host_samples(action, torch.cuda.synchronize, fewest=3, most=3)
    finished = host_samples(awaited(action), fewest=3, most=3)
    return statistics.median(queued), statistics.median(finished)


def _sample_count(ms_each: float) -> int:
    return max(_FEWEST_SAMPLES, min(_MOST_SAMPLES, int(_BUDGET_MS / ms_each)))


def cold_samples(action: Action, count: int | None = None) -> list[float]:
    """The device's time for one call whose inputs are not in the cache."""
    queue_ms, call_ms = _warm_up(action)
    _, flush_ms = _warm_up(flush_cache)
    # A wrapper that is slow in Python needs more than one flush to hide behind.
    flushes = min(_MOST_FLUSHES, math.ceil(0.5 + 2 * queue_ms / flush_ms))
    count = count or _sample_count(call_ms + flushes * flush_ms)
    return event_samples(action, repeated(flush_cache, flushes), count)


def eager_samples(action: Action) -> list[float]:
    """Calls from Python, back to back on the same inputs. The slower of host and device sets the pace."""
    return _batch_samples(action, lambda batch: batch)


def replay_samples(action: Action) -> list[float]:
    """The same calls replayed from a CUDA graph, which leaves Python out. `action` must not synchronise."""
    return _batch_samples(action, captured)


def _batch_samples(action: Action, submit: Callable[[Action], Action]) -> list[float]:
    queue_ms, call_ms = _warm_up(action)
    # Enough work for the device that the cost of replaying a graph is spread thin.
    calls = math.ceil(_BATCH_MS / max(call_ms - queue_ms, _BATCH_MS / _MOST_CALLS))
    batch = submit(repeated(action, calls))
    return [ms / calls for ms in event_samples(batch, batch, _sample_count(2 * calls * call_ms))]


def repeated(action: Action, times: int) -> Action:
    def batch() -> None:
        for _ in range(times):
            action()

    return batch


def awaited(action: Action) -> Action:
    def and_wait() -> None:
        action()
        torch.cuda.synchronize()

    return and_wait


def captured(action: Action) -> Action:
    """Records the launches of `action`, which has run before, and returns a function that replays them."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        action()
    return graph.replay


METHODS: dict[str, Callable[[Action], list[float]]] = {
    "cold": cold_samples,
    "eager": eager_samples,
    "replay": replay_samples,
}

DESCRIPTIONS = {
    "times": f"Milliseconds a call, by CUDA events, after a warm-up: the median and the quartiles of "
    f"{_FEWEST_SAMPLES} to {_MOST_SAMPLES} samples. A call allocates its result.",
    "cold": f"One call a sample, queued behind a write of at least {_FLUSH_BYTES >> 20} MiB that flushes the "
    "L2 cache and hides the host's time.",
    "eager": f"Batches of up to {_MOST_CALLS} calls from Python, back to back on the same inputs, with no flush.",
    "replay": "The same batches, captured in a CUDA graph and replayed.",
}
